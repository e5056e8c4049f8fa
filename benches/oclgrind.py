#!/usr/bin/env python3
"""Holds the reference device beside Oclgrind: what each finds in the same kernels, and how long each takes.

Needs Debian's oclgrind, and the toolchain of fixtures/toolchain.sh. Exits 1 if imgtool misses a bug or blames a
correction, or if the two do not compute the same.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from speed import IMGTOOL, ROOT, TOOLCHAIN, Command, compare, peak_megabytes, run

SOURCES = ROOT / "benches/oclgrind"
OCLGRIND = ["oclgrind-kernel", "--data-races", "--uninitialized"]
BUG_ARGUMENTS = "--global 32 --local 16 -a i32:32=iota -a i32:32 -a acc:local:i32:16".split()
BUG_LAUNCH = "32 1 1\n16 1 1\n<size=128 int range=0:1:31>\n<size=128 int fill=0>\n<size=64>\n"
# How each of Oclgrind's reports starts.
REPORTS = {
    "Invalid (read|write)": "out-of-bounds",
    "Index .* exceeds": "out-of-bounds",
    "Invalid memory .* not aligned": "misaligned",
    ".* data race": "race",
    "Uninitialized|Controlflow depends": "uninitialised",
    "Work-group divergence": "divergent-barrier",
    "Encountered unreachable": "unreachable",
    "Undefined external function": "cannot run it",
}
TIMEOUT = 10


@dataclass
class Timed:
    kernel: str
    # The range and the work-group; both are square if they have two dimensions.
    sizes: list[int]
    group: list[int]
    length: int


TIMED = [
    Timed("VectorSum", [1 << 20], [256], 1 << 20),
    Timed("MatrixProduct", [128, 128], [16, 16], 128 * 128),
    Timed("Reduction", [1 << 18], [256], 1 << 18),
]


def our_findings(imgtool: Path, level: str) -> dict[str, list[str]]:
    """The kinds of finding, by mangled name."""
    library = ROOT / f"fixtures/reference/libbugs-{level}.so"
    command: Command = [imgtool, "run", library, "--all", "--device", "ref", "--json", *BUG_ARGUMENTS]
    runs: list[Any] = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)["runs"]
    return {each["kernel"]: sorted({finding["kind"] for finding in each["findings"]}) for each in runs}


def their_findings(kernel: str, level: str, is_wrong: bool, scratch: Path) -> list[str]:
    if f"KERNEL({kernel})" not in (SOURCES / "bugs.cl").read_text():
        return ["no such kernel"]
    launch = scratch / "bug.sim"
    launch.write_text(f"{SOURCES / 'bugs.cl'}\n{kernel}\n{BUG_LAUNCH}")
    # Only these need the atomics of OpenCL 2.0.
    version = "2.0" if kernel in ("ScopeTooNarrow", "PublishesRelaxed") else "1.2"
    options = f"-DWRONG={int(is_wrong)} -cl-std=CL{version} {'-cl-opt-disable' if level == 'O0' else ''}"
    try:
        command: Command = [*OCLGRIND, "--build-options", options, launch]
        result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)
    except subprocess.TimeoutExpired:
        return ["hangs"]
    kinds = {kind for start, kind in REPORTS.items() if re.search(f"^({start})", result.stderr, re.MULTILINE)}
    return sorted(kinds) or (["crashes"] if result.returncode else [])


def compare_findings(imgtool: Path, scratch: Path) -> bool:
    planted = re.findall(r"\S // (\w+) ([a-z-]+) \S+ \d+$", (ROOT / "fixtures/src/bugs.cpp").read_text(), re.MULTILINE)
    all_right = True
    for level in ["O0", "O2"]:
        print(f"At -{level}, on the bug / on its correction:")
        found = our_findings(imgtool, level)
        for kernel, kind in planted:
            ours = [found[f"_ZTS{len(kernel)}{kernel}ILb{is_wrong}EE"] for is_wrong in (1, 0)]
            theirs = [their_findings(kernel, level, is_wrong, scratch) for is_wrong in (True, False)]
            all_right &= ours == [[kind], []]
            mine, peer = (" / ".join(", ".join(kinds) or "-" for kinds in pair) for pair in (ours, theirs))
            print(f"  {kernel:20} imgtool: {mine:24} Oclgrind: {peer}")
    return all_right


def output(command: Command) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    if result.stderr:
        sys.exit(f"{command} complains: {result.stderr}")
    return result.stdout


def compare_speed(imgtool: Path, library: Path, job: Timed, rounds: int, scratch: Path) -> bool:
    """Times both as whole processes, in turns. Every input is 1 or 2, so the results are exact."""
    sizes = [",".join(map(str, each)) for each in (job.sizes, job.group)]
    buffers = [f"-af32:{job.length}={value}" for value in (0, 1, 2)]
    ours: Command = [imgtool, "run", library, "-k", job.kernel, "-d", "ref", "-g", sizes[0], "-l", sizes[1], *buffers]

    def launch(name: str, flag: str) -> Command:
        ranges = "".join(" ".join(map(str, [*each, 1, 1][:3])) + "\n" for each in (job.sizes, job.group))
        arguments = "".join(f"<size={4 * job.length} float fill={value}{flag * (value == 0)}>\n" for value in (0, 1, 2))
        (scratch / name).write_text(f"{SOURCES / 'speed.cl'}\n{job.kernel}\n{ranges}{arguments}")
        return [*OCLGRIND, scratch / name]

    our_values = json.loads(output([*ours, "--json"]))["runs"][0]["buffers"][0]["values"]
    their_values = [float(value) for value in re.findall(r"\] = (\S+)", output(launch("shown.sim", " dump")))]
    is_equal = bool(our_values == their_values[: len(our_values)])
    compare(f"{job.kernel}, {'equal' if is_equal else 'UNEQUAL'}", 0.1, ours, launch("timed.sim", ""), rounds)
    return is_equal


def measure_memory(imgtool: Path, library: Path) -> None:
    for length in [1 << 20, 1 << 22, 1 << 24]:
        launch = ["-k", "VectorSum", "-d", "ref", "-g", str(length), "-l", "256", *[f"-af32:{length}"] * 3]
        peak = peak_megabytes([imgtool, "run", library, *launch])
        print(f"VectorSum of {length:,} work items: {peak:.0f} MB at most, for buffers of {12 * length / 1e6:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--imgtool", type=Path, default=IMGTOOL)
    parser.add_argument("--only", choices=["findings", "speed"])
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    imgtool = arguments.imgtool.resolve()
    all_right = True
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if arguments.only != "speed":
            all_right &= compare_findings(imgtool, scratch)
        if arguments.only != "findings":
            library = scratch / "speed.so"
            run([TOOLCHAIN / "dpcpp/bin/icpx", "-fsycl", "-shared", "-fPIC", "-w", SOURCES / "speed.cpp", "-o", library])
            for job in TIMED:
                all_right &= compare_speed(imgtool, library, job, arguments.rounds, scratch)
            measure_memory(imgtool, library)
    sys.exit(not all_right)


if __name__ == "__main__":
    main()
