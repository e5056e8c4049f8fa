//! Holds output to docs/schema.json. The other tests pass all their JSON through here too.

use crate::support::*;
use boon::{Compiler, SchemaIndex, Schemas};
use serde_json::Value as Json;
use std::collections::HashMap;
use std::sync::LazyLock;

/// The published schema leaves room for later keys. Here, a key that it lacks is an error.
fn close(schema: &mut Json) {
    if schema["type"] == "object" && schema.get("properties").is_some() {
        schema["additionalProperties"] = false.into();
    }
    if schema["examples"].is_array() {
        let mut known = items(&schema["examples"]).to_vec();
        known.push(Json::Null);
        schema["enum"] = known.into();
    }
    match schema {
        Json::Object(members) => members.values_mut().for_each(close),
        Json::Array(members) => members.iter_mut().for_each(close),
        _ => {}
    }
}

static DEFINITIONS: LazyLock<(Schemas, HashMap<String, SchemaIndex>)> = LazyLock::new(|| {
    let mut schema: Json = serde_json::from_str(include_str!("../../docs/schema.json")).unwrap();
    close(&mut schema);
    let names: Vec<String> = schema["$defs"].as_object().unwrap().keys().cloned().collect();
    let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
    compiler.add_resource("urn:imgtool", schema).unwrap();
    let compile = |name: String| {
        let index = compiler.compile(&format!("urn:imgtool#/$defs/{name}"), &mut schemas).unwrap();
        (name, index)
    };
    let indexes = names.into_iter().map(compile).collect();
    (schemas, indexes)
});

pub fn violation(command: &str, json: &Json) -> Option<String> {
    let definition = match command {
        "dump" if json.get("shaders").is_some() => "wgsl",
        "list" | "dump" | "extract" => "listing",
        other => other,
    };
    let (schemas, indexes) = &*DEFINITIONS;
    schemas.validate(json, indexes[definition]).err().map(|error| format!("{error:#}"))
}

#[test]
fn the_output_for_every_fixture_fits_the_schema() {
    for (arguments, status) in [
        ("dump . --code", 0),
        ("dump programs --wgsl", 1),
        ("size .", 0),
        ("check . --for sm_80,pvc --allow instrumented", 1),
        ("diff builds links", 1),
        ("generate bash", 0),
    ] {
        imgtool(arguments).json(status);
    }
    imgtool("generate man -o").arg(Scratch::new().path("man")).json(0);
}

#[test]
fn a_key_that_is_missing_unknown_or_of_another_type_is_noticed() {
    let sound = imgtool("list links/gnu.so").json(0);
    let edits: [fn(&mut Json); 4] = [
        |image| drop(image.as_object_mut().unwrap().remove("sha256")),
        |image| image["colour"] = "red".into(),
        |image| image["size"] = "12".into(),
        |image| image["format"] = "jpeg".into(),
    ];
    for edit in edits {
        let mut listing = sound.clone();
        edit(&mut listing["files"][0]["images"][0]);
        assert!(violation("list", &listing).is_some());
    }
}
