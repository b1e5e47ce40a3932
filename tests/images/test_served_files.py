"""`serve_files` gives exactly the pixels of Python's decoding, or refuses the file."""

import struct
import zlib
from functools import cache
from itertools import product

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from image_samples import encoded
from image_writers import PNG_CHANNEL_COUNTS, insert_jpeg_segments, make_bmp, make_exif, make_png
from PIL import Image

from cganuc_tf import UserError
from cganuc_tf.coding.image_files import decode_files
from cganuc_tf.data.image_decoding import decode_image
from cganuc_tf.data.image_store import fit_to_square

SIZE = 19
RNG = np.random.default_rng(0)
RGBA = RNG.integers(256, size=(13, SIZE, 4), dtype=np.uint8)
RGB = RGBA[..., :3].copy()
JPEG = encoded(RGB, "JPEG")
XMP_PREFIX = b"http://ns.adobe.com/xap/1.0/\0"


@cache
def trace_decoder(bit_depth):
    function = tf.function(lambda files: decode_files(files, SIZE, bit_depth), autograph=False)
    return function.get_concrete_function(tf.TensorSpec([None], tf.string))


def assert_same_pixels(file, bit_depth=None, name=""):
    expected = fit_to_square(decode_image("file", file, bit_depth), SIZE)
    np.testing.assert_array_equal(trace_decoder(bit_depth)(tf.constant([file]))[0], expected, err_msg=str(name))


def make_xmp(orientation):
    return b'<?xpacket begin="\xef\xbb\xbf"?>\n<rdf:Description tiff:Orientation="%d"/>' % orientation


def generate_png_files():
    for color_type, depths in {0: (1, 2, 4, 8, 16), 2: (8, 16), 3: (1, 2, 4, 8), 4: (8, 16), 6: (8, 16)}.items():
        for bits in depths:
            samples = RNG.integers(2**bits, size=(13, SIZE, PNG_CHANNEL_COUNTS[color_type]))
            palette = [(b"PLTE", RNG.bytes(3 * 2**bits))] if color_type == 3 else []
            yield (color_type, bits), make_png(samples, bits, color_type, [(b"gAMA", b"\0\0\xb1\x8f"), *palette])
            tables = [b"\xff\0", b"\x80", RNG.bytes(2**bits)] if color_type == 3 else []
            if color_type == 0 or (color_type, bits) == (2, 8):
                tables = [key.astype(">u2").tobytes() for key in samples[0]]
            for table in tables:
                yield (color_type, bits, table), make_png(samples, bits, color_type, [*palette, (b"tRNS", table)])
    yield "short palette", make_png(RGB[..., 0] % 16, 4, 3, [(b"PLTE", RNG.bytes(15))])
    yield "trailing bytes", make_png(RGB) + b"trailing bytes"
    for default_image in False, True:
        frames = {"append_images": [Image.fromarray(RGBA[::-1]), Image.fromarray(~RGBA)], "save_all": True}
        yield ("animation", default_image), encoded(RGBA, default_image=default_image, **frames)


def generate_jpeg_files():
    images = [Image.fromarray(RGB), Image.fromarray(RGB[..., 0]), Image.frombytes("CMYK", (SIZE, 13), RGBA.tobytes())]
    for image, subsampling, progressive in product(images, (0, 1, 2), (False, True)):
        options = {"subsampling": subsampling, "progressive": progressive}
        yield (image.mode, options), encoded(image, "JPEG", **options)
    yield "RGB components", encoded(RGB, "JPEG", keep_rgb=True)
    yield "restart markers", encoded(RGB, "JPEG", restart_marker_blocks=1)
    yield "several pictures", encoded(RGB, "MPO", save_all=True, append_images=[Image.fromarray(~RGB)])


def generate_gif_files():
    for color_count, interlace in product((2, 16, 200), (False, True)):
        image = Image.fromarray(np.tile(RGB, (2, 1, 1))).quantize(color_count)
        for options in (
            {},
            {"transparency": 1},
            {"transparency": 0, "comment": b",!;" * 200},
            {"include_color_table": 1},
        ):
            name = color_count, interlace, options
            yield name, encoded(image, "GIF", interlace=interlace, **options)
            frames = {"append_images": [image.rotate(180)], "save_all": True, "loop": 0}
            yield ("animation", name), encoded(image, "GIF", interlace=interlace, **frames, **options)
    yield "gray", encoded(RGB[..., 0], "GIF", optimize=False)
    for options, screen in product(({}, {"transparency": 2}), ((30, 20), (4, 4))):
        file = encoded(Image.fromarray(RGB).quantize(4), "GIF", **options)
        file = file.replace(b",\0\0\0\0", b",\3\0\2\0", 1)
        yield ("offset frame", options, screen), file[:6] + struct.pack("<HH", *screen) + file[10:]


