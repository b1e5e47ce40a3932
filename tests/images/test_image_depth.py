"""Images of more than 8 bits are scaled correctly or refused by name."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from image_samples import encoded, tinted, write_files
from image_writers import make_netpbm, make_png, make_tiff
from PIL import Image

from cganuc_tf import UserError
from cganuc_tf.data.image_dataset import ImageDataset, prepare_images
from cganuc_tf.data.image_decoding import decode_image, read_bit_depth
from cganuc_tf.data.image_options import SplitOptions
from cganuc_tf.data.image_sources import open_source

GRAY = np.arange(256, dtype=np.uint8).reshape(16, 16)
COLOR = np.dstack([GRAY, GRAY.T, ~GRAY])


def widen_samples(samples, bit_depth, dtype="<u2"):
    return (samples * ((2**bit_depth - 1) / 255)).round().astype(dtype)


def assert_gray(decoded, expected=GRAY):
    np.testing.assert_array_equal(decoded, np.dstack([expected] * 3))


FULL_RANGE = {
    "12-bit TIFF": make_tiff(widen_samples(GRAY, 12), bits=12),
    "16-bit TIFF": make_tiff(widen_samples(GRAY, 16)),
    "big-endian TIFF": make_tiff(widen_samples(GRAY, 16, ">u2")),
    "compressed TIFF": encoded(widen_samples(GRAY, 16), "TIFF", compression="tiff_lzw"),
    "inverted TIFF": make_tiff(widen_samples(~GRAY, 16), photometric=0),
    "signed 16-bit TIFF": make_tiff(widen_samples(GRAY, 15, "<i2")),
    "32-bit TIFF": make_tiff(widen_samples(GRAY, 32, "<u4")),
    "signed 32-bit TIFF": make_tiff(widen_samples(GRAY, 31, "<i4")),
    "16 bits in 32": make_tiff(widen_samples(GRAY, 16, "<i4")),
    "float TIFF to 1": make_tiff(GRAY.astype("f") / 255),
    "float TIFF to 255": make_tiff(GRAY.astype("f")),
    "inverted float TIFF": make_tiff((~GRAY).astype("f") / 255, photometric=0),
    "16-bit PNG": make_png(widen_samples(GRAY, 16), 16, 0),
    "10-bit PGM": make_netpbm(widen_samples(GRAY, 10), 1023),
    "16-bit PGM": make_netpbm(widen_samples(GRAY, 16), 65535),
    "PFM": encoded(GRAY.astype("f") / 255, "PPM"),
}


@pytest.mark.parametrize("name", FULL_RANGE)
def test_full_range_gray_files_are_scaled(name):
    assert_gray(decode_image(name, FULL_RANGE[name]))
    assert_gray(decode_image(name, Image.open(io.BytesIO(FULL_RANGE[name]))))


def make_color_files(samples):
    return [make_tiff(samples, photometric=2), make_png(samples, 16), make_netpbm(samples, 65535)]


def test_deep_color_files_are_scaled_or_refused():
    for file in [*make_color_files(widen_samples(COLOR, 16)), make_netpbm(widen_samples(COLOR, 12), 4095)]:
        np.testing.assert_array_equal(decode_image("scan", file), COLOR)
    for file in make_color_files(widen_samples(COLOR, 12)):
        for bit_depth in None, read_bit_depth("scan", file):
            with pytest.raises(UserError, match=r"scan .*all 16 bits"):
                decode_image("scan", file, bit_depth)


@given(st.sampled_from([8, 10, 12, 14]), st.sampled_from(["TIFF", "PNG", "PPM", "array", "32-bit"]))
def test_an_undeclared_bit_depth_is_measured_or_refused(bit_depth, container):
    content = widen_samples(GRAY, bit_depth)
    if container != "array":
        content = make_tiff(content.astype("<i4")) if container == "32-bit" else encoded(content, container)
    assert read_bit_depth("scan", content) == bit_depth
    assert_gray(decode_image("scan", content, bit_depth))
    with pytest.raises(UserError, match=r"scan .*bit depth is ambiguous"):
        decode_image("scan", content)


@pytest.mark.parametrize(
    ("samples", "bit_depth", "message"),
    [
        (widen_samples(GRAY, 16), 12, "0 to 65535, not within 0 to 4,095"),
        (widen_samples(GRAY, 20, "<i4"), 16, "not within 0 to 65,535"),
        (widen_samples(GRAY, 20, "<i4"), None, "ambiguous"),
        (widen_samples(GRAY, 15, "<i2") - 1000, None, "from -1000"),
        (GRAY.astype("i1"), None, "signed bytes"),
        (GRAY.astype("f") * 9, None, "0 to 2295"),
        (GRAY.astype("f") / 200, None, "maximum of 1.275"),
        (np.full((2, 2), np.nan, "f"), None, "nan"),
        (GRAY.astype("d"), None, "not an image of a known format"),
    ],
)
def test_samples_out_of_range_are_refused(samples, bit_depth, message):
    with pytest.raises(UserError, match=rf"scan\.tif .*{message}"):
        decode_image("scan.tif", make_tiff(samples), bit_depth)


def test_a_16_bit_transparent_color_becomes_white():
    file = make_png(widen_samples(GRAY, 16), 16, 0, [(b"tRNS", b"\1\1")])
    assert_gray(decode_image("scan", file), np.where(GRAY == 1, 255, GRAY))


def test_a_dataset_has_one_bit_depth_so_dark_images_stay_dark(tmp_path):
    images = tinted(30)[0][..., 0]
    images[::2] //= 16
    files = {f"{row % 2}/{row:02}.tif": make_tiff(widen_samples(image, 12)) for row, image in enumerate(images)}
    prepare_images(open_source(write_files(tmp_path / "scans", files)), 32, SplitOptions(), 0, tmp_path)
    dataset = ImageDataset.read(tmp_path)
    rows = dataset.rows("training")["name"].str[2:4].astype(int)
    assert dataset.training().images.bit_depth == 12
    np.testing.assert_array_equal(dataset.images("training").read()[..., 0], images[rows])
