#!/usr/bin/env python3
"""Times every command, in each of its output formats, on real inputs of each vendor.

Each is run on a small input, on a large one, and on ten times as much. Standard error is a terminal, so that the
longest time without progress shows. A command that watches a program leaves the terminal to that, so there only the
time after its end counts. Exits 1 if a command fails, grows faster than its input, or is silent for too long.
Needs pip, and the toolchain of fixtures/toolchain.sh. Build the release binary first.
"""

import argparse
import os
import pty
import select
import shutil
import subprocess
import sys
import tempfile
import termios
import time
from dataclasses import dataclass
from pathlib import Path

from emulated import small_launches
from replays import DPCPP, Workload
from speed import CCL, CUDA_LIBRARIES, IMGTOOL, ROOT, VLLM, Wheel, rewrapped, run

FORMATS = {
    "list": ["", "--images", "--kernels", "--resources", "--json", "--baseline"],
    "dump": ["", "--json", "--code", "--code --json"],
    "extract -o OUT": ["", "--no-manifest", "--unpack"],
    "size": ["", "--by kernel", "--json", "--format svg"],
    "support": ["", "--json", "--format markdown"],
    "check": ["", "--for all", "--for all --json", "--for all --format markdown"],
    "select --for GPU -k KERNEL": ["", "--json"],
    "diff INPUT": ["", "--json", "--format markdown", "--format svg"],
    "slim --for GPU -o OUT": [""],
}
# These need SPIR-V in a linked file.
SPIRV_JOBS = ["dump --wgsl", "run --all --load-only --device ref", "patch --index 0 --image FIRST_IMAGE -o OUT"]
# Each has the number of launches of the larger run.
WATCHERS = {
    "record -o OUT": 200_000,
    "record -o OUT --count 2000": 2000,
    "trace": 200_000,
    "trace --json": 200_000,
    "emulate": 200_000,
    "emulate --json": 200_000,
}
# Ten times the input may take this many times the processor time, which allows for caches and noise.
MAX_GROWTH = 15
MAX_SILENCE = 2.0


@dataclass
class Input:
    path: Path
    gpu: str
    # The input that has a tenth as much, if any.
    tenth: "Input | None" = None

    def first_kernel(self) -> str:
        rows = subprocess.check_output([IMGTOOL, "list", "--kernels", "--mangled", self.path], text=True)
        return rows.splitlines()[1].split()[-1]


@dataclass
class Timing:
    wall: float
    processor: float
    # The longest time in which nothing was written to the terminal.
    silence: float
    status: int


def timed(command: list[str], from_first_output: bool = False) -> Timing:
    terminal, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    start = last_output = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=theirs, env={**os.environ, "TERM": "xterm"})
    os.close(theirs)
    silence, is_open, is_counting = 0.0, True, not from_first_output
    while is_open:
        select.select([terminal], [], [])
        try:
            is_open = bool(os.read(terminal, 1 << 16))
        except OSError:
            is_open = False
        now = time.perf_counter()
        if is_counting:
            silence = max(silence, now - last_output)
        last_output, is_counting = now, True
    os.close(terminal)
    _, status, usage = os.wait4(child.pid, 0)
    return Timing(last_output - start, usage.ru_utime + usage.ru_stime, silence, os.waitstatus_to_exitcode(status))


def copies(library: Path, gpu: str, cache: Path) -> Input:
    """Ten copies of a library in a folder, beside a folder with one."""
    inputs: list[Input] = []
    for count in (1, 10):
        folder = cache / f"{count}-of-{library.name}"
        folder.mkdir(exist_ok=True)
        for number in range(len(list(folder.iterdir())), count):
            shutil.copy(library, folder / f"lib{chr(ord('a') + number)}.so")
        inputs.append(Input(folder, gpu, inputs[0] if inputs else None))
    return inputs[1]


