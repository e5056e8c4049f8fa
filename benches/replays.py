#!/usr/bin/env python3
"""Records real programs, replays every launch, and times what recording costs.

Needs pip, lavapipe, the toolchain of fixtures/toolchain.sh, and about 6 GB in the cache folder, where the
recordings stay. Exits 1 unless every launch is recorded, and replays equal to the bit on the CPU device.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Union

from speed import IMGTOOL, ROOT, TOOLCHAIN, Command, compare, run

WORKLOADS = ROOT / "benches/workloads"
DPCPP = TOOLCHAIN / "dpcpp"
DPNP = ["dpnp==0.20.0", "intel-opencl-rt==2026.2.1"]
LIBRARIES = ["onedpl-devel==2022.10.0", *(f"{name}==2025.3.1" for name in ["mkl", "mkl-include", "onemkl-sycl-include", "onemkl-sycl-rng"])]
MKL = ["libmkl_sycl_rng.so.5", "libmkl_intel_ilp64.so.2", "libmkl_sequential.so.2", "libmkl_core.so.2"]


@dataclass
class Workload:
    name: str
    command: Command
    # The first has the SYCL runtime and its CPU device.
    libraries: list[Path]
    # For the program, and not for a replay.
    settings: dict[str, str] = field(default_factory=dict)

    def environment(self) -> dict[str, str]:
        return {
            **os.environ,
            "LD_LIBRARY_PATH": os.pathsep.join(map(str, self.libraries)),
            "OCL_ICD_FILENAMES": str(self.libraries[0] / "libintelocl.so"),
            "ONEAPI_DEVICE_SELECTOR": "opencl:cpu",
        }

    def run(self, command: Command) -> subprocess.CompletedProcess[str]:
        return subprocess.run(command, env=self.environment(), capture_output=True, text=True)

    def run_program(self, *watcher: Union[str, Path]) -> subprocess.CompletedProcess[str]:
        return self.run(["env", *(f"{name}={value}" for name, value in self.settings.items()), *watcher, *self.command])


def installed(folder: Path, requirements: list[str], *options: str) -> Path:
    if not (folder / "installed").exists():
        run([sys.executable, "-m", "venv", folder])
        run([folder / "bin/pip", "install", "-q", *options, *requirements])
        (folder / "installed").touch()
    return folder


def compiled(name: str, cache: Path, *options: str) -> Workload:
    libraries = installed(cache / "libraries", LIBRARIES, "--no-deps")
    source, program = WORKLOADS / f"{name}.cpp", cache / name
    if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
        folders = [f"-I{libraries}/include", f"-L{libraries}/lib"]
        run([DPCPP / "bin/icpx", "-fsycl", "-fsycl-device-code-split=per_kernel", "-w", *folders, source, *options, "-o", program])
    return Workload(name, [program], [DPCPP / "lib", libraries / "lib"])


def as_on_a_gpu(workload: Workload, cache: Path) -> Workload:
    layer = cache / "as_gpu.so"
    run(["cc", "-shared", "-fPIC", f"-I{DPCPP}/include", WORKLOADS / "as_gpu.c", "-o", layer])
    # The runtime's own list of allowed devices wants a GPU driver's version number.
    allowed = {"SYCL_DEVICE_ALLOWLIST": "BackendName:opencl", "ONEAPI_DEVICE_SELECTOR": "opencl:gpu"}
    workload.settings = {"OPENCL_LAYERS": str(layer), **allowed}
    return workload


def fixture(path: str, cache: Path) -> Workload:
    program = Path(shutil.copy(ROOT / "fixtures" / path, cache))
    program.chmod(0o755)
    return Workload(program.name, [program], [DPCPP / "lib"])


def workloads(cache: Path) -> list[Workload]:
    dpnp = installed(cache / "dpnp", DPNP)
    return [
        *(fixture(path, cache) for path in ["programs/launch", "programs/launch-aot", "recordable/patterns"]),
        compiled("algorithms", cache),
        as_on_a_gpu(compiled("mkl", cache, "-DMKL_ILP64", *(f"-l:{library}" for library in MKL)), cache),
        Workload("arrays", [dpnp / "bin/python", WORKLOADS / "arrays.py"], [dpnp / "lib"]),
    ]


def record(imgtool: Path, workload: Workload, folder: Path) -> bool:
    """Whether every launch is recorded whole, and the program prints what it prints alone."""
    alone = workload.run_program()
    watched = workload.run_program(imgtool, "record", "--json", "--force", "--count", "1000", "-o", folder, "--")
    report = json.loads(watched.stdout)
    is_unchanged = alone.returncode == watched.returncode == 0 and watched.stderr.startswith(alone.stdout)
    whole = [each for each in report["recorded"] if each["outcome"] == "finished" and not each["gaps"]]
    missed = sum(each["launches"] for each in report["missed"]) + len(report["recorded"]) - len(whole)
    kernels = len({each["kernel"] for each in whole})
    print(f"{workload.name}: {len(whole)} launches of {kernels} kernels, {missed} missed, the same output: {is_unchanged}")
    return is_unchanged and bool(whole) and not missed


def replay(imgtool: Path, workload: Workload, folder: Path, device: str, *options: str) -> bool:
    report = json.loads(workload.run([imgtool, "run", "--json", folder, "--device", device, *options]).stdout)
    runs: list[Any] = report["runs"]
    print(f"  {device}: {dict(Counter(each['status'] for each in runs))}")
    causes = Counter(each["message"].splitlines()[0][:200] for each in runs if each["status"] != "ok")
    for cause, count in causes.most_common():
        print(f"    {count}: {cause}")
    return bool(runs) and all(each["status"] == "ok" for each in runs)


def time_recording(imgtool: Path, cache: Path) -> None:
    solver, folder = fixture("recordable/solver", cache), cache / "timed"
    os.environ.update(solver.environment())

    def reset() -> None:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()

    def recording(*options: str) -> Command:
        return [imgtool, "record", "-o", folder, *options, "--"]

    many: Command = [*solver.command, "100000", "64"]
    compare("100,000 launches that are not kept / alone", 1.15, [*recording("--skip", "99999"), *many], many, 7, reset)

    launches: Command = [*compiled("small_launches", cache).command, "200000"]
    compare("trace of 200,000 launches / alone", 1.5, [imgtool, "trace", "--", *launches], launches, 7)

    def added_time(command: Command, *options: str) -> float:
        """How much longer a program takes under `record`. The last recording stays."""
        times: tuple[list[float], list[float]] = ([], [])
        for _ in range(5):
            reset()
            times[0].append(run(command))
            times[1].append(run([*recording(*options), *command], (0, 2)))
        return statistics.median(times[1]) - statistics.median(times[0])

    # `Start` fills one buffer, which is so written twice: as it was before the launch, and after.
    gigabyte: Command = [*solver.command, "1", str(250_000_000)]
    added, writes = added_time(gigabyte, "-k", "Start"), []
    for _ in range(5):
        reset()
        writes.append(run(["dd", "if=/dev/zero", f"of={folder}/zeros", "bs=1000000", "count=2000", "status=none"]))
    writing = statistics.median(writes)
    print(f"recording a 1 GB buffer / dd of 2 GB: {added:.2f} s / {writing:.2f} s = {added / writing:.2f} (at most 2)")
    print(f"refusing two such buffers adds {added_time(gigabyte, '-k', 'Relax', '--max-size', '1.5GB'):.2f} s")

    linked = fixture("recordable/linked", cache).command
    print(f"refusing 101,000 allocations adds {added_time([*linked, '101000', '16']):.2f} s")
    for count in (9_900, 99_000):
        added = added_time([*linked, str(count), "16"])
        used = sum(file.stat().st_blocks * 512 for file in folder.rglob("*")) / 1e6
        replayed = run([imgtool, "run", folder])
        print(f"recording {count:,} linked allocations adds {added:.2f} s, and takes {used:.0f} MB; run takes {replayed:.2f} s")
    shutil.rmtree(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=ROOT / "target/replays", help="where programs and recordings are kept")
    parser.add_argument("--imgtool", type=Path, default=IMGTOOL)
    parser.add_argument("--only", help="`speed`, or the name of one workload")
    arguments = parser.parse_args()
    cache, imgtool = arguments.cache.resolve(), arguments.imgtool.resolve()
    cache.mkdir(parents=True, exist_ok=True)
    all_right = True
    for workload in workloads(cache) if arguments.only != "speed" else []:
        if arguments.only in (None, workload.name):
            folder = cache / "recordings" / workload.name
            all_right &= record(imgtool, workload, folder)
            all_right &= replay(imgtool, workload, folder, "opencl:cpu", "--rtol", "0", "--atol", "0")
            replay(imgtool, workload, folder, "wgpu:cpu")
    if arguments.only in (None, "speed"):
        time_recording(imgtool, cache)
    sys.exit(not all_right)


if __name__ == "__main__":
    main()
