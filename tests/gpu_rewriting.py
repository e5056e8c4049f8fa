#!/usr/bin/env python3
"""Runs what `slim` and `patch` write on this machine's first NVIDIA GPU. It needs nvcc.

With a PYTHON that has PyTorch, it also slims all of that interpreter's packages, and compares the results of
torch_steps.py before and after.

Usage: tests/gpu_rewriting.py [PYTHON]
"""

import concurrent.futures
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from gpu_verdicts import IMGTOOL, ROOT, SOURCES, cubins, describe_gpu, ptx, run_program


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout.strip()


def slim(path, flags):
    slimmed = path.with_name(f"{path.name}-slim")
    report = json.loads(output(IMGTOOL, "slim", path, *flags, "--json", "--force", "-o", slimmed))
    assert slimmed.read_bytes() != path.read_bytes(), f"{flags} changed nothing: {report}"
    output("strip", slimmed)
    return slimmed


def slimmed_answer(folder, build, flags):
    output("nvcc", "-w", *build, SOURCES / "answer.cu", "-o", folder / "answer")
    program = slim(folder / "answer", flags)
    # Eager loading shows whether the program starts at all.
    return "/".join(sorted({run_program(program, CUDA_MODULE_LOADING=mode) for mode in ["LAZY", "EAGER"]}))


def shared_counters(folder, build):
    objects = [folder / "first.o", folder / "second.o"]
    for path, flags in zip(objects, [["-DNAME=first", "-DWITH_MAIN"], ["-DNAME=second"]]):
        output("nvcc", *build, *flags, "-c", SOURCES / "counters.cu", "-o", path)
    output("nvcc", *build, *objects, "-o", folder / "counters")
    return run_program(slim(folder / "counters", []))


def patched_answer(folder, build, kind, sm):
    output("nvcc", "-w", *build, SOURCES / "answer.cu", "-o", folder / "answer")
    # With debug information, the edit is far larger than the image.
    (folder / "edit.cu").write_text((SOURCES / "answer.cu").read_text().replace("= 42", "= 43"))
    output("nvcc", f"-{kind}", f"-arch=sm_{sm}", "-G", folder / "edit.cu", "-o", folder / "edit")
    output(IMGTOOL, "patch", folder / "answer", "-k", "answer", "--image", folder / "edit", "-o", folder / "patched")
    output("strip", folder / "patched")
    return run_program(folder / "patched")


def program_cases(machine, sm):
    """What each case prints, its function, and the arguments of that."""
    plain = ["--compress-mode=none"]
    everything, for_this = cubins("75", sm, "120") + ptx("75"), ["--for", machine]
    for linking in [[], ["-rdc=true"], ["-Xcompiler=-no-pie"]]:
        for flags in [for_this, [*for_this, "--drop-ir"], ["--compress"], [*for_this, "--compress"]]:
            yield "42", slimmed_answer, everything + plain + linking, flags
        yield "42", slimmed_answer, cubins("75") + ptx("75") + linking, [*for_this, "--drop-ir"]
        # With -rdc, the driver links the stubs of the pre-link images, and then misses the kernel.
        no_code = "cudaErrorSymbolNotFound" if "-rdc=true" in linking else "cudaErrorNoKernelImageForDevice"
        yield no_code, slimmed_answer, cubins(sm, "120") + linking, ["--for", "sm_120"]
        yield no_code, slimmed_answer, cubins(sm) + ptx(sm) + linking, ["--drop-arch", f"sm_{sm}"]
    yield "42", slimmed_answer, cubins(sm) + ["-rdc=true"], []
    yield "42", slimmed_answer, cubins("75") + ptx("75") + ["-rdc=true"], []
    yield "1 2 1", shared_counters, cubins(sm)
    for kind in ["ptx", "cubin", "fatbin"]:
        for compression in [plain, ["--compress-mode=speed", "-Xfatbin=-compress-all"], ["--compress-mode=size"]]:
            yield "43", patched_answer, cubins(sm) + ptx(sm) + compression, kind, sm


def check_program(expected, function, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        try:
            printed = function(Path(folder), *arguments)
        except (AssertionError, subprocess.CalledProcessError) as error:
            printed = str(error)
    print(f"{'ok' if printed == expected else 'FAILED'} {function.__name__} {arguments}: {printed}", flush=True)
    return printed == expected


def torch_results(python, packages):
    # -S leaves out the interpreter's own packages.
    environment = {**os.environ, "PYTHONPATH": str(packages), "LD_LIBRARY_PATH": ""}
    return json.loads(output(python, "-S", ROOT / "tests/torch_steps.py", env=environment).splitlines()[-1])


def check_torch(python, folder, machine):
    packages = Path(output(python, "-c", "import sysconfig; print(sysconfig.get_path('platlib'))"))
    before = torch_results(python, packages)
    slimmed = folder / "packages"
    for flags in [["--for", machine], ["--for", machine, "--drop-ir", "--compress"], []]:
        report = json.loads(output(IMGTOOL, "slim", packages, *flags, "--json", "-o", slimmed))
        after = torch_results(python, slimmed)
        uses_originals = any(path.startswith(str(packages)) for path in after["libraries"])
        is_right = after["hashes"] == before["hashes"] and not uses_originals
        print(f"{'ok' if is_right else 'FAILED'} PyTorch {flags}: {report['old']:,} to {report['new']:,} bytes")
        for file in sorted(report["files"], key=lambda file: -file["old"])[:12]:
            print(f"  {file['new'] / file['old']:.3f} of {file['old']:,} {Path(file['path']).name}", flush=True)
        shutil.rmtree(slimmed)
        yield is_right


def main():
    with tempfile.TemporaryDirectory() as name, concurrent.futures.ThreadPoolExecutor(16) as threads:
        folder = Path(name)
        machine, sm = describe_gpu(folder)
        passed = list(threads.map(lambda case: check_program(*case), program_cases(str(machine), sm)))
        for python in sys.argv[1:]:
            passed.extend(check_torch(python, folder, str(machine)))
    print(f"{sum(passed)} of {len(passed)} passed")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
