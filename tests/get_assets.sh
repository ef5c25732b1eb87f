#!/usr/bin/env bash
# Fetch what some tests need beyond the package's own dependencies, into build/test-assets.
# Needs Linux on x86_64, Python 3.11, uv, Maven and apt. Tests skip what is missing, except in CI.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "$root/build/test-assets"
cd "$root/build/test-assets"

environment() {
    local name=$1
    shift
    uv venv --quiet --allow-existing --python 3.11 "$name"
    uv pip install --quiet --python "$name" "$@"
}

# The whole tool through its extra, and then without LiteRT, as on a 32-bit Raspberry Pi.
environment tflite-runtime --compile-bytecode --editable "${root}[tflite-runtime]"
uv pip uninstall --quiet --python tflite-runtime ai-edge-litert
environment tflite-runtime-numpy2 tflite-runtime==2.14.0 'numpy>=2'
environment tensorflow --compile-bytecode tensorflow-cpu
