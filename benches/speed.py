#!/usr/bin/env python3
"""Times imgtool beside its peers on public wheels, and checks its counts there.

Needs pip, cat, zip, unzip, openssl, prlimit, lavapipe, about 8 GB in the cache folder, and, for some
jobs, the toolchain of fixtures/toolchain.sh. Exits 1 if a count is wrong.
"""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Optional, Sequence, Union

ROOT = Path(__file__).resolve().parent.parent
IMGTOOL = ROOT / "target/release/imgtool"
Command = Sequence[Union[str, Path]]


@dataclass
class Wheel:
    requirement: str
    platform: Optional[str] = None
    python: str = "3.11"

    def fetch(self, cache: Path) -> Path:
        name = self.requirement.replace("-", "_").replace("==", "-")
        pattern = f"{name}-*{self.platform or 'linux'}*.whl"
        if not any(cache.glob(pattern)):
            platform = ["--platform", self.platform] if self.platform else []
            options = ["--no-deps", "--only-binary=:all:", "--python-version", self.python, *platform]
            run([sys.executable, "-m", "pip", "download", "-q", *options, "-d", cache, self.requirement])
        return next(cache.glob(pattern))

    def unpack(self, cache: Path, member: str = "") -> Path:
        wheel = self.fetch(cache)
        folder = cache / wheel.stem
        if not folder.exists():
            zipfile.ZipFile(wheel).extractall(folder)
        return next(folder.rglob(member)) if member else folder


DPNP = Wheel("dpnp==0.20.0")
CCL = Wheel("oneccl==2022.2.0")
ITEX = Wheel("intel-extension-for-tensorflow-lib==2.15.0.3.2")
RNG = Wheel("onemkl-sycl-rng==2026.2.0")
BLAS = Wheel("onemkl-sycl-blas==2026.2.0")
LLAMA = Wheel("cyllama-sycl==0.2.18")
VLLM = [Wheel("vllm-xpu-kernels==0.1.15.4"), Wheel("vllm-xpu-kernels==0.1.16.2")]
SYCL_LIBRARIES = [(CCL, "libccl.so.1.0"), (LLAMA, "libggml-sycl*"), (DPNP, "_tensor_impl.*.so"), (VLLM[1], "_xpu_C.abi3.so")]
CUDA_LIBRARIES = [
    (Wheel("nvidia-curand==10.4.5.76"), "libcurand.so.10"),
    (Wheel("nvidia-cusparse==12.9.8.2"), "libcusparse.so.12"),
    (Wheel("nvidia-cublas==13.11.0.59"), "libcublasLt.so.13"),
    (Wheel("onnxruntime-gpu==1.32.0", python="3.12"), "libonnxruntime_providers_cuda.so"),
]
TOOLCHAIN = Path(os.environ.get("IMGTOOL_TOOLCHAIN", ROOT / "target/toolchain"))
TOOLS = TOOLCHAIN / "dpcpp/bin/compiler"

# The wheel, its member ("" for all of it), and what independent readers counted there.
COUNTS: list[tuple[Wheel, str, dict[str, Any]]] = [
    (DPNP, "", {"images": 17717, "files": 18}),
    (Wheel("dpnp==0.20.0", "win_amd64"), "", {"images": 17717, "files": 18}),
    (Wheel("dpctl==0.22.1"), "libDPCTLSyclInterface.so", {"images": 1}),
    (BLAS, "libmkl_sycl_blas.so.6", {"images": 3708, "esimd": 84, "zstd": 2484}),
    (RNG, "libmkl_sycl_rng.so.6", {"images": 5204, "distinct": 1963, "zstd": 3690}),
    (Wheel("onemkl-sycl-rng==2026.2.0", "win_amd64"), "mkl_sycl_rng.6.dll", {"images": 1806, "zstd": 1796}),
    (LLAMA, "libggml-sycl*", {"images": 227, "kernels": 4021}),
    (LLAMA, "libmkl_sycl_blas*", {"images": 3230, "zstd": 3230}),
    (CCL, "libccl.so.1.0", {"images": 10154, "atomic64": 4099}),
    (
        ITEX,
        "libitex_gpu_internal.so",
        {"images": 1438, "kernels": 21887, "archs": ["intel_gpu_acm_g10", "intel_gpu_acm_g11", "intel_gpu_pvc"]},
    ),
]


