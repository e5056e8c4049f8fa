use imgtool_testing::*;
use serde_json::{Value as Json, json};

fn select(arguments: &str, code: i32) -> Json {
    imgtool(&format!("select {arguments}")).json(code)
}

fn verdicts(choice: &Json) -> String {
    column(items(&choice["candidates"]), "verdict").join(" ")
}

#[test]
fn cuda_selects_the_last_image_on_any_card() {
    let choice = select("targets/sm80-sm90.so -k Add --for nvidia_gpu_sm_80", 0);
    assert_eq!(
        (&choice["selected"]["archs"], &choice["will_load"], &choice["better"]["index"]),
        (&json!(["sm_90"]), &json!(false), &json!(0))
    );
    let choice = select("targets/sm90-sm80.so -k Add --for sm90", 0);
    assert_eq!(
        (&choice["selected"]["archs"], &choice["will_load"], &choice["better"]["index"]),
        (&json!(["sm_80"]), &json!(true), &json!(0))
    );
    assert_eq!(verdicts(&select("targets/embed-ir.so -k Add --for sm_80", 0)), "wrong-target selected");
}

#[test]
fn a_compile_target_lets_spirv_win_elsewhere() {
    assert_eq!(verdicts(&select("targets/intel-legacy.so -k Add --for dg2-g10", 0)), "wrong-target selected outranked");
    assert_eq!(verdicts(&select("targets/intel-legacy.so -k Add --for PVC", 0)), "wrong-target wrong-target selected");
    assert_eq!(select("obstacles/no-ir.so -k Add --for pvc", 0)["will_load"], false);
    assert_eq!(select("targets/amd.so -k Add --for gfx90a", 0)["will_load"], true);
    assert_eq!(select("targets/amd.so -k Add --for gfx1100", 0)["will_load"], false);
}

#[test]
fn opencl_selects_the_first_spirv_image_and_level_zero_the_last() {
    assert_eq!(verdicts(&select("links/gnu.so links/lld.so -k Add --for opencl:pvc", 0)), "selected outranked");
    assert_eq!(verdicts(&select("links/gnu.so links/lld.so -k Add --for pvc", 0)), "outranked selected");
}

#[test]
fn what_a_device_description_omits_is_not_guessed() {
    snapshot(&select("programs/requirements -k Tenth --for acm_g10", 1)["reason"]);
    let mut incomplete = imgtool("devices --for pvc").json(0);
    incomplete["devices"][0]["aspects"].as_object_mut().unwrap().remove("fp64");
    let scratch = Scratch::new();
    let file = scratch.write("devices.json", incomplete.to_string());
    let choice = imgtool("select programs/requirements -k Tenth --for").arg(file).json(0);
    snapshot(&choice["unknown"]);
    snapshot(&select("programs/requirements -k HugeGroup --for ehl", 0)["unknown"]);
}

#[test]
fn native_code_serves_a_syclbin_by_the_rule_of_each_release() {
    for (rules, codes) in [("early", [0, 0, 0]), ("pr20197", [1, 1, 0]), ("pr22196", [0, 1, 0]), ("pr23197", [0, 0, 0])]
    {
        for (state, code) in ["input", "object", "executable"].into_iter().zip(codes) {
            select(&format!("syclbin/cuda-{state}.syclbin -k scale --for sm_80 --syclbin-rules {rules}"), code);
        }
    }
}

#[test]
fn dependencies_are_found_or_named() {
    assert_eq!(column(items(&select("properties/virtual.so -k Corners --for pvc", 0)["dependencies"]), "index"), ["0"]);
}

#[test]
fn a_saved_device_works_like_its_name() {
    let scratch = Scratch::new();
    let saved = imgtool("devices --for acm_g10 --json").exits(0).stdout;
    let utf16: Vec<u8> = format!("\u{feff}{saved}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in [scratch.write("a.json", &saved), scratch.write("b.json", utf16)] {
        assert_eq!(
            imgtool("select programs/requirements -k Tenth --for").arg(file).json(1),
            select("programs/requirements -k Tenth --for acm_g10", 1)
        );
    }
}

#[test]
fn an_architecture_filter_accepts_a_product_name() {
    imgtool("list targets/intel-archive.so --arch A770").exits(0);
}

