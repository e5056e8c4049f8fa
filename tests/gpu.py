#!/usr/bin/env python3
"""Checks `imgtool run` on a real NVIDIA GPU of sm_70 or later. Needs the driver and a C compiler.

It also needs the Vulkan loader, to run each spir64 image through wgpu beside its nvptx64 twin.

Usage: tests/gpu.py [IMGTOOL]

IMGTOOL is target/release/imgtool by default.
"""

import ctypes
import json
import re
import shutil
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Iterator, Sequence, Union

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "fixtures"
RECORDINGS = ROOT / "tests/recordings-1"
IMGTOOL = str(Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else ROOT / "target/release/imgtool")
VECTOR_SUM = ["-k", "VecAdd", "--global", "1000", "-a", "f32:1000", "-a", "f32:1000=iota", "-a", "f32:1000=1.5"]
Check = tuple[str, bool, str]


def imgtool(*arguments: Union[str, Path]) -> Any:
    result = subprocess.run([IMGTOOL, *arguments, "--json"], stdout=subprocess.PIPE, cwd=FIXTURES)
    return json.loads(result.stdout)


def run(*arguments: str) -> Any:
    return imgtool("run", *arguments, "--device", "cuda:0")["runs"][0]


def gives(name: str, result: Any, buffer: str, expected: Sequence[float]) -> Check:
    values = next((each["values"] for each in result["buffers"] if each["arg"] == buffer), None)
    is_right = result["status"] == "ok" and values == list(expected) and result["image"]["target"] == "nvptx64"
    return name, is_right, "" if is_right else f"{result['status']}: {result['message']}: {values}"


def ends(name: str, result: Any, status: str, words: str) -> Check:
    said = f"{result['message']} {result['output']}".strip()
    return name, result["status"] == status and words in said, f"{result['status']}: {said}"


def cases(program: str) -> Iterator[tuple[str, str, list[str], list[str]]]:
    """Each launch of a fixture: its name, the buffer with its result, its flags, and the values that the runtime got."""
    recorded = dict(line.split(" ", 1) for line in (FIXTURES / f"recorded/{program}.txt").read_text().splitlines())
    for line in (FIXTURES / f"{program}-cases.txt").read_text().splitlines():
        if not line.startswith("#"):
            name, buffer, *arguments = line.split("|")
            yield name, buffer, ["-k", name.split("-")[0], *arguments], recorded[name].split()


def results() -> Iterator[Check]:
    for program in ["vecadd", "vecadd-reversed"]:
        yield gives(program, run(f"programs/{program}", *VECTOR_SUM), "0", [i + 1.5 for i in range(1000)])
    cube = [100 * i + 10 * j + k for i in range(2) for j in range(3) for k in range(4)]
    yield gives("3-D range", run("programs/vecadd", "-k", "Index3D", "--global", "2,3,4", "-a", "i32:24"), "0", cube)
    scale = ["-k", "scale", "--global", "3", "-a", "f32:3=iota", "-a", "f32=2"]
    yield gives("SYCLBIN", run("syclbin/two-targets.syclbin", *scale), "0", [0, 2, 4])
    yield gives("bare PTX", run("foreign/vector.ptx", "-a", "i32:1=4", "-a", "i32=3"), "0", [7])
    yield gives("--set", run("programs/launch", "-k", "Counter", "--set", "counter=5", "-a", "i32:1"), "0", [6])

    for name, buffer, arguments, expected in cases("launch"):
        yield gives(name, run("programs/launch", *arguments), buffer, [float(value) for value in expected])
        both = imgtool("run", "programs/launch", *arguments, "--device", "cuda:0", "--device", "wgpu:gpu")["runs"]
        outcomes = [(each["status"], each["image"] and each["image"]["target"]) for each in both]
        yield f"{name} on wgpu", outcomes == [("ok", "nvptx64"), ("ok", "spir64")], both[-1]["message"] or ""


