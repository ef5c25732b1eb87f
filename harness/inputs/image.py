"""Read a picture into an image input: turned upright, resized and normalised."""

import warnings
from pathlib import Path

import numpy as np

from harness.errors import HarnessError
from harness.inputs.casting import cast
from harness.inputs.dtypes import Array
from harness.inputs.need import Need
from harness.inputs.request import NORMALISATIONS, Normalisation

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".ppm", ".pgm")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_LAYOUTS = {2: ("hw",), 3: ("hwc", "chw", "nhw"), 4: ("nhwc", "nchw")}
_SIGNED_PIXELS = Normalisation("-128..127", (128,), (1,))


def _layout(need: Need) -> dict[str, int]:
    readings = [dict(zip(layout, need.shape, strict=True)) for layout in _LAYOUTS.get(len(need.shape), ())]
    # A stated number of channels is surer than an open one: [1,3,?,?] has its channels first.
    for sizes in sorted(readings, key=lambda sizes: sizes.get("c", -1) == -1):
        # Without channels, an open axis is more likely a batch or time than a side of a picture.
        if sizes["c"] in (-1, *_MODES) if "c" in sizes else -1 not in (sizes["h"], sizes["w"]):
            return sizes
    need.refuse_shape("a picture", "A picture fits height x width x 1, 3 or 4 channels, or channels first.")


def _normalisation(need: Need) -> Normalisation:
    if need.normalisation:
        return need.normalisation
    if need.dtype.name == "int8":
        return _SIGNED_PIXELS
    takes_pixels = need.dtype.name == "uint8" or (need.dtype.is_integer and not need.quantisation)
    return NORMALISATIONS["0..255" if takes_pixels else "0..1"]


def _stores_pixels(need: Need) -> bool:
    """An 8-bit image input spans the pixels' range whatever its scale."""
    return need.dtype.name in ("int8", "uint8") and not need.normalisation


def describe_image(need: Need) -> str:
    how = "as the stored values" if _stores_pixels(need) else f"as {_normalisation(need).name}"
    return f"resized, pixels {how} (see --normalize)"


def _pixels(path: Path, sizes: dict[str, int], need: Need) -> Array:
    """Height x width x channels, 0 to 255."""
    from PIL import Image, ImageOps

    try:
        with warnings.catch_warnings():
            # Pillow warns of pictures that phones now take; twice that size still raises.
            warnings.simplefilter("ignore")
            with Image.open(path) as opened:
                if opened.mode == "F" or (opened.mode == "I" and opened.format not in ("PNG", "PPM")):
                    raise HarnessError("its 32-bit pixels have no known range. Save them as .npy.")
                image = ImageOps.exif_transpose(opened)
            if image.mode.startswith("I"):
                # convert() would clip 16-bit grey at 255.
                image = Image.fromarray(np.clip(np.round(np.asarray(image) / 257), 0, 255).astype(np.uint8))
            image = image.convert(_MODES.get(sizes.get("c", 1), "RGB"))
    except (Image.DecompressionBombError, SyntaxError, ValueError, OSError) as error:
        raise HarnessError(f"cannot read the picture: {error}. Save it again as PNG or JPEG.") from error
    height, width = (
        own if sizes[axis] == -1 else sizes[axis] for axis, own in (("h", image.height), ("w", image.width))
    )
    need.require_within_limits((max(sizes.get("n", 1), 1), height, width, len(image.getbands())))
    return np.asarray(image.resize((width, height), Image.Resampling.BILINEAR)).reshape(height, width, -1)


def read_image(path: Path, need: Need) -> Array:
    sizes = _layout(need)
    pixels = _pixels(path, sizes, need)
    normalisation = _normalisation(need)
    if len(normalisation.means) not in (1, pixels.shape[2]):
        raise HarnessError(f"{need} is not RGB, so --normalize {normalisation.name} cannot apply. Give MEAN,DEVIATION.")
    values = (pixels - np.array(normalisation.means, np.float64)) / normalisation.deviations
    if _stores_pixels(need) or not need.dtype.is_integer:
        values = values.astype(need.dtype.numpy)
    elif not need.quantisation and (values % 1).any():
        raise HarnessError(
            f"{need} takes whole numbers, which --normalize {normalisation.name} does not give. Drop it."
        )
    if "c" not in sizes:
        values = values[..., 0]
    elif list(sizes)[-1] != "c":
        values = values.transpose(2, 0, 1)
    if "n" in sizes:
        values = np.repeat(values[np.newaxis], max(sizes["n"], 1), axis=0)
    return cast(values, need)