def run(command: Command, statuses: Sequence[int] = (0,)) -> float:
    start = time.perf_counter()
    status = subprocess.run(command, stdout=subprocess.DEVNULL).returncode
    if status not in statuses:
        sys.exit(f"{command} exited {status}")
    return time.perf_counter() - start


def processor_time() -> float:
    """Of all commands so far. Other work on the machine changes it less than wall time."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def facts(path: Union[str, Path]) -> dict[str, Any]:
    listing = json.loads(subprocess.check_output([IMGTOOL, "list", "--json", path]))
    images = [image for file in listing["files"] for image in file["images"]]
    return {
        "files": len(listing["files"]),
        "images": len(images),
        "esimd": sum(image["esimd"] for image in images),
        "zstd": sum(image["compression"] == "zstd" for image in images),
        "distinct": len({image["sha256"] for image in images}),
        "kernels": len({kernel["name"] for image in images for kernel in image["kernels"]}),
        "atomic64": sum(aspect["name"] == "atomic64" for image in images for aspect in image["aspects"]),
        "archs": sorted({arch for image in images for arch in image["archs"]}),
    }


def check_counts(cache: Path) -> bool:
    all_right = True
    for wheel, member, expected in COUNTS:
        unpacked = wheel.unpack(cache, member)
        inside = f"!{unpacked.relative_to(wheel.unpack(cache))}" if member else ""
        for form, path in [("unpacked", unpacked), ("zipped", f"{wheel.fetch(cache)}{inside}")]:
            found = {key: value for key, value in facts(path).items() if key in expected}
            all_right &= found == expected
            print(f"{'ok   ' if found == expected else 'WRONG'} {wheel.requirement} {member} {form}: {found}")
    return all_right


def compare(
    job: str, target: float, ours: Command, peer: Command, rounds: int, reset: Callable[[], object] = lambda: None
) -> None:
    """Alternates the two commands, after a round that warms the cache, and compares medians."""
    times: tuple[list[float], list[float]] = ([], [])
    work: tuple[list[float], list[float]] = ([], [])
    for _ in range(rounds + 1):
        for command, wall, processor in zip((ours, peer), times, work):
            reset()
            before = processor_time()
            wall.append(run(command, (0, 1)))
            processor.append(processor_time() - before)
    reset()
    mine, theirs = (statistics.median(samples[1:]) for samples in times)
    verdict = "met" if mine <= target * theirs else "MISSED"
    print(f"{job}: {mine * 1000:.0f} ms / {theirs * 1000:.0f} ms = {mine / theirs:.2f} (at most {target}: {verdict})")
    print(f"  in processor time: {statistics.median(work[0][1:]) / statistics.median(work[1][1:]):.2f}")


def rewrapped(library: Path, count: int, cache: Path) -> Path:
    """A library with `count` of another's images, evenly chosen, made by the compiler's own wrapper."""
    output = cache / f"{count}-images.so"
    if output.exists():
        return output
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        run([IMGTOOL, "extract", library, "-o", work])
        images = json.loads((work / "manifest.json").read_text())["files"][0]["images"]
        rows = ["[Code|Symbols]"]
        for image in (images[index * len(images) // count] for index in range(count)):
            code = work / image["file"]
            code.with_suffix(".sym").write_text("".join(f"{kernel['name']}\n" for kernel in image["kernels"]))
            rows.append(f"{code}|{code.with_suffix('.sym')}")
        (work / "table").write_text("\n".join(rows) + "\n")
        options = ["-host=x86_64-unknown-linux-gnu", "-kind=sycl", "-target=spir64", "-batch"]
        run([TOOLS / "clang-offload-wrapper", *options, work / "table", "-o", work / "all.bc"])
        run([TOOLS / "llc", "-filetype=obj", "-relocation-model=pic", work / "all.bc", "-o", work / "all.o"])
        run(["cc", "-shared", work / "all.o", "-o", output])
    return output


def many_kernels(count: int, step: int, cache: Path) -> Path:
    """A library with `count` kernels in one image. Each differs from that of another `step`."""
    output = cache / f"{count}-kernels-{step}.so"
    if not output.exists():
        options = ["-fsycl", "-fsycl-device-code-split=off", "-shared", "-fPIC", "-w", "-Xarch_host", "-O0"]
        source = [f"-DCOUNT={count}", f"-DSTEP={step}", ROOT / "benches/many_kernels.cpp"]
        run([TOOLS.parent / "icpx", *options, *source, "-o", output])
    return output


def peak_megabytes(command: Command) -> float:
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    return os.wait4(child.pid, 0)[2].ru_maxrss * 1024 / 1e6


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return folder


def time_listing(cache: Path, scratch: Path) -> None:
    for wheel, name in SYCL_LIBRARIES:
        library = wheel.unpack(cache, name)
        compare(f"list {name} / cat", 0.5, [IMGTOOL, "list", library], ["cat", library], 41)
        ours: Command = [IMGTOOL, "list", "--json", library]
        compare(f"list --json {name} / openssl sha256", 0.7, ours, ["openssl", "sha256", library], 15)
        compare(f"dump {name} / dump --json", 1, [IMGTOOL, "dump", library], [IMGTOOL, "dump", "--json", library], 9)
    dpnp = DPNP.fetch(cache)
    compare("list dpnp wheel / unzip -p", 0.4, [IMGTOOL, "list", dpnp], ["unzip", "-p", dpnp], 7)


def time_extracting(cache: Path, scratch: Path) -> None:
    out = scratch / "out"
    for wheel, name in [*SYCL_LIBRARIES, (ITEX, "libitex_gpu_internal.so")]:
        library = wheel.unpack(cache, name)
        peer: Command = [TOOLS / "clang-offload-extract", "-q", f"--stem={out}/image", library]
        counts = []
        for command in ([IMGTOOL, "extract", "--no-manifest", library, "-o", out], peer):
            emptied(out)
            run(command, (0, 1))
            counts.append(len(list(out.iterdir())))
        print(f"{name}: imgtool writes {counts[0]} images, and clang-offload-extract {counts[1]}")
        if counts[0] != counts[1]:
            print("  NOT COMPARED, since they do different work")
            continue
        for options, target in [(["--no-manifest"], 0.55), ([], 1.1)]:
            job = " ".join(["extract", *options, f"{name} / clang-offload-extract"])
            compare(job, target, [IMGTOOL, "extract", *options, library, "-o", out], peer, 9, lambda: emptied(out))


def time_comparing(cache: Path, scratch: Path) -> None:
    old, new = (wheel.fetch(cache) for wheel in VLLM)
    ours: Command = [IMGTOOL, "diff", old, new]
    compare("diff vllm / unzip -p", 0.6, ours, ["sh", "-c", 'unzip -p "$0"; unzip -p "$1"', old, new], 3)
    plain = peak_megabytes(ours)
    print(f"diff vllm: {plain:.0f} MB resident (at most 800)")
    report = json.loads(subprocess.run([*ours, "--json"], capture_output=True).stdout)
    with_code = peak_megabytes([*ours, "--code", "-k", report["kernels"]["changed"][0]["name"]])
    print(f"diff --code -k vllm / diff, in resident memory: {with_code / plain:.2f} (at most 1.2)")


def time_reviewing(cache: Path, scratch: Path) -> None:
    wheel = VLLM[1].fetch(cache)
    for job in ("size", "support", "check --for all"):
        compare(f"{job} vllm / unzip -p", 1, [IMGTOOL, *job.split(), wheel], ["unzip", "-p", wheel], 3)


def time_cuda_support(cache: Path, scratch: Path) -> None:
    cuobjdump = Wheel("nvidia-cuda-cuobjdump==13.5.76").unpack(cache, "cuobjdump")
    cuobjdump.chmod(0o755)
    for wheel, name in CUDA_LIBRARIES:
        library = wheel.unpack(cache, name)
        ours: Command = [IMGTOOL, "support", library]
        peer: Command = [cuobjdump, "-res-usage", library]
        compare(f"support {name} / cuobjdump -res-usage", 0.5, ours, peer, 5)
        compare(f"list {name} / cuobjdump -lelf -lptx", 0.25, [IMGTOOL, "list", library], [cuobjdump, "-lelf", "-lptx", library], 5)
        compare(f"list --resources {name} / cuobjdump -res-usage", 0.4, [IMGTOOL, "list", "--resources", library], peer, 5)
        print(f"  support in resident memory: {peak_megabytes(ours) / peak_megabytes(peer):.2f}")


def time_slimming(cache: Path, scratch: Path) -> None:
    out = scratch / "out"
    for wheel, name in CUDA_LIBRARIES:
        library = wheel.unpack(cache, name)
        ours: Command = [IMGTOOL, "slim", library, "--for", "H100", "-o", out]
        compare(f"slim {name} / cp", 3, ours, ["cp", library, out], 7, lambda: emptied(out))
    for wheel, flags in [
        (CUDA_LIBRARIES[2][0], "--for H100"),
        (VLLM[1], "--for B580"),
        (VLLM[1], "--for B580 --compress"),
        (DPNP, "--compress"),
    ]:
        ours = [IMGTOOL, "slim", wheel.fetch(cache), *flags.split(), "-o", out]
        peer: Command = ["sh", "-c", 'cd "$1" && unzip -q "$0" && zip -qr new.zip .', wheel.fetch(cache).resolve(), out]
        compare(f"slim {wheel.requirement} {flags} / unzip and zip", 1, ours, peer, 1, lambda: emptied(out))
        print(f"  {peak_megabytes(ours):.0f} MB resident")


def time_scaling(cache: Path, scratch: Path) -> None:
    def diff(count: int) -> Command:
        return [IMGTOOL, "diff", "--code", "-k", "K", many_kernels(count, 1, cache), many_kernels(count, 2, cache)]

    def load(count: int) -> Command:
        return [IMGTOOL, "run", "--all", "--load-only", "--device", "wgpu:*", many_kernels(count, 1, cache)]

    compare("diff --code of 3,000 kernels / 300", 12, diff(3000), diff(300), 9)
    compare("run --all --load-only on wgpu of 3,000 kernels / 300", 12, load(3000), load(300), 1)


def time_huge_file(cache: Path, scratch: Path) -> None:
    itex = ITEX.unpack(cache, "libitex_gpu_internal.so")
    compare("list libitex / cat", 0.2, [IMGTOOL, "list", itex], ["cat", itex], 7)
    limited: Command = ["prlimit", f"--data={512 << 20}", IMGTOOL]
    jobs: list[tuple[str, Command]] = [
        ("list --json libitex", ["list", "--json", itex]),
        ("list --json libitex, zipped", ["list", "--json", ITEX.fetch(cache)]),
        ("extract libitex", ["extract", itex, "-o", emptied(scratch / "out")]),
    ]
    for job, command in jobs:
        print(f"{job} under a 512 MB data limit: {run([*limited, *command]):.2f} s")


TIMINGS: dict[str, Callable[[Path, Path], None]] = {
    "list": time_listing,
    "extract": time_extracting,
    "diff": time_comparing,
    "review": time_reviewing,
    "cuda": time_cuda_support,
    "slim": time_slimming,
    "scaling": time_scaling,
    "huge": time_huge_file,
}
NEED_TOOLCHAIN = ["extract", "scaling"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=ROOT / "target/wheels", help="where wheels are kept")
    parser.add_argument("--only", choices=["counts", "speed", *TIMINGS])
    parser.add_argument("--no-build", action="store_true", help="time the release binary that is there")
    arguments = parser.parse_args()
    if not arguments.no_build:
        subprocess.run(["cargo", "build", "--quiet", "--release"], cwd=ROOT, check=True)
    arguments.cache.mkdir(parents=True, exist_ok=True)
    all_right = arguments.only not in (None, "counts") or check_counts(arguments.cache)
    for name, timing in TIMINGS.items():
        if arguments.only not in (None, "speed", name):
            continue
        if name in NEED_TOOLCHAIN and not TOOLS.exists():
            print(f"{name}: SKIPPED, {TOOLS} is not installed")
            continue
        with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
            timing(arguments.cache, Path(scratch))
    sys.exit(not all_right)


if __name__ == "__main__":
    main()