def offsets() -> Iterator[Check]:
    plain = ["foreign/vector.ptx", "-a", "i32:1=4", "-a", "i32=3"]
    yield ends("an offset that the kernel cannot take", run(*plain, "--offset", "1"), "unsupported", "no global offset")
    yield gives("an offset of 0", run(*plain, "--offset", "0"), "0", [7])


def sub_groups() -> Iterator[Check]:
    launch = ["programs/libgroups.so", "--all", "--global", "128", "--local", "64", "-a", "i32:1024=random"]
    for each in imgtool("run", *launch, "--device", "cuda:0", "--device", "wgpu:gpu")["runs"]:
        yield f"{each['kernel']} on {each['device']}", each["status"] == "ok", each["message"] or ""


def local_memory() -> Iterator[Check]:
    def launch(kernel: str, *arguments: str) -> list[str]:
        return ["programs/liblocal-cuda.so", "-k", kernel, "--global", "32", "--local", "32", "-a", "i32:32", *arguments]

    backwards = list(reversed(range(32)))
    tile = ["-a", "acc:local:i32:32"]
    yield gives("48 KiB of static local memory", run(*launch("FullStatic")), "0", backwards)
    yield gives("only scratch memory", run(*launch("OnlyScratch")), "0", backwards)
    yield gives("two local accessors", run(*launch("TwoTiles", "-a", "i32=5", *tile, *tile)), "0", [i + 5 for i in backwards])
    yield gives("scratch and an accessor", run(*launch("ScratchAndAccessor", *tile, "--scratch", "128")), "0", [12] * 32)
    unsized = subprocess.run([IMGTOOL, "run", *launch("ScratchAndAccessor", *tile)], capture_output=True, text=True, cwd=FIXTURES)
    yield "scratch of unknown size", unsized.returncode == 2 and "--scratch BYTES" in unsized.stderr, unsized.stderr


def resources() -> Iterator[Check]:
    """Holds the figures of a cubin to the attributes that the driver gives for it."""
    if imgtool("devices", "--device", "cuda:0")["devices"][0]["arch"] != "nvidia_gpu_sm_90":
        print("SKIPPED resources: the fixture is for sm_90")
        return
    cuda = ctypes.CDLL("libcuda.so.1")
    context, module, function, value = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_int()
    assert cuda.cuInit(0) == 0 and cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
    assert cuda.cuModuleLoad(ctypes.byref(module), bytes(FIXTURES / "costs/sm90.cubin")) == 0
    for kernel in imgtool("list", "costs/sm90.cubin")["files"][0]["images"][0]["kernels"]:
        assert cuda.cuModuleGetFunction(ctypes.byref(function), module, kernel["name"].encode()) == 0
        # The numbers are those of CUfunction_attribute.
        for key, attribute in [("local_bytes", 1), ("private_bytes", 3), ("registers", 4)]:
            assert cuda.cuFuncGetAttribute(ctypes.byref(value), attribute, function) == 0
            ours = kernel["resources"][0][key]
            yield f"{key} of {kernel['name']}", ours == value.value, f"{ours}, and the driver says {value.value}"
            reported = run("costs/sm90.cubin", "-k", kernel["name"], "--load-only")["resources"][key]
            yield f"{key} in a run of {kernel['name']}", reported == value.value, str(reported)
    cuda.cuDevicePrimaryCtxRelease_v2(0)


def asserts() -> Iterator[Check]:
    for device in ["cuda:0", "wgpu:gpu"]:
        for value, status, words in [(0, "fault", "asserts.cpp:12"), (1, "ok", "")]:
            result = imgtool("run", "programs/asserts", "-a", f"i32:1={value}", "--device", device)["runs"][0]
            yield ends(f"assert of {value} on {device}", result, status, words)


def invented_arguments() -> Iterator[Check]:
    for kernel in ["Accessors", "Accessor2D", "TwoLocals", "ByValue"]:
        yield ends(f"invented arguments for {kernel}", run("programs/launch", "-k", kernel), "ok", "")