def generate_bmp_files():
    for mode in "1", "L", "P", "RGB", "RGBA":
        yield mode, encoded(Image.fromarray(RGBA).convert("RGBA" if mode == "RGBA" else "RGB").convert(mode), "BMP")
    for top_down, header_length in product((False, True), (40, 56, 108, 124)):
        options = {"top_down": top_down, "header_length": header_length}
        for bits, color_count in (1, 2), (4, 16), (4, 5), (8, 256), (8, 2):
            indices = RNG.integers(color_count, size=(13, SIZE))
            yield (bits, color_count, options), make_bmp(indices, bits, RNG.bytes(4 * color_count), **options)
        yield (24, options), make_bmp(RGB, 24, **options)
        for masks in (), (0xFF0000, 0xFF00, 0xFF, 0), (0xFF0000, 0xFF00, 0xFF, 0xFF000000):
            yield (masks, options), make_bmp(RGBA, 32, masks=masks, **options)


def generate_webp_files():
    for pixels, lossless in product((RGB, RGBA, RGB[..., 0]), (False, True)):
        yield (pixels.shape, lossless), encoded(pixels, "WEBP", lossless=lossless)
        frames = {"append_images": [Image.fromarray(~pixels)], "save_all": True, "exif": make_exif(6)}
        yield ("animation", pixels.shape, lossless), encoded(pixels, "WEBP", lossless=lossless, **frames)
    padded = np.pad(RGBA, [(4, 0), (6, 2), (0, 0)])
    yield "offset frame", encoded(padded, "WEBP", append_images=[Image.fromarray(~padded)], save_all=True)


@pytest.mark.parametrize(
    "generate_files",
    [generate_png_files, generate_jpeg_files, generate_gif_files, generate_bmp_files, generate_webp_files],
)
def test_every_layout_gives_the_pixels_of_python(generate_files):
    for name, file in generate_files():
        assert_same_pixels(file, name=name)


def generate_oriented_files(exif, xmp):
    exif_segment = (0xFFE1, b"Exif\0\0" + exif)
    xmp_segment = (0xFFE1, XMP_PREFIX + xmp)
    # The long header holds another orientation entry, which is not EXIF data.
    long_header = [(0xFFE5, make_exif(8) + bytes(60_000))] * 2
    yield "JPEG", insert_jpeg_segments(JPEG, xmp_segment, exif_segment)
    yield "long header", insert_jpeg_segments(JPEG, *long_header, exif_segment, xmp_segment)
    yield "split", insert_jpeg_segments(JPEG, (0xFFE1, b"Exif\0\0" + exif[:9]), (0xFFE1, b"Exif\0\0" + exif[9:]))
    yield "fill bytes", b"\xff\xd8\xff\xff" + insert_jpeg_segments(JPEG, exif_segment)[2:]
    yield "WebP", encoded(RGBA, "WEBP", exif=exif, xmp=xmp)
    profile = f"\nexif\n{len(exif) + 6:8}\n{(b'Exif\0\0' + exif).hex('\n', 36)}\n".encode()
    for chunks in (
        [(b"eXIf", exif), (b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + xmp)],
        [(b"tEXt", b"exif\0" + exif), (b"iTXt", b"XML:com.adobe.xmp\0\1\0en\0\0" + zlib.compress(xmp))],
        [(b"tEXt", b"Raw profile type exif\0" + profile), (b"zTXt", b"XML:com.adobe.xmp\0\0" + zlib.compress(xmp))],
        [(b"zTXt", b"Raw profile type exif\0\0" + zlib.compress(profile)), (b"tEXt", b"XML:com.adobe.xmp\0" + xmp)],
    ):
        yield ("before", chunks), make_png(RGB, before=chunks)
        yield ("after", chunks), make_png(RGB, after=chunks)


@pytest.mark.parametrize("orientation", [None, *range(10)])
def test_every_orientation_gives_the_pixels_of_python(orientation):
    for byte_order, value_format, xmp in product("<>", "HI", (b"", make_xmp(5))):
        for name, file in generate_oriented_files(make_exif(orientation, byte_order, value_format), xmp):
            assert_same_pixels(file, name=(name, byte_order, value_format, xmp))


def test_exif_takes_precedence_over_xmp_and_the_thumbnail_is_ignored():
    for orientation, xmp, turn_count in (6, make_xmp(3), -1), (None, make_xmp(8), 1), (None, b"", 0):
        file = make_png(RGB, before=[(b"eXIf", make_exif(orientation)), (b"tEXt", b"XML:com.adobe.xmp\0" + xmp)])
        served = trace_decoder(None)(tf.constant([file]))[0]
        np.testing.assert_array_equal(served, fit_to_square(np.rot90(RGB, turn_count), SIZE))


