#!/usr/bin/env python3
"""Runs the launches of real programs on every device, and counts each launch under one heading for each.

It records dpnp, oneDPL and oneMKL on the CPU device, and so needs what replays.py needs. With `--recordings` it needs
only imgtool, c++filt and the devices. `--invented` reaches other kernels of three libraries, with the arguments that
imgtool makes up. Results are compared by imgtool, at its default tolerance. Exits 1 on a finding or a
disagreement that differential.json does not explain.
"""

import argparse
import json
import os
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Optional

import replays
from speed import DPNP, IMGTOOL, LLAMA, RNG, ROOT, Command, Wheel

EXPLANATIONS = json.loads((ROOT / "benches/differential.json").read_text())["explanations"]
LIBRARIES: list[tuple[Wheel, str]] = [(DPNP, ""), (RNG, "libmkl_sycl_rng.so.6"), (LLAMA, "libggml-sycl*")]
CPU = "opencl:cpu"
TIMEOUTS = ["--timeout", "120", "--build-timeout", "120"]
# The same on every device, since a kernel may count on sizes that its host code would have chosen.
INVENTED_RANGE = ["--global", "32", "--local", "32", "--sub-group-size", "16"]
# The CPU device rejects the build options of libggml-sycl.
INVENTED_SETTINGS = {"CL_CONFIG_CPU_VECTORIZER_MODE": "16", "SYCL_PROGRAM_COMPILE_OPTIONS": ""}


@dataclass
class Launch:
    source: str
    name: str
    kernel: str
    # By the selector of the device.
    runs: dict[str, Any]

    def heading(self, device: str) -> str:
        run = self.runs[device]
        if device == "ref" and run["findings"]:
            is_equal = not any("is not as" in warning for warning in run["warnings"])
            return f"{'equal' if is_equal else 'differs'}, with a finding"
        if run["status"] == "mismatch":
            return "differs, with a finding on ref" if self.runs["ref"]["findings"] else "differs"
        if run["status"] == "inconclusive" and "passes, but so would" in run["message"]:
            return "equal, by too loose a tolerance"
        return "equal" if run["status"] == "ok" else str(run["status"])

    def troubles(self, device: str) -> list[str]:
        """What needs an explanation. A refusal names its own cause."""
        run = self.runs[device]
        if run.get("findings"):
            return [finding["message"] for finding in run["findings"]]
        is_plain = self.heading(device) in ("equal", "equal, by too loose a tolerance", "unsupported", "differs, with a finding on ref")
        return [] if is_plain else [run["message"]]

    def explanation(self, device: str, problem: str) -> Optional[str]:
        for known in EXPLANATIONS:
            is_about_it = any(fnmatchcase(self.kernel, pattern) for pattern in known["kernels"])
            if is_about_it and fnmatchcase(device, known["device"]) and fnmatchcase(problem, known["message"]):
                return str(known["why"])
        return None


def runs_of(command: Command, environment: dict[str, str]) -> list[Any]:
    output = subprocess.run([*command, "--json"], env=environment, stdout=subprocess.PIPE).stdout
    return list(json.loads(output)["runs"])


def replay(imgtool: Path, folder: Path, devices: list[str], environment: dict[str, str]) -> list[Launch]:
    launches: dict[str, Launch] = {}
    for device in devices:
        for run in runs_of([imgtool, "run", folder, "--device", device, *TIMEOUTS], environment):
            name = Path(run["recording"]).name
            launches.setdefault(name, Launch(folder.name, name, run["kernel"], {})).runs[device] = run
    return list(launches.values())


def workloads(cache: Path) -> list[replays.Workload]:
    shared = {workload.name: workload for workload in replays.workloads(cache)}
    python, dpnp = shared["arrays"].command[0], shared["arrays"].libraries
    mkl = ["-DMKL_ILP64", *(f"-l:{library}" for library in replays.MKL)]
    return [
        shared["arrays"],
        replays.Workload("functions", [python, replays.WORKLOADS / "functions.py"], dpnp),
        shared["algorithms"],
        replays.compiled("more_algorithms", cache),
        replays.as_on_a_gpu(replays.compiled("distributions", cache, *mkl), cache),
    ]


def record_and_replay(imgtool: Path, workload: replays.Workload, folder: Path, devices: list[str]) -> list[Launch]:
    if not folder.exists():
        workload.run_program(imgtool, "record", "--count", "1", "-o", folder, "--").check_returncode()
    return replay(imgtool, folder, devices, workload.environment())


def features(imgtool: Path, cache: Path) -> list[Launch]:
    """On ref alone, since lavapipe is too slow to compile unoptimised kernels."""
    launches = []
    for level in ["-O0", "-O2"]:
        (cache / "features").unlink(missing_ok=True)
        workload = replays.compiled("features", cache, "-g", level)
        launches += record_and_replay(imgtool, workload, cache / f"features{level}", ["ref"])
    return launches


def families(launches: list[Launch]) -> int:
    """A family is what the name of a kernel has before its first template argument."""
    names = "\n".join(launch.kernel for launch in launches)
    demangled = subprocess.run(["c++filt", "--no-recurse-limit"], input=names, capture_output=True, text=True, check=True)
    return len({name.split("<")[0] for name in demangled.stdout.splitlines()})


