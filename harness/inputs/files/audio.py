"""Read a sound file into a waveform input."""

import math
from pathlib import Path

import numpy as np

from harness.errors import HarnessError
from harness.inputs.casting import cast
from harness.inputs.dtypes import Array
from harness.inputs.need import Need

SUFFIXES = (".wav", ".flac")


def _takes_pcm(need: Need) -> bool:
    return need.dtype.name == "int16" and not need.quantisation


def describe_audio(need: Need) -> str:
    return f"{'16-bit PCM' if _takes_pcm(need) else 'samples as -1..1'}, not resampled"


def _time_axis(need: Need) -> int:
    """The last axis that is open or longer than stereo; every other axis is a batch or the channels."""
    long_axes = [axis for axis, size in enumerate(need.shape) if size == -1 or size > 2]
    if not long_axes or any(need.shape[axis] != -1 or axis for axis in long_axes[:-1]):
        need.refuse_shape("a sound", "It takes no plain waveform: compute its features and save them as .npy.")
    return long_axes[-1]


def read_audio(path: Path, need: Need) -> Array:
    axis = _time_axis(need)
    try:
        import soundfile

        with path.open("rb") as stream, soundfile.SoundFile(stream) as sound:
            frames = sound.frames
            length = frames if need.shape[axis] == -1 else need.shape[axis]
            need.require_within_limits((length, sound.channels))
            values = sound.read(length, dtype="float32", always_2d=True, fill_value=0)
    except (RuntimeError, OSError) as error:
        cause = str(getattr(error, "error_string", error)).rstrip(".")
        raise HarnessError(f"cannot read the sound: {cause}. Save it again as PCM WAV.") from error
    if not frames:
        raise HarnessError("the sound has no samples. Record or copy it again.")
    if frames != length:
        action = "cut" if frames > length else "padded with silence"
        need.warn("audio_length", f"{frames:,} samples were {action} to {length:,}. Check the sample rate.")
    shape = tuple(length if index == axis else abs(size) for index, size in enumerate(need.shape))
    channels = math.prod(shape) // length
    if values.shape[1] != channels:
        if values.shape[1] > 1:
            need.warn("audio_channels", f"{values.shape[1]} channels were mixed to mono.")
        values = np.repeat(values.mean(axis=1, keepdims=True), channels, axis=1)
    if math.prod(shape[:axis]) > 1:
        values = values.T
    if _takes_pcm(need):
        values = np.clip(np.round(values * 32768), -32768, 32767)
    return cast(values.reshape(shape), need)
