//! Checks output against docs/schema.json. Every test's JSON passes through here.

use super::items;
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
    let mut schema: Json = serde_json::from_str(include_str!("../../../docs/schema.json")).unwrap();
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
        "extract" if json.get("written").is_some() => "receipt",
        "list" if json.get("baseline").is_some() => "baseline",
        "list" | "dump" | "extract" => "listing",
        other => other,
    };
    let (schemas, indexes) = &*DEFINITIONS;
    schemas.validate(json, indexes[definition]).err().map(|error| format!("{error:#}"))
}