def report(launches: list[Launch], devices: list[str]) -> bool:
    print(f"{len(launches)} launches of {families(launches)} families: {dict(Counter(each.source for each in launches))}")
    all_explained = True
    for device in devices:
        equal = [launch for launch in launches if launch.heading(device) == "equal"]
        print(f"{device}: {dict(Counter(launch.heading(device) for launch in launches))}; {families(equal)} families equal")
        causes: Counter[str] = Counter()
        for launch in launches:
            if launch.heading(device) == "unsupported":
                causes[launch.runs[device]["message"].splitlines()[0]] += 1
            explanations = {problem: launch.explanation(device, problem) for problem in launch.troubles(device)}
            causes.update({why for why in explanations.values() if why})
            for problem in (problem for problem, why in explanations.items() if not why):
                print(f"  UNEXPLAINED {launch.source}/{launch.name[:200]}: {problem.splitlines()[0][:240]}")
                all_explained = False
        for cause, count in causes.most_common():
            print(f"  {count:4} {cause[:200]}")
    return all_explained


def loaded(imgtool: Path, library: Path) -> list[Any]:
    return runs_of([imgtool, "run", library, "--all", "--load-only", "--device", "ref"], dict(os.environ))


def count_supported(imgtool: Path, cache: Path) -> None:
    for wheel, member in LIBRARIES:
        runs = loaded(imgtool, wheel.unpack(cache, member))
        refusals = Counter(run["message"].splitlines()[0] for run in runs if run["status"] != "ok")
        print(f"{wheel.requirement}: ref takes {len(runs) - refusals.total()} of {len(runs)} kernels")
        for cause, count in refusals.most_common(10):
            print(f"  {count:4} {cause[:200]}")


def why_not_compared(on_ref: Any) -> Optional[str]:
    if on_ref["findings"]:
        return "undefined with these arguments"
    if on_ref["status"] != "ok":
        return f"{on_ref['status']} on ref"
    return None if any(buffer["written"] for buffer in on_ref["buffers"]) else "writes nothing"


def invent(imgtool: Path, wheel: Wheel, library: Path, step: int, devices: list[str], cache: Path) -> list[Launch]:
    """Of every `step`th kernel, those launches that ref finds defined and the CPU device finishes."""
    dpnp = replays.installed(cache / "dpnp", replays.DPNP)
    environment = {**replays.Workload("", [], [dpnp / "lib"]).environment(), **INVENTED_SETTINGS}

    def launch(kernels: list[str], *options: str) -> list[Any]:
        picked = [f"--kernel={kernel}" for kernel in kernels]
        runs = runs_of([imgtool, "run", library, "--all", *INVENTED_RANGE, *picked, *options], environment)
        # A kernel brings its range wrapper along.
        return [run for run in runs if run["kernel"] in kernels]

    sample = sorted(run["kernel"] for run in loaded(imgtool, library))[::step]
    reasons = {run["kernel"]: why_not_compared(run) for run in launch(sample, "--device=ref", "--timeout=2")}
    launches = {kernel: Launch(wheel.requirement, kernel, kernel, {}) for kernel, why in reasons.items() if not why}
    selectors = {device.split(":")[0]: device for device in [CPU, *devices]}
    options = [f"--device={device}" for device in selectors.values()]
    for run in launch(list(launches), *options, "--build-timeout=60") if launches else []:
        launches[run["kernel"]].runs[selectors[run["device"].split(":")[0]]] = run
    for kernel, each in launches.items():
        if each.runs[CPU]["status"] != "ok":
            reasons[kernel] = f"{each.runs[CPU]['status']} on the CPU device"
    print(f"{wheel.requirement}: {len(sample)} kernels: {dict(Counter(why or 'compared' for why in reasons.values()))}")
    return [each for kernel, each in launches.items() if not reasons[kernel]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=ROOT / "target/replays", help="where programs and recordings are kept")
    parser.add_argument("--imgtool", type=Path, default=IMGTOOL)
    parser.add_argument("--device", action="append", help="beside ref [default: opencl:cpu and wgpu:cpu]")
    parser.add_argument("--recordings", type=Path, help="a copy of CACHE/differential, to replay on another machine")
    parser.add_argument("--invented", type=int, metavar="STEP", help="take every STEPth kernel of three libraries instead")
    parser.add_argument("--features", action="store_true", help="take uses of SYCL's own library instead, on ref alone")
    parser.add_argument("--supported", action="store_true", help="only count the kernels of three libraries that ref takes")
    arguments = parser.parse_args()
    cache, imgtool = arguments.cache.resolve(), arguments.imgtool.resolve()
    devices = list(dict.fromkeys(["ref", *(arguments.device or [CPU, "wgpu:cpu"])]))
    if not arguments.recordings:
        cache.mkdir(parents=True, exist_ok=True)
    if arguments.supported:
        return count_supported(imgtool, cache)
    launches: list[Launch] = []
    if arguments.features:
        launches, devices = features(imgtool, cache), ["ref"]
    elif arguments.recordings:
        for folder in sorted(arguments.recordings.iterdir()):
            launches += replay(imgtool, folder, devices, dict(os.environ))
    elif arguments.invented:
        for wheel, member in LIBRARIES:
            launches += invent(imgtool, wheel, wheel.unpack(cache, member), arguments.invented, devices, cache)
    else:
        for workload in workloads(cache):
            launches += record_and_replay(imgtool, workload, cache / "differential" / workload.name, devices)
    sys.exit(not report(launches, devices))


if __name__ == "__main__":
    main()
