#!/usr/bin/env bash
# Run the wheel in Windows' Python under Wine: on this machine, and then against a phone of the rig.
# Needs root, Debian's wine64, micromamba, uv, the checkout's environment and tests/get_assets.sh.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$root/build/wine
mkdir -p "$work"
cd "$root"

export WINEPREFIX=$work/prefix WINEDEBUG=-all WINEDLLOVERRIDES='ucrtbase=n,b;mscoree=;mshtml='
wine=/usr/lib/wine/wine64
wineserver=/usr/lib/wine/wineserver64

if [ ! -e "$work/python/python.exe" ]; then
    micromamba create --quiet --yes --prefix "$work/python" --platform win-64 --channel conda-forge python=3.12
    # Wine's WMI does not answer, and the platform module does without it.
    rm "$work/python/DLLs/_wmi.pyd"
fi
# Zig does not run under Wine, so the wheel is built here.
rm -f "$work"/*.whl
uv build --quiet --wheel --out-dir "$work"
uv pip install --quiet --python-platform x86_64-pc-windows-msvc --python-version 3.12 --target "$work/packages" \
    --reinstall-package tflite-harness "$work"/*.whl
"$wine" winecfg -v win10

export PYTHONPATH=Z:$work/packages WINEPATH=Z:$work/python/Library/bin
# -P keeps the checkout off the path, so that the wheel is what runs.
measure=("$wine" "$work/python/python.exe" -P -m harness run models/tiny_cnn.tflite --delegate builtin,xnnpack --rounds 2)
rm -rf "$work/runs"
# Python under Wine needs its standard streams to be pipes.
true | "${measure[@]}" --out "Z:$work/runs/local" 2>&1 | cat

# Wine's server makes its programs' sockets, so a new one has to start in the rig's network namespace.
"$wineserver" --wait
true | env -u PYTHONPATH python -m tests.rig env "PYTHONPATH=$PYTHONPATH" "${measure[@]}" --device 127.0.0.1:5601 \
    --runtime build/test-assets/liblitert-lm.so --out "Z:$work/runs/phone" 2>&1 | cat
"$wineserver" --wait
