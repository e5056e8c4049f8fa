#!/usr/bin/env python3
"""Measures `emulate` on many small launches, on llama.cpp and on dpnp's own tests.

Needs pip, micromamba, GNU time and the toolchain of fixtures/toolchain.sh. Exits 1 if a result is wrong.
"""

import argparse
import json
import statistics
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any, Union

from replays import DPCPP, DPNP, WORKLOADS, Workload, installed
from speed import IMGTOOL, ROOT, Command, run

LLAMA = ["cyllama-sycl==0.7.0", "onemkl-sycl-blas==2025.3.*", "onednn==2025.3.*", "gguf", "safetensors", "huggingface_hub", "ml_dtypes"]
TOKENS = 8
DPNP_FILES = ["arraycreation", "arraymanipulation", "bitwise", "histogram", "indexing", "logic", "search", "sum"]


def emulated(gpu: str) -> list[Union[str, Path]]:
    return [IMGTOOL, "emulate", "--json", "--for", gpu, "--"]


def seconds_and_memory(workload: Workload, command: Command) -> tuple[float, int]:
    start = time.perf_counter()
    result = workload.run(["/usr/bin/time", "-f", "%M", *command])
    result.check_returncode()
    return time.perf_counter() - start, int(result.stderr.split()[-1]) // 1000


def small_launches(cache: Path) -> Path:
    program = cache / "small_launches"
    run([DPCPP / "bin/icpx", "-fsycl", "-O2", WORKLOADS / "small_launches.cpp", "-o", program])
    return program


def launches(cache: Path) -> None:
    program = small_launches(cache)
    workload = Workload("small launches", [], [DPCPP / "lib"])
    for count in ["10000", "100000", "1000000"]:
        rounds = [[seconds_and_memory(workload, [*prefix, program, count]) for prefix in (emulated("B580"), [])] for _ in range(3)]
        ours, theirs = (statistics.median(pair[side][0] for pair in rounds) for side in (0, 1))
        print(f"{count} launches: {ours:.2f} s / {theirs:.2f} s on the CPU device = {ours / theirs:.2f}, in {rounds[0][0][1]} MB")


def llama(cache: Path) -> None:
    python, environment = cache / "python3.12", cache / "llama"
    if not (environment / "installed").exists():
        run(["micromamba", "create", "-qy", "-p", python, "-c", "conda-forge", "python=3.12"])
        run([python / "bin/python", "-m", "venv", environment])
        run([environment / "bin/pip", "install", "-q", *LLAMA])
        (environment / "installed").touch()
    workload = Workload("llama.cpp", [], [environment / "lib"])

    def generate(gpu_layers: int) -> tuple[Any, Any]:
        # ggml's SYCL backend wants a GPU, even if it gets no layer.
        script: Command = [environment / "bin/python", WORKLOADS / "generate.py", cache / "smollm2.gguf", str(gpu_layers), str(TOKENS)]
        result = workload.run([*emulated("B580"), *script])
        result.check_returncode()
        return json.loads(result.stderr.splitlines()[-1]), json.loads(result.stdout)

    (expected, _), (generated, report) = generate(0), generate(99)
    print(f"llama.cpp: {generated['text']!r}, {statistics.median(generated['seconds']):.1f} s a token, {report['launches']} launches")
    if generated["text"] != expected["text"] or report["launches"] == 0:
        sys.exit(f"its CPU backend gives {expected['text']!r}")


def dpnp(cache: Path) -> None:
    environment = installed(cache / "dpnp-tests", [*DPNP, "pytest"])
    (tests,) = environment.glob("lib/*/site-packages/dpnp/tests")
    for name in DPNP_FILES:
        pytest: Command = [environment / "bin/python", "-m", "pytest", "-q", "-p", "no:cacheprovider", tests / f"test_{name}.py"]
        result = Workload("dpnp", [], [environment / "lib"]).run([*emulated("pvc"), *pytest])
        report = json.loads(result.stdout)
        totals = [line for line in result.stderr.splitlines() if " passed" in line]
        kinds = Counter(finding["kind"] for finding in report["findings"])
        print(f"dpnp's test_{name}: {totals[-1]}; {report['launches']} launches; findings: {dict(kinds)}", flush=True)


def main() -> None:
    jobs = {job.__name__: job for job in (launches, llama, dpnp)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=ROOT / "target/wheels", help="where environments are kept")
    parser.add_argument("--only", choices=jobs)
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    for name, job in jobs.items():
        if arguments.only in (None, name):
            job(arguments.cache.resolve())


if __name__ == "__main__":
    main()
