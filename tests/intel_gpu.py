#!/usr/bin/env python3
"""Runs the launch fixtures on each Intel GPU here, and prints a table for a bug report.

Usage: tests/intel_gpu.py [IMGTOOL]

Without IMGTOOL, it builds one. It needs Intel's driver, for Level Zero or OpenCL. The checks of `record` also need the
SYCL runtime 2025 on LD_LIBRARY_PATH. No kernel here hangs the GPU, or writes outside what imgtool has allocated.
"""

import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Iterator

sys.dont_write_bytecode = True
from gpu import FIXTURES, IMGTOOL, RECORDINGS, ROOT, cases, imgtool

# The name of a check, and `ok`, `skipped` or `FAILED` with any cause.
Row = tuple[str, str]
PROGRAMS = [
    ("launch", ["programs/launch"]),
    ("indirect", ["programs/libindirect.so", "programs/indirect"]),
    ("intel-gpu", ["programs/intel-gpu"]),
    # Any GPU but Tiger Lake builds these again, from the SPIR-V in them.
    ("intel-gpu", ["programs/intel-gpu-aot"]),
]


def verdict(result: Any, is_right: bool) -> str:
    message = " ".join((result["message"] or "").split())[:200]
    if result["status"] == "unsupported" and "aspect" in message:
        return f"skipped: {message}"
    if "runs none" in message:
        return "FAILED: the driver runs nothing"
    return "ok" if is_right else f"FAILED: {result['status']}: {message}"


def launches(device: str) -> Iterator[Row]:
    def run(*arguments: str) -> Any:
        return imgtool("run", *arguments, "--device", device)["runs"][0]

    for table, files in PROGRAMS:
        for name, buffer, arguments, expected in cases(table):
            result = run(*files, *arguments, "--expect", f"{buffer}={','.join(expected)}")
            yield f"{Path(files[-1]).name}: {name}", verdict(result, result["status"] == "ok")

    triple = run("programs/libexporter.so", "programs/importer", "-k", "Triple", "-a", "i32:1=5", "--expect", "0=15")
    yield "an imported function", verdict(triple, triple["status"] == "ok")
    printed = run("programs/launch", "-k", "Print", "-a", "i32:1=42")
    yield "printf", verdict(printed, "the kernel says 42" in printed["output"])
    failed = run("programs/launch", "-k", "Assert", "-a", "i32:1=1")
    yield "a failed assert", verdict(failed, failed["status"] == "fault" and "data[0] == 0" in failed["message"])
    poke = run("programs/launch", "-k", "Poke", "-a", "i32:4", "-a", "i64=4")
    yield "a write past the end", verdict(poke, "past the end" in (poke["message"] or ""))
    timed = run("programs/intel-gpu", "-k", "Ranged", "--global", "64,64", "-a", "i32:1", "--repeat", "5")
    yield "the device's timer", verdict(timed, timed.get("timing", {}).get("clock") == "device")
    yield "the driver's figures", verdict(timed, "resources" in timed)


def replays(name: str, folder: Path, device: str) -> Row:
    verdicts = [verdict(each, each["status"] == "ok") for each in imgtool("run", folder, "--device", device)["runs"]]
    return name, next((each for each in verdicts if each.startswith("FAILED")), "ok")


def recordings(device: str, scratch: Path) -> Iterator[Row]:
    yield replays("stored recordings", RECORDINGS, device)
    backend = device.split(":")[0]
    launch_count = len(list(cases("intel-gpu")))
    for kind, fixture, is_immediate, count in [
        ("ordinary lists", "intel-gpu", "0", launch_count),
        ("immediate lists", "intel-gpu", "1", launch_count),
        ("virtual memory", "virtual-memory", "1", 4),
    ]:
        name = f"record, with {kind}"
        program = Path(shutil.copy(FIXTURES / "programs" / fixture, scratch))
        program.chmod(0o755)
        settings = {"ONEAPI_DEVICE_SELECTOR": f"{backend}:gpu", "UR_L0_USE_IMMEDIATE_COMMANDLISTS": is_immediate}
        environment = {**os.environ, **settings}
        if subprocess.run([program], env=environment, capture_output=True).returncode != 0:
            yield name, "skipped: the SYCL program does not run alone"
            continue
        folder = scratch / kind
        done = subprocess.run([IMGTOOL, "record", "-o", folder, "--json", program], env=environment, capture_output=True)
        report = json.loads(done.stdout)
        if len(report["recorded"]) != count:
            yield name, f"FAILED: {len(report['recorded'])} launches were recorded; {report['missed']}"
            continue
        yield replays(name, folder, "ref")


def main() -> None:
    if len(sys.argv) < 2:
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, check=True)
    inventory = imgtool("devices", "--device", "level_zero:gpu;opencl:gpu")
    if not inventory["devices"]:
        sys.exit("\n".join(["there is no Intel GPU here", *inventory["missing"]]))
    version = subprocess.check_output([IMGTOOL, "--version"], text=True).strip()
    print(f"{version} on {platform.system()} {platform.release()}")

    failures = 0
    for device in inventory["devices"]:
        facts = [device["name"], device["arch"], device.get("ip_version"), f"driver {device['driver']}"]
        print(f"\n| {device['id']} | {', '.join(filter(None, facts))} |\n|---|---|")
        with tempfile.TemporaryDirectory() as scratch:
            for rows in [launches(device["id"]), recordings(device["id"], Path(scratch))]:
                for name, outcome in rows:
                    print(f"| {name} | {outcome.replace('|', '/')} |", flush=True)
                    failures += outcome.startswith("FAILED")
    print(f"\n{failures} failed")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
