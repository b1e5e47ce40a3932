"""Reads and applies an image's orientation inside a graph, by the rules of Pillow's `exif_transpose`."""

import tensorflow as tf

from cganuc_tf.coding.file_bytes import FileBytes, match_any, select_last

ORIENTATION_TAG = 0x0112
SHORT_TYPE = 3
LONG_TYPE = 4
ENTRY_LENGTH = 12


def read_orientation(exif: FileBytes, xmp: tf.Tensor) -> tf.Tensor:
    """Returns the orientation in the first directory of `exif`, or else in `xmp`, or else 0."""
    exif = FileBytes(tf.strings.regex_replace(exif.content, r"^(Exif\x00\x00){1,2}", ""), exif.index)
    signature = exif.read_string(0, 4)
    exif = exif.require(match_any(signature, [b"", b"II*\0", b"MM\0*"]), "has invalid EXIF data. Remove it.")
    little_endian = signature == b"II*\0"

    # Later directories describe the thumbnail.
    directory = exif.read_uint(4, 4, little_endian=little_endian)
    entry_count = exif.read_uint(directory, 2, little_endian=little_endian)
    entry_count *= tf.cast(directory + 2 + ENTRY_LENGTH * entry_count <= exif.get_size(), tf.int64)
    entries = directory + 2 + ENTRY_LENGTH * tf.range(entry_count)[::-1]
    entry = select_last(entries, exif.read_uint(entries, 2, little_endian=little_endian) == ORIENTATION_TAG, 0)
    value_type, short_value = exif.read_fields(entry, [2, 8], 2, little_endian=little_endian)
    value_count, long_value = exif.read_fields(entry, [4, 8], 4, little_endian=little_endian)
    is_integer = match_any(value_type, [SHORT_TYPE, LONG_TYPE]) & (value_count == 1)
    exif = exif.require((entry == 0) | is_integer, "has an EXIF orientation that is not one integer. Remove it.")

    # In RE2, \C matches any byte, whereas a dot matches only valid UTF-8.
    digit = tf.strings.regex_replace(xmp, r'^(?:\C*?tiff:Orientation(?:="|>)([0-9]))?\C*', r"0\1", False)
    with tf.control_dependencies([exif.content]):
        exif_value = tf.where(value_type == SHORT_TYPE, short_value, long_value)
        return tf.where(entry > 0, exif_value, tf.strings.to_number(digit, tf.int64))


def apply_orientation(image: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    """Returns `[height, width, channels]` `image` upright. An `orientation` outside 2 to 8 has no effect."""
    image = tf.transpose(image, tf.where(match_any(orientation, [5, 6, 7, 8]), [1, 0, 2], [0, 1, 2]))
    is_reversed = [match_any(orientation, [3, 4, 7, 8]), match_any(orientation, [2, 3, 6, 7])]
    return tf.reverse(image, tf.where(is_reversed)[:, 0])