def all_inputs(cache: Path) -> dict[str, Input]:
    ccl = CCL.unpack(cache, "libccl.so.1.0")
    (curand, curand_name), (cusparse, cusparse_name) = CUDA_LIBRARIES[:2]
    bitsandbytes = Wheel("bitsandbytes==0.51.0")
    return {
        "small": Input(ROOT / "fixtures/programs/vecadd", "A100"),
        "sycl-x10": Input(rewrapped(ccl, 10_000, cache), "pvc", Input(rewrapped(ccl, 1000, cache), "pvc")),
        "sycl-large": Input(VLLM[1].fetch(cache), "B580"),
        "cuda-x10": copies(curand.unpack(cache, curand_name), "H100", cache),
        "cuda-large": Input(cusparse.unpack(cache, cusparse_name), "H100"),
        "hip-x10": copies(bitsandbytes.unpack(cache, "libbitsandbytes_rocm64.so"), "gfx90a", cache),
        "hip-large": Input(Wheel("cupy-rocm-5-0==13.3.0").fetch(cache), "gfx908"),
    }


def time_job(job: str, source: Input, kernel: str) -> Timing:
    with tempfile.TemporaryDirectory() as scratch:
        values = {"OUT": f"{scratch}/out", "GPU": source.gpu, "KERNEL": kernel, "INPUT": str(source.path)}
        if "FIRST_IMAGE" in job:
            run([IMGTOOL, "extract", source.path, "--index", "0", "--no-manifest", "-o", scratch])
            values["FIRST_IMAGE"] = str(next(Path(scratch).glob("*.spv")))
        command, *options = (values.get(word, word) for word in job.split())
        return timed([str(IMGTOOL), command, str(source.path), *options])


def report(name: str, job: str, timing: Timing, of_tenth: Timing | None) -> bool:
    growth = timing.processor / of_tenth.processor if of_tenth else None
    faults = [
        f"EXITED {timing.status}" if timing.status not in (0, 1) else "",
        f"SILENT FOR {timing.silence:.1f} s" if timing.silence > MAX_SILENCE else "",
        "GROWS TOO FAST" if growth and growth > MAX_GROWTH else "",
    ]
    times = f"{growth:4.1f} x a tenth" if growth else ""
    print(f"{name:11} {job:42} {timing.wall:6.2f} s  {times} {' '.join(faults)}".rstrip(), flush=True)
    return not any(faults)


def time_input(name: str, source: Input) -> bool:
    all_right = True
    kernel = (source.tenth or source).first_kernel()
    jobs = [f"{command} {options}".strip() for command, formats in FORMATS.items() for options in formats]
    for job in jobs + (SPIRV_JOBS if name == "sycl-x10" else []):
        timing, of_tenth = time_job(job, source, kernel), None
        if source.tenth:
            # The first run has brought the larger input into the cache.
            timing, of_tenth = time_job(job, source, kernel), time_job(job, source.tenth, kernel)
        all_right &= report(name, job, timing, of_tenth)
    return all_right


def time_watchers(cache: Path) -> bool:
    program = small_launches(cache)
    os.environ.update(Workload(program.name, [], [DPCPP / "lib"]).environment())

    def watch(job: str, launches: int) -> Timing:
        with tempfile.TemporaryDirectory() as scratch:
            # The empty line marks the program's end.
            watched = ["sh", "-c", '"$0" "$1" && echo >&2', str(program), str(launches)]
            return timed([str(IMGTOOL), *job.replace("OUT", scratch).split(), "--", *watched], from_first_output=True)

    return all([report("watching", job, watch(job, count), watch(job, count // 10)) for job, count in WATCHERS.items()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=ROOT / "target/wheels", help="where wheels are kept")
    parser.add_argument("--only", help="the start of the names of the inputs, such as `cuda` or `watching`", default="")
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    inputs = all_inputs(arguments.cache)
    results = [time_input(name, source) for name, source in inputs.items() if name.startswith(arguments.only)]
    if "watching".startswith(arguments.only):
        results.append(time_watchers(arguments.cache))
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