#[test]
fn the_last_part_of_a_name_outranks_a_substring() {
    for (pattern, kernel) in [("Vec", "app::Vec"), ("Vec3", "app::Vec3"), ("Fill", "app::Fill<float>")] {
        let choice = select(&format!("programs/libtyped.so -k {pattern} --for pvc"), 0);
        assert_eq!(imgtool::demangle(choice["kernel"].as_str().unwrap()), kernel);
    }
}

#[test]
fn libraries_register_in_the_order_in_which_their_program_starts_them() {
    assert_eq!(recorded("clash.txt"), "2 2\n");
    for paths in ["clash/app clash/libone.so clash/libtwo.so", "clash/libtwo.so clash/libone.so clash/app", "clash"] {
        assert_eq!(select(&format!("{paths} -k Same --for x86_64"), 0)["selected"]["path"], "clash/libtwo.so");
    }
}

/// Writes a file that describes a machine with these devices, as `devices --json` would.
fn machine(scratch: &Scratch, devices: &[Json]) -> std::path::PathBuf {
    scratch.write("machine.json", json!({"schema": 1, "devices": devices, "missing": []}).to_string())
}

fn described(name: &str) -> Json {
    imgtool(&format!("devices --for {name}")).json(0)["devices"][0].clone()
}

#[test]
fn a_gpu_is_the_default_device_only_if_an_image_suits_it() {
    let scratch = Scratch::new();
    let machine = machine(&scratch, &[described("x86_64"), described("sm_80")]);
    for (file, target) in [("builds/base.so", "nvptx64"), ("links/gnu.so", "spir64")] {
        let choice = imgtool(&format!("select {file} -k Add --for")).arg(&machine).json(0);
        assert_eq!(choice["selected"]["target"], target, "{file}");
    }
}

#[test]
fn a_work_group_may_be_as_large_as_the_limit_and_no_larger() {
    let scratch = Scratch::new();
    for (total, each, code) in [(16384, 16384, 0), (32768, 32768, 0), (16383, 16384, 1), (16384, 16383, 1)] {
        let mut device = described("pvc");
        device["max_work_group_size"] = json!(total);
        device["max_work_item_sizes"] = json!([each, each, each]);
        let output =
            imgtool("select programs/requirements -k HugeGroup --for").arg(machine(&scratch, &[device])).exits(code);
        if code == 1 {
            output.snapshot();
        }
    }
}

#[test]
fn a_cubin_loads_within_its_major_version_alone() {
    for (card, loads) in [("sm_90", false), ("sm_100", true), ("sm_103", true), ("sm_120", false)] {
        assert_eq!(select(&format!("foreign/sm100.cubin --for {card}"), 0)["will_load"], loads, "{card}");
    }
}

#[test]
fn cuda_code_is_selected_in_a_library_and_by_itself() {
    assert_eq!(verdicts(&select("foreign/cuda.so --for sm_80", 0)), "selected");
    assert_eq!(verdicts(&select("foreign/vector.ptx --for sm_80", 0)), "selected");
}

#[test]
fn the_reason_mentions_a_tie_only_if_there_is_one() {
    for paths in ["links/gnu.so links/lld.so", "links/gnu.so"] {
        snapshot(&select(&format!("{paths} -k Add --for pvc --state input"), 0)["reason"]);
    }
}

#[test]
fn imports_put_intel_machine_code_in_the_object_state() {
    for file in ["targets/intel-zebin.so", "properties/aot-imports.so"] {
        imgtool(&format!("select {file} -k Add --for tgllp --state input")).exits(1).snapshot();
    }
    assert_eq!(verdicts(&select("targets/intel-zebin.so -k Add --for tgllp --state object", 1)), "wrong-state");
}

