#!/usr/bin/env bash
# Installs Intel's OpenCL CPU device and the SYCL runtime of the fixtures into FOLDER/lib.
# The tests call this themselves. It needs Python with pip or venv, and no root.
set -euo pipefail
folder=$1
[ -e "$folder/lib" ] && exit
rm -rf "$folder"
python=python3
if ! $python -m pip --version >/dev/null 2>&1; then
    $python -m venv "$folder/venv"
    python=$folder/venv/bin/python
fi
$python -m pip download --quiet --only-binary=:all: --dest "$folder/wheels" \
    intel-opencl-rt==2025.3.2 intel-cmplr-lib-rt==2025.3.2 intel-sycl-rt==2025.3.2
mkdir "$folder/partial"
for wheel in "$folder"/wheels/*.whl; do
    $python -m zipfile -e "$wheel" "$folder/unpacked"
done
cp -rlf "$folder"/unpacked/*.data/data/lib/. "$folder/partial"
mv "$folder/partial" "$folder/lib"
rm -rf "$folder"/{venv,wheels,unpacked}
