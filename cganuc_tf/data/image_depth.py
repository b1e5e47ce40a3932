"""Scales samples of more than 8 bits to bytes, without clipping.

Cameras store 10, 12 or 14 significant bits in 16, and neither PNG nor TIFF records how many. Scaling each image by
its own maximum would erase differences in brightness, so the bit depth is measured once, on the training set.
"""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFile, TiffImagePlugin

BYTE_TO_WORD = 257  # maps 255 to 65,535
MIN_PEAK_FRACTION = 0.25  # a 16-bit image with a lower maximum could have 14 significant bits or fewer
FLOAT_TOLERANCE = 1 + 0.4 / 255  # this multiple of the white level still rounds to 255
MIN_FLOAT_PEAK = 8  # a fractional maximum from 1 to this suggests an overshoot of the range 0 to 1


class SampleFormat(NamedTuple):
    """How an image stores its samples.

    Attributes:
        bits: The bits of a sample, without a sign bit.
        is_declared: Whether the format says that all of `bits` are significant.
        is_truncated: Whether Pillow gives only the high byte, as it does for several 16-bit channels.
        is_inverted: Whether 0 is white, and Pillow has not corrected that.
    """

    bits: int = 8
    is_declared: bool = True
    is_truncated: bool = False
    is_inverted: bool = False


def get_array_format(samples: np.ndarray) -> SampleFormat:
    """Arrays of other types than uint16 run from 0 to 1 or from 0 to 255."""
    return SampleFormat(16, is_declared=False) if samples.dtype.name == "uint16" else SampleFormat()


def get_image_format(image: Image.Image) -> SampleFormat:
    """Reads `image.mode` and a TIFF file's tags, without loading pixels."""
    is_integer = image.mode.startswith("I")
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        bits = image.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE, (1,))[0]
        is_signed = image.tag_v2.get(TiffImagePlugin.SAMPLEFORMAT, (1,))[0] == 2
        is_inverted = image.tag_v2.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) == 0
        if bits <= 8 and is_signed:
            raise ValueError("its samples are signed bytes; convert it to unsigned samples")
        if bits <= 8 or image.mode == "F":
            return SampleFormat(is_inverted=is_inverted and image.mode == "F")
        return SampleFormat(bits - is_signed, bits == 12, not is_integer, is_inverted)
    return SampleFormat(31 if image.mode == "I" else 16, is_declared=False) if is_integer else SampleFormat()


def get_file_format(image: ImageFile.ImageFile) -> SampleFormat:
    """`get_image_format` of a file that is not loaded yet, where the decoder's arguments still show the bit depth."""
    is_integer = image.mode.startswith("I")
    arguments = image.tile[0].args if image.tile else None
    is_ppm = image.format == "PPM" and image.mode != "F"
    if is_ppm and isinstance(arguments, tuple) and arguments[-1] < 65535:
        return SampleFormat(16 if is_integer else 8)  # Pillow scales by the maximum value in the header
    if (is_ppm and isinstance(arguments, tuple)) or (image.format in ("PNG", "PPM") and ";16" in str(arguments)):
        return SampleFormat(16, is_declared=False, is_truncated=not is_integer)
    return get_image_format(image)


def measure_bit_depth(samples: np.ndarray, sample_format: SampleFormat) -> int:
    """Returns the smallest even bit depth that holds `samples`, from 8 to `sample_format.bits`."""
    peak = int(samples.max()) * (BYTE_TO_WORD if sample_format.is_truncated else 1)
    return int(np.clip((peak.bit_length() + 1) // 2 * 2, 8, sample_format.bits))


def scale_samples(samples: np.ndarray, sample_format: SampleFormat, bit_depth: int | None) -> np.ndarray:
    """Returns color `samples` as uint8, or raises `ValueError` if they are out of range or their range is ambiguous.

    `bit_depth` is that of the training images whose format does not declare one, or None if there were none.
    """
    if samples.dtype == np.uint8 and sample_format.is_declared:
        return samples
    white = _find_white_level(samples, sample_format, bit_depth)
    if not 0 <= samples.min() <= samples.max() <= white * (FLOAT_TOLERANCE if samples.dtype.kind == "f" else 1):
        expected = "0 to 1 or 0 to 255" if sample_format.bits == 8 else f"0 to {white:,}"
        raise ValueError(f"its pixels run from {samples.min():g} to {samples.max():g}, not within {expected}")
    scaled = (samples * (255 / white)).round().astype(np.uint8)
    return 255 - scaled if sample_format.is_inverted else scaled


def _find_white_level(samples: np.ndarray, sample_format: SampleFormat, bit_depth: int | None) -> int:
    peak = samples.max()
    if samples.dtype.kind in "bf":
        if peak <= FLOAT_TOLERANCE:
            return 1
        if peak < MIN_FLOAT_PEAK and peak % 1:
            raise ValueError(f"its maximum of {peak:g} fits neither the range 0 to 1 nor 0 to 255; rescale it")
        return 255
    if sample_format.is_declared:
        return 2**sample_format.bits - 1
    if sample_format.is_truncated:
        if bit_depth == 16 or (bit_depth is None and not 0 < peak < MIN_PEAK_FRACTION * 255):
            return 255
        raise ValueError("color is read from 16-bit samples only if all 16 bits are significant; convert it to 8 bits")
    if bit_depth is not None:
        return 2**bit_depth - 1
    if sample_format.bits >= 16 and peak < 2**16 and not (samples % BYTE_TO_WORD).any():
        return 2**16 - 1
    for bits in sorted({min(sample_format.bits, 16), sample_format.bits}):
        if MIN_PEAK_FRACTION * 2**bits <= peak < 2**bits:
            return 2**bits - 1
    raise ValueError(
        f"its pixels run from {samples.min()} to {peak}, so their bit depth is ambiguous; "
        "convert it to 8 bits, or train on images of its format"
    )