/// Returns the outcome of the kernel `Add` on each device that `name` matches.
fn outcomes(file: &std::path::Path, name: &str) -> String {
    let report = imgtool("support -k Add --for").arg(name).arg(file).json(0);
    let outcome = |row: &Json| ["native", "jit", "fails", "unknown"].into_iter().find(|outcome| row[outcome] == 1);
    let rows = items(&report["devices"]).iter();
    rows.map(|row| outcome(row).unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn an_archives_member_serves_only_the_gpus_that_look_for_its_name() {
    // The `ocloc` that makes the fixtures knows none of these GPUs.
    let scratch = Scratch::new();
    let with_member = |name: &str| {
        let renamed = format!("{:<16}", format!("64.{name}/"));
        let library = replaced(read("targets/intel-archive.so"), b"64.12.0.0/      ", renamed.as_bytes());
        scratch.write(format!("{name}.so"), library)
    };
    let line = "[level_zero:gpu][level_zero:0] Intel(R) Level-Zero, Intel(R) Graphics 12.70.4 [1.6]";
    for (member, device, expected) in [
        ("mtl", "Meteor Lake", "native native"),
        ("mtl", "mtl", "native native"),
        ("mtl", "0x7d45", "native"),
        ("mtl", "Arrow Lake", "jit jit"),
        ("mtl", "arl-s", "jit"),
        ("mtl", "opencl:intel_gpu_arl_u", "jit"),
        ("mtl", "8086:7d67", "jit"),
        ("mtl", line, "native jit"),
        ("12.70.4", line, "native native"),
        ("ptl", "ptl", "native native native jit jit"),
        ("30.4.4", "nvl_s", "native"),
        ("bmg", "bmg", "native native native"),
    ] {
        assert_eq!(outcomes(&with_member(member), device), expected, "64.{member} on {device}");
    }

    let mut older = described("mtl_u");
    older.as_object_mut().unwrap().remove("product_family").unwrap();
    assert_eq!(outcomes(&with_member("mtl"), machine(&scratch, &[older]).to_str().unwrap()), "unknown");

    let all = imgtool("support -k Add").arg(with_member("mtl")).json(0);
    let native = items(&all["devices"]).iter().filter(|row| row["native"] == 1);
    assert!(!native.flat_map(|row| items(&row["products"])).any(|product| product == "Arrow Lake"), "{all}");
}

#[test]
fn amd_code_for_a_setting_loads_only_with_that_setting() {
    let line = "[hip:gpu][hip:0] AMD HIP BACKEND, AMD Instinct gfx90a:sramecc+:xnack- [HIP 6.1]";
    for (device, expected) in [
        ("gfx90a:xnack+", "native"),
        ("hip:gfx90a:sramecc-:xnack+", "native"),
        ("gfx90a:xnack-", "fails"),
        (line, "fails"),
        ("gfx90a", "unknown"),
        ("MI250X:sramecc+", "unknown"),
        ("gfx942:xnack+", "fails"),
    ] {
        assert_eq!(outcomes(&fixture("variants/xnack.so"), device), expected, "{device}");
    }
    assert_eq!(outcomes(&fixture("targets/amd.so"), line), "native");
    imgtool("check variants/xnack.so --for gfx90a:xnack-").exits(1);
}

#[test]
fn a_tegra_shares_no_cubins_with_its_major_version() {
    assert_eq!(outcomes(&fixture("variants/orin.so"), "sm_87,sm_89,sm_86"), "native jit fails");
    assert_eq!(outcomes(&fixture("targets/sm90-sm80.so"), "sm_86,sm_87,sm_89"), "native jit native");
}

#[test]
fn every_pci_id_of_intels_driver_names_a_gpu() {
    for (ids, gpu) in [
        (0x4f80..=0x4f84, "acm_g10"),
        (0x56af..=0x56af, "acm_g10"),
        (0x4f85..=0x4f86, "acm_g12"),
        (0x4f87..=0x4f88, "acm_g11"),
        (0x674c..=0x6750, "cri"),
    ] {
        for id in ids {
            assert_eq!(described(&format!("{id:#x}"))["id"], format!("intel_gpu_{gpu}"));
        }
    }
}

#[test]
fn two_settings_of_one_amd_gpu_are_told_apart() {
    let report = imgtool("support foreign/hip.so --for gfx90a:xnack+,gfx90a:xnack-").json(0);
    assert_eq!([&report["devices"][0]["features"]["xnack"], &report["devices"][1]["features"]["xnack"]], [true, false]);
    let text = imgtool("check foreign/hip.so --for gfx908:xnack+").exits(1).stdout;
    assert!(text.contains("launches on amd_gpu_gfx908:xnack+ will fail"), "{text}");
}