def failures() -> Iterator[Check]:
    def launch(kernel: str, *arguments: str) -> Any:
        return run("programs/launch", "-k", kernel, *arguments)

    yield ends("printf", launch("Print", "-a", "i32:1=42"), "ok", "the kernel says 42")
    yield ends("assert", launch("Assert", "-a", "i32:1=1"), "fault", "Assertion")
    yield ends("null write", launch("Poke", "-a", "null", "-a", "i64=0"), "fault", "ILLEGAL_ADDRESS")
    yield ends("write past the end", launch("Poke", "-a", "i32:4", "-a", "i64=4"), "fault", "past the end")
    yield ends("timeout", launch("Spin", "-a", "i32:1", "--timeout", "2"), "timeout", "2 s")
    yield ends("SYCLBIN in the input state", run("syclbin/cuda-input.syclbin", "-k", "scale"), "no-image", "only IR")
    if imgtool("devices", "--device", "cuda:0")["devices"][0]["arch"] == "nvidia_gpu_sm_100":
        print("SKIPPED an image too new for the card: this card takes the sm_100 fixture")
    else:
        yield ends("an image too new for the card", run("foreign/sm100.cubin"), "build-failed", "NO_BINARY_FOR_GPU")
    statuses = [each["status"] for each in imgtool("run", "programs/launch", "--all", "--load-only")["runs"]]
    yield "--all --load-only", statuses == ["ok"] * 22, f"{statuses.count('ok')} kernels"


def speed(scratch: Path) -> None:
    subprocess.run(["cc", "-O2", ROOT / "benches/bare_launch.c", "-o", scratch / "bare", "-ldl"], check=True)
    image = imgtool("extract", "programs/vecadd", "-t", "nvptx64", "-o", scratch)["files"][0]["images"][0]["file"]
    commands = [[IMGTOOL, "run", "programs/vecadd", *VECTOR_SUM], [scratch / "bare", scratch / image]]
    times: list[list[float]] = [[], []]
    for _ in range(11):
        for command, samples in zip(commands, times):
            start = time.perf_counter()
            subprocess.run(command, stdout=subprocess.DEVNULL, check=True, cwd=FIXTURES)
            samples.append(time.perf_counter() - start)
    ours, bare = (statistics.median(samples[1:]) for samples in times)
    print(f"a whole run / a bare launcher: {ours * 1000:.0f} ms / {bare * 1000:.0f} ms = {ours / bare:.2f}")


def verdicts() -> Iterator[Check]:
    """The verdict on a kernel is what a launch of it then does."""
    for path in ["targets/sm80-sm90.so", "targets/sm90-sm80.so", "builds/base.so", "links/gnu.so"]:
        outcome = imgtool("select", path, "-k", "Store", "--device", "cuda:0")["outcome"]
        status = run(path, "-k", "Store", "-a", "i32:1")["status"]
        yield f"verdict on {path}", (outcome in ("native", "jit")) == (status == "ok"), f"{outcome}, and {status}"


