"""Decodes image files inside a graph, as `data.image_decoding` does in Python."""

from collections.abc import Callable
from functools import partial

import tensorflow as tf

from cganuc_tf.coding import image_decoders
from cganuc_tf.coding.file_bytes import FileBytes
from cganuc_tf.coding.image_decoders import DecodedImage
from cganuc_tf.coding.image_orientation import apply_orientation, read_orientation
from cganuc_tf.data.image_store import fit_to_square


def decode_files(files: tf.Tensor, size: int, bit_depth: int | None = None) -> tf.Tensor:
    """Decodes `[rows]` contents of JPEG, PNG, GIF, BMP or WebP files to uint8 `[rows, size, size, 3]`.

    `bit_depth` is that of `ImageCoding`. A file that would not give Python's pixels raises `InvalidArgumentError`.
    """
    decoders: dict[tuple[int, bytes], Callable[[FileBytes], DecodedImage]] = {
        (0, b"\xff\xd8\xff"): image_decoders.decode_jpeg,
        (0, b"\x89PNG\r\n\x1a\n"): partial(image_decoders.decode_png, bit_depth=bit_depth),
        (0, b"GIF8"): image_decoders.decode_gif,
        (0, b"BM"): image_decoders.decode_bmp,
        (8, b"WEBP"): image_decoders.decode_webp,
    }

    def decode_file(index: tf.Tensor) -> tf.Tensor:
        file = FileBytes(files[index], index)
        matches = tf.stack([file.has_string(offset, signature) for offset, signature in decoders])
        file = file.require(tf.reduce_any(matches), "is not a JPEG, PNG, GIF, BMP or WebP file. Convert it to PNG.")
        branches = [partial(_run_decoder, decoder, file) for decoder in decoders.values()]
        pixels, exif, xmp = tf.switch_case(tf.argmax(matches, output_type=tf.int32), branches)
        pixels = tf.ensure_shape(pixels, (None, None, None))
        pixels = tf.cond(tf.shape(pixels)[2] == 4, lambda: _composite_on_white(pixels), lambda: pixels)
        pixels = apply_orientation(pixels, read_orientation(FileBytes(exif, index), xmp))
        return fit_to_square(tf.ensure_shape(pixels, (None, None, 3)), size)

    output_spec = tf.TensorSpec((size, size, 3), tf.uint8)
    return tf.map_fn(decode_file, tf.range(tf.size(files)), fn_output_signature=output_spec)


def _run_decoder(decoder: Callable[[FileBytes], DecodedImage], file: FileBytes) -> list[tf.Tensor]:
    return [tf.convert_to_tensor(value) for value in decoder(file)]


def _composite_on_white(pixels: tf.Tensor) -> tf.Tensor:
    values = tf.cast(pixels, tf.float32)
    return tf.cast(tf.round(255 - (255 - values[..., :3]) * values[..., 3:] / 255), tf.uint8)