def test_every_pair_of_color_and_alpha_is_composited_as_in_python():
    pairs = np.resize(np.indices((256, 256)).reshape(2, -1).T.astype(np.uint8), (182, SIZE, SIZE, 2))
    files = [encoded(pixels) for pixels in pairs]
    np.testing.assert_array_equal(
        trace_decoder(None)(tf.constant(files)), [decode_image("file", file) for file in files]
    )


@pytest.mark.parametrize("bit_depth", [None, 12, 16])
@given(st.sampled_from([0, 2, 4, 6]), st.sampled_from([0, 257, 4095, 4096, 16383, 16384, 65535]), st.booleans())
def test_16_bit_png_files_are_scaled_or_refused_as_in_python(bit_depth, color_type, peak, is_constant):
    samples = np.linspace(peak * is_constant, peak, 12 * PNG_CHANNEL_COUNTS[color_type]).reshape(3, 4, -1)
    file = make_png(samples, 16, color_type)
    try:
        assert_same_pixels(file, bit_depth)
    except UserError:
        with pytest.raises(tf.errors.InvalidArgumentError, match="bit depth"):
            trace_decoder(bit_depth)(tf.constant([file]))


def overwrite_bytes(file, offset, data):
    return file[:offset] + data + file[offset + len(data) :]


def generate_refused_files():
    for image_format in "TIFF", "PPM", "AVIF":
        yield encoded(RGB, image_format), "is not a JPEG, PNG, GIF, BMP or WebP"
    yield b"", "is not a JPEG"
    cmyk = encoded(Image.fromarray(RGB).convert("CMYK"), "JPEG")
    yield cmyk.replace(b"Adobe", b"Other"), "is a CMYK JPEG"
    yield insert_jpeg_segments(JPEG, (0xFFE1, b"Exif\0\0invalid")), "has invalid EXIF"
    yield make_png(RGB, before=[(b"eXIf", make_exif(6, value_format="B"))]), "has an EXIF orientation"
    yield make_png(RGB, after=[(b"tRNS", bytes(6))]), "has an unsupported tRNS"
    yield make_png(RGB, 16, before=[(b"tRNS", bytes(6))]), "has an unsupported tRNS"
    yield make_png(RGB[..., 0] % 2, 4, 3, [(b"PLTE", bytes(6)), (b"tRNS", bytes(3))]), "has an unsupported tRNS"
    yield make_bmp(RGB[..., :2], 16), "is a compressed, 16-bit"
    yield make_bmp(RGB[..., 0], 8, bytes(1024), compression=1), "is a compressed"
    yield make_bmp(RGBA, 32, masks=(0xFF, 0xFF00, 0xFF0000, 0xFF000000), header_length=108), "is a compressed"
    yield make_bmp(RGB[..., 0], 8, RNG.bytes(8)), "has pixels outside its palette"
    yield make_bmp(RGB, 24)[:-9], "is a truncated BMP"

    too_large = "has more than the limit of 64,000,000 pixels"
    gif = encoded(RGB[..., 0] // 128 * 255, "GIF")
    yield overwrite_bytes(JPEG, JPEG.index(b"\xff\xc0") + 5, struct.pack(">HH", 8001, 8000)), too_large
    yield overwrite_bytes(make_png(RGB), 16, struct.pack(">II", 8001, 8000)), too_large
    yield overwrite_bytes(make_png(RGB), 16, b"\xff" * 8), too_large
    yield overwrite_bytes(gif, 6, struct.pack("<HH", 8001, 8000)), too_large
    yield overwrite_bytes(gif, gif.index(b",") + 5, struct.pack("<HH", 8001, 8000)), too_large
    yield overwrite_bytes(make_bmp(RGB, 24), 18, struct.pack("<ii", 8001, -8000)), too_large
    yield overwrite_bytes(encoded(RGB, "WEBP"), 26, struct.pack("<HH", 8001, 8000)), too_large
    yield overwrite_bytes(encoded(RGB, "WEBP", lossless=True), 21, struct.pack("<I", 8000 + (7999 << 14))), too_large
    yield overwrite_bytes(encoded(RGBA, "WEBP"), 24, (8000 + (7999 << 24)).to_bytes(6, "little")), too_large


def test_unsupported_and_oversized_files_are_refused_by_index():
    for file, message in generate_refused_files():
        with pytest.raises(tf.errors.InvalidArgumentError, match=rf"files\[1\] {message}"):
            trace_decoder(None)(tf.constant([JPEG, file]))


@given(st.sampled_from(["JPEG", "PNG", "GIF", "BMP", "WEBP"]), st.floats(0, 0.9))
def test_truncated_files_are_refused(image_format, fraction):
    file = encoded(RGB, image_format)
    with pytest.raises(tf.errors.InvalidArgumentError):
        trace_decoder(None)(tf.constant([file[: int(fraction * len(file))]]))