def recordings(scratch: Path) -> Iterator[Check]:
    """Launches that were recorded on a CPU, with their own SPIR-V on wgpu, and with the PTX of their programs on CUDA."""

    def replayed(*arguments: Union[str, Path]) -> Any:
        return imgtool("run", *arguments)["runs"][0]

    for folder in sorted(RECORDINGS.iterdir()):
        program = json.loads((folder / "launch.json").read_text())["modules"][0]["origin"]["file"]
        yield ends(f"{folder.name} on wgpu", replayed(folder, "--device", "wgpu:gpu"), "ok", "")
        build = next(FIXTURES.glob(f"*/{program}"))
        yield ends(f"{folder.name} on CUDA", replayed(build, "--launch", folder, "--device", "cuda:0"), "ok", "")

    relax = next(RECORDINGS.glob("*-Relax"))
    changed = shutil.copytree(relax, scratch / "changed")
    result = changed / "buffer-0.after.npy"
    result.write_bytes(result.read_bytes()[:-4] + struct.pack("<f", 99))
    for device in ["cuda:0", "wgpu:gpu"]:
        for name, build, folder in [("an edited kernel", "solver-wrong", relax), ("a changed recording", "solver", changed)]:
            outcome = replayed(f"recordable/{build}", "--launch", folder, "--device", device)
            yield ends(f"{name} on {device}", outcome, "mismatch", "the first is [255]")
        timed = replayed("recordable/solver", "--launch", relax, "--device", device, "--repeat", "20")
        yield f"--repeat on {device}", timed["status"] == "ok" and timed["timing"]["clock"] == "device", str(timed.get("timing"))


def changed_launches(scratch: Path) -> Iterator[Check]:
    """A recording with other keys in its launch.json, on CUDA."""

    def replayed(name: str, build: str, *options: str, **keys: Any) -> Any:
        folder = shutil.copytree(next(RECORDINGS.glob("*-Relax")), scratch / name)
        path = folder / "launch.json"
        path.write_text(json.dumps({**json.loads(path.read_text()), **keys}))
        return run(f"recordable/{build}", "--launch", str(folder), *options)

    yield ends("a cooperative launch", replayed("cooperative", "solver", cooperative=True), "ok", "")
    # Only a cooperative launch is refused for its size.
    crowded = replayed("crowded", "solver", "--global", str(1 << 24), cooperative=True)
    yield ends("a cooperative launch that does not fit", crowded, "unsupported", "COOPERATIVE_LAUNCH_TOO_LARGE")
    other_size = replayed("other-size", "solver-wrong", sub_group_size=8)
    yield ends("a sub-group size that cannot matter", other_size, "mismatch", "the first is [255]")

    launch = json.loads((next(RECORDINGS.glob("*-Relax")) / "launch.json").read_text())
    arguments = [launch["arguments"][0], {"kind": "null"}, *launch["arguments"][2:]]
    pointers = [{"argument": 1, "at": None, "address": "0x55550000a000", "memory": "host"}]
    to_heap = replayed("heap", "solver", arguments=arguments, invalid_pointers=pointers)
    yield ends("a pointer to the heap", to_heap, "inconclusive", "ILLEGAL_ADDRESS")


def edited_code(scratch: Path) -> Check:
    code = subprocess.check_output([IMGTOOL, "dump", "programs/vecadd", "-t", "nvptx64", "--code-only"], cwd=FIXTURES, text=True)
    edited = scratch / "edited.ptx"
    edited.write_text(re.sub(r"\badd((?:\.\w+)*\.f32)", r"mul\1", code))
    return gives("edited PTX", run("programs/vecadd", *VECTOR_SUM, "--image", str(edited)), "0", [i * 1.5 for i in range(1000)])


def main() -> None:
    devices = imgtool("devices", "--device", "cuda:0")["devices"]
    if not devices:
        sys.exit("there is no NVIDIA GPU here")
    print(devices[0]["name"], devices[0]["arch"], devices[0]["driver"])
    outcomes = []
    checks = [*results(), *offsets(), *sub_groups(), *local_memory(), *asserts(), *invented_arguments(), *failures()]
    checks += resources()
    checks += verdicts()
    with tempfile.TemporaryDirectory() as scratch:
        checks += [*recordings(Path(scratch)), *changed_launches(Path(scratch)), edited_code(Path(scratch))]
    for name, is_right, detail in checks:
        print(f"{'ok    ' if is_right else 'FAILED'} {name}  {detail[:200]}")
        outcomes.append(is_right)
    with tempfile.TemporaryDirectory() as scratch:
        speed(Path(scratch))
    print(f"{sum(outcomes)} passed, {outcomes.count(False)} failed")
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
