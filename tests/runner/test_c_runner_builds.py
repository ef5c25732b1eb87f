"""The shipped binaries, and the structs that they share with Android's delegates."""

import subprocess
import sys
import zipfile

import pytest
from elftools.elf.elffile import ELFFile

from device_scripts.build_runners import PLATFORMS, SOURCE
from harness.targets.platforms import MACHINES, c_runner
from tests.support import asset

ANDROID = {
    "android-arm64-v8a": ("EM_AARCH64", "/system/bin/linker64"),
    "android-armeabi-v7a": ("EM_ARM", "/system/bin/linker"),
    "android-x86_64": ("EM_X86_64", "/system/bin/linker64"),
}


def test_the_host_knows_every_build():
    assert MACHINES.keys() == PLATFORMS.keys()


@pytest.mark.parametrize("name", ANDROID)
def test_android_would_load_it(name):
    with c_runner(name).path.open("rb") as stream:
        elf = ELFFile(stream)
        (interpreter,) = elf.iter_segments("PT_INTERP")
        assert (elf["e_type"], elf["e_machine"], interpreter.get_interp_name()) == ("ET_DYN", *ANDROID[name])
        assert {segment["p_align"] for segment in elf.iter_segments("PT_LOAD")} == {16384}
        # Android 14 refuses a program with thread-local variables that the NDK did not link.
        assert not list(elf.iter_segments("PT_TLS"))
        needs = {tag.needed for tag in elf.get_section_by_name(".dynamic").iter_tags("DT_NEEDED")}
        assert needs == {"libc.so", "libdl.so"}
        assert [note["n_name"] for note in elf.get_section_by_name(".note.android.ident").iter_notes()] == ["Android"]


@pytest.mark.parametrize(("name", "machine"), [("linux-x86_64", "EM_X86_64"), ("linux-aarch64", "EM_AARCH64")])
def test_linux_builds(name, machine):
    with c_runner(name).path.open("rb") as stream:
        assert ELFFile(stream)["e_machine"] == machine


SAME_OFFSETS = {
    ("GpuOptions", "TfLiteGpuDelegateOptionsV2"): "precision_loss_allowed=is_precision_loss_allowed "
    "preference=inference_preference priorities=inference_priority1 flags=experimental_flags "
    "cache_folder=serialization_dir model_token=model_token",
    ("NnapiOptions", "TfLiteNnapiDelegateOptions"): "most_partitions=max_number_delegated_partitions "
    "preference=execution_preference accelerator=accelerator_name "
    "allow_fp16=allow_fp16",
    ("TfTensor", "TfLiteTensor"): "type=type data=data dims=dims allocation_type=allocation_type bytes=bytes",
    ("TfContext", "TfLiteContext"): "get_plan=GetExecutionPlan get_node=GetNodeAndRegistration",
    ("TfDelegate", "TfLiteDelegate"): "prepare=Prepare flags=flags",
    ("TfRegistration", "TfLiteRegistration"): "builtin_code=builtin_code",
}
SAME_VALUES = {
    "GPU_SUSTAINED_SPEED": "INFERENCE_PREFERENCE_SUSTAINED_SPEED",
    "GPU_MAX_PRECISION": "INFERENCE_PRIORITY_MAX_PRECISION",
    "GPU_MIN_LATENCY": "INFERENCE_PRIORITY_MIN_LATENCY",
    "GPU_OPENCL_ONLY": "EXPERIMENTAL_FLAGS_CL_ONLY",
    "GPU_OPENGL_ONLY": "EXPERIMENTAL_FLAGS_GL_ONLY",
    "GPU_SERIALISE": "EXPERIMENTAL_FLAGS_ENABLE_SERIALIZATION",
}


@pytest.mark.parametrize("triple", ["aarch64-linux-musl", "arm-linux-musleabi", "x86_64-linux-musl"])
def test_our_structs_agree_with_the_headers_in_googles_archives(tmp_path, triple):
    for name in ("tensorflow-lite-2.16.1.aar", "tensorflow-lite-gpu-2.16.1.aar"):
        with zipfile.ZipFile(asset(name)) as archive:
            archive.extractall(tmp_path, [member for member in archive.namelist() if member.endswith(".h")])
    headers = ["core/c/common.h", "delegates/gpu/delegate_options.h", "delegates/nnapi/nnapi_delegate_c_api.h"]
    lines = [f'#include "tensorflow/lite/{header}"' for header in headers]
    lines += ['#include "tflite_abi.h"', '#include "tflite_options.h"']
    for (ours, theirs), pairs in SAME_OFFSETS.items():
        for our_field, their_field in (pair.split("=") for pair in pairs.split()):
            same_offset = f"offsetof({ours}, {our_field}) == offsetof({theirs}, {their_field})"
            lines.append(f'_Static_assert({same_offset}, "{our_field}");')
    lines += [f'_Static_assert((int){ours} == TFLITE_GPU_{theirs}, "{ours}");' for ours, theirs in SAME_VALUES.items()]
    for code, name in enumerate(("kLowPower", "kFastSingleAnswer", "kSustainedSpeed")):
        lines.append(f'_Static_assert(TfLiteNnapiDelegateOptions::{name} == {code}, "{name}");')
    (tmp_path / "check.cc").write_text("\n".join(lines) + "\n")
    flags = ["-target", triple, "-w", f"-I{tmp_path / 'headers'}", f"-I{SOURCE}", "-c", "check.cc", "-o", "check.o"]
    done = subprocess.run(
        [sys.executable, "-m", "ziglang", "c++", *flags], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
