#!/usr/bin/env python3
"""Runs `check` on public wheels, and holds its errors to those in true_errors.json.

Each wheel is checked without `--for`, and for the GPUs that it supports. Needs pip and about 3 GB in the cache
folder. Exits 1 if an error is not in the list, or one in the list is no longer raised.
"""

import argparse
import fnmatch
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from speed import CCL, DPNP, IMGTOOL, ITEX, LLAMA, RNG, ROOT, VLLM, Wheel

# For a wheel of SPIR-V that says no more than "Intel GPUs": one of each current generation.
INTEL = "acm_g10,pvc,mtl_h,bmg_g21,lnl_m"

# The GPUs are those that a wheel's description names, or else those that it has machine code for.
WHEELS: list[tuple[Wheel, Optional[str]]] = [
    (DPNP, INTEL),
    (Wheel("dpnp==0.20.0", "win_amd64"), INTEL),
    (Wheel("dpnp==0.19.1"), INTEL),
    (Wheel("dpctl==0.21.1"), INTEL),
    (Wheel("dpctl==0.16.0", python="3.10"), INTEL),
    (Wheel("onemkl-sycl-blas==2026.2.0"), INTEL),
    (RNG, INTEL),
    (LLAMA, INTEL),
    (CCL, INTEL),
    (ITEX, "acm_g10,acm_g11,pvc"),
    *((wheel, "pvc,Battlemage") for wheel in VLLM),
    (Wheel("bigdl-core-cpp==2.6.0"), INTEL),
    (Wheel("auto-round-lib==0.17.0"), "Battlemage"),
    (Wheel("bpy==5.0.1"), "acm_g10,mtl_h,bmg_g21,lnl_m"),
    (Wheel("daal==2021.4.0"), None),
]


@dataclass(frozen=True)
class Error:
    """A finding of `check` that is an error."""

    id: str
    member: str
    message: str
    kernels: int


@dataclass(frozen=True)
class TrueError:
    """Errors of one wheel that have one cause, and are true."""

    wheel: str
    id: str
    # A glob for their messages.
    message: str
    # How many kernels they name in all, so that one more is noticed.
    kernels: int
    why: str

    def covers(self, error: Error) -> bool:
        return error.id == self.id and fnmatch.fnmatchcase(error.message, self.message)


def errors(imgtool: Path, wheel: Path, gpus: Optional[str]) -> set[Error]:
    flags = ["--for", gpus] if gpus else []
    done = subprocess.run([str(imgtool), "check", "--json", str(wheel), *flags], stdout=subprocess.PIPE)
    if done.returncode not in (0, 1):
        sys.exit(f"check of {wheel.name} exited {done.returncode}")
    return {
        Error(finding["id"], finding["path"].partition("!")[2], finding["message"], finding["count"])
        for finding in json.loads(done.stdout)["findings"]
        if finding["severity"] == "error"
    }


def disagreements(raised: set[Error], listed: list[TrueError]) -> list[str]:
    lines = [f"not listed: {error}" for error in raised if not any(true.covers(error) for true in listed)]
    for true in listed:
        kernels = sum(error.kernels for error in raised if true.covers(error))
        if kernels != true.kernels:
            lines.append(f"{true.id} {true.message!r}: {kernels} kernels, and {true.kernels} are listed")
    return sorted(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=ROOT / "target/wheels", help="where wheels are kept")
    parser.add_argument("--imgtool", type=Path, help="a binary to use, in place of a new release build")
    parser.add_argument("--only", default="", metavar="TEXT", help="the wheels with this in their names")
    arguments = parser.parse_args()
    if not arguments.imgtool:
        subprocess.run(["cargo", "build", "--quiet", "--release"], cwd=ROOT, check=True)
    imgtool = arguments.imgtool or IMGTOOL
    arguments.cache.mkdir(parents=True, exist_ok=True)
    listed = [TrueError(**entry) for entry in json.loads((ROOT / "benches/true_errors.json").read_text())["errors"]]

    all_right = True
    for wheel, gpus in WHEELS:
        name = " ".join(filter(None, [wheel.requirement, wheel.platform]))
        if arguments.only not in name:
            continue
        path = wheel.fetch(arguments.cache)
        raised = errors(imgtool, path, None) | (errors(imgtool, path, gpus) if gpus else set())
        wrong = disagreements(raised, [true for true in listed if true.wheel == name])
        all_right &= not wrong
        print(f"{'WRONG' if wrong else 'ok   '} {name}: {len(raised)} errors", *wrong, sep="\n  ", flush=True)
    sys.exit(not all_right)


if __name__ == "__main__":
    main()
