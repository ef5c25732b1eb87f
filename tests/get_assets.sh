#!/usr/bin/env bash
# Fetch what some tests need beyond the package's own dependencies, into build/test-assets.
# Needs Linux on x86_64, Python 3.11, uv, Maven and apt. Tests skip what is missing, except in CI.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
. "$root/tests/side_by_side.sh"
extra=${1:-}
mkdir -p "$root/build/test-assets"
cd "$root/build/test-assets"

environment() {
    local name=$1
    shift
    uv venv --quiet --allow-existing --python 3.11 "$name"
    uv pip install --quiet --python "$name" "$@"
}

from_pypi() {
    # The whole tool through its extra, and then without LiteRT, as on a 32-bit Raspberry Pi.
    environment tflite-runtime --compile-bytecode --editable "${root}[tflite-runtime]"
    uv pip uninstall --quiet --python tflite-runtime ai-edge-litert
    environment tflite-runtime-numpy2 tflite-runtime==2.14.0 'numpy>=2'
    environment tensorflow --compile-bytecode --editable "${root}[tensorflow]"

    # A real runtime with both C APIs. Nothing promises that later releases export them, so it is pinned.
    # Its Android build has LiteRT 2's OpenCL accelerator.
    for platform in manylinux_2_27_x86_64 android_23_x86_64; do
        [ -e "litert_lm_api-0.18.1-py3-none-$platform.whl" ] ||
            uv run --quiet --no-project --python 3.11 --with pip pip download --quiet --no-deps --only-binary=:all: \
                --platform "$platform" litert-lm-api==0.18.1
    done
    # Its engine has C API 1.1, whose calls keep their names and change their signatures.
    [ -e litert_lm_api-0.20.1-py3-none-manylinux_2_27_x86_64.whl ] ||
        uv run --quiet --no-project --python 3.11 --with pip pip download --quiet --no-deps litert-lm-api==0.20.1
    [ -e liblitert-lm.so ] ||
        tflite-runtime/bin/python -c "import glob, zipfile; open('liblitert-lm.so', 'wb').write(zipfile.ZipFile(glob.glob('litert_lm_api-0.18.1-*manylinux*.whl')[0]).read('litert_lm/liblitert-lm.so'))"

    # For its writer of .task bundles.
    [ -d mediapipe ] || uv pip install --quiet --python tflite-runtime --no-deps --target mediapipe mediapipe==0.10.21

    # What Intel's NPU plug-ins compute with. They link this release's soname, which the next one changes.
    [ -d openvino ] || uv pip install --quiet --python tflite-runtime --no-deps --target openvino openvino==2026.5.0
}

from_conda_forge() {
    command -v micromamba >/dev/null || return 0
    [ -d actionlint ] ||
        micromamba create --quiet --yes --prefix "$PWD/actionlint" --channel conda-forge actionlint shellcheck >/dev/null
    # The Python and NumPy of Coral's Mendel Linux, with the oldest tflite-runtime that PyPI has.
    [ -d python-3.7 ] ||
        micromamba create --quiet --yes --prefix "$PWD/python-3.7" --channel conda-forge python=3.7 pip >/dev/null
    python-3.7/bin/pip install --quiet --root-user-action=ignore --no-deps tflite-runtime==2.7.0 numpy==1.16.2
}

from_maven() {
    for name in tensorflow-lite tensorflow-lite-gpu; do
        [ -e "$name-2.16.1.aar" ] ||
            mvn --quiet --batch-mode dependency:copy "-Dartifact=org.tensorflow:$name:2.16.1:aar" -DoutputDirectory=.
    done
}

# An apt that sees nothing as installed, on this machine's own Debian mirror with its backports added.
prepare_apt() {
    apt_state=$(mktemp -d)
    trap 'rm -rf "$apt_state"' EXIT
    chmod 755 "$apt_state"
    mkdir -p "$apt_state/lists/partial" "$apt_state/cache/archives/partial" "$apt_state/sources"
    touch "$apt_state/status"
    local mirror
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Release: bookworm' | sed -n 1p)
    for suite in bookworm bookworm-backports; do
        echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
    done >"$apt_state/sources.list"
    apt=(apt-get -qq -o "Dir::State::Lists=$apt_state/lists" -o "Dir::Cache=$apt_state/cache" -o Debug::NoLocking=1
        -o "Dir::State::status=$apt_state/status" -o "Dir::Etc::SourceList=$apt_state/sources.list"
        -o "Dir::Etc::SourceParts=$apt_state/sources" -o APT::Sandbox::User="$(id -un)")
    "${apt[@]}" update
}

# Debian packages with all that they depend on, unpacked and not installed.
unpack() {
    local folder=$1
    shift
    [ -d "$folder" ] && return
    [ -n "$apt_state" ] || prepare_apt
    "${apt[@]}" install --yes --download-only --no-install-recommends --target-release bookworm-backports "$@"
    rm -rf "$folder.new"
    for package in "$apt_state"/cache/archives/*.deb; do
        dpkg --extract "$package" "$folder.new"
        rm "$package"
    done
    mv "$folder.new" "$folder"
}

from_debian() {
    apt_state=
    # The test rig's devices, and a Vulkan driver that needs no GPU.
    unpack debian adbd mksh toybox
    # The rig's Linux board. BusyBox is all that its user has for tools.
    unpack board openssh-server busybox python3 libstdc++6
    unpack lavapipe mesa-vulkan-drivers libvulkan1
    # OpenCL and OpenGL ES that compute on the CPU, for Android's GPU delegate. PoCL links its kernels with binutils.
    unpack software-gpu pocl-opencl-icd ocl-icd-libopencl1 binutils libegl1 libgles2 libegl-mesa0 libgl1-mesa-dri
    if [ "$extra" = --qemu ]; then unpack qemu qemu-user-static; fi
}

side_by_side from_pypi from_maven from_debian
# After the others, since two runs of micromamba would wait for each other's lock.
from_conda_forge
