use crate::support::*;

#[test]
fn the_rows_always_add_up() {
    let paths = "programs targets foreign split";
    let listing = imgtool(&format!("list {paths}")).json(0);
    for by in ["file", "target", "arch", "family", "kernel", "kernel --top 3"] {
        let report = imgtool(&format!("size {paths} --by {by}")).json(0);
        for key in ["stored_size", "size"] {
            let sum = |rows: Vec<&serde_json::Value>| rows.iter().map(|row| row[key].as_u64().unwrap()).sum::<u64>();
            assert_eq!(report["total"][key], sum(items(&report["rows"]).iter().collect()), "{by}");
            assert_eq!(report["total"][key], sum(images(&listing)), "{by}");
        }
    }
}

#[test]
fn rows_are_named_and_the_rest_is_labelled() {
    let names = |arguments: &str| {
        let mut names = column(items(&imgtool(&format!("size {arguments}")).json(0)["rows"]), "name");
        names.sort();
        names
    };
    assert_eq!(names("links/gnu.so --by family"), ["Add", "Store", "math::Twice"]);
    assert_eq!(names("programs/vecadd --by kernel --top 1"), ["(2 others)", "VecAdd"]);
    assert_eq!(names("foreign/cuda.so --by arch"), ["sm_80", "sm_90a"]);
    imgtool("size builds/duplicated.so").exits(0).says("duplicates take 1.2 kB in 1 image");
}
