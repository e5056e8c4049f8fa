use imgtool_testing::schema::violation;
use imgtool_testing::*;
use serde_json::Value as Json;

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
