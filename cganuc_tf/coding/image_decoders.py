"""Graph decoders of each image format. Each gives the pixels of `data.image_decoding`, or raises an error."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from cganuc_tf.coding.file_bytes import FileBytes, join_bytes, match_any, select_last
from cganuc_tf.data.image_decoding import MAX_IMAGE_PIXELS
from cganuc_tf.data.image_depth import BYTE_TO_WORD, MIN_PEAK_FRACTION

MAX_COMPRESSED_TEXT_BYTES = 2**17  # zlib expands at most about 1,000 times
GRAY_PALETTE = np.arange(256, dtype=np.uint8).repeat(3).tobytes()


class DecodedImage(NamedTuple):
    """uint8 `[height, width, 3 or 4]` RGB or RGBA `pixels` as stored, and the metadata that may orient them."""

    pixels: tf.Tensor
    exif: tf.Tensor | bytes = b""
    xmp: tf.Tensor | bytes = b""


def _check_pixel_count(file: FileBytes, width: tf.Tensor, height: tf.Tensor) -> FileBytes:
    pixel_count = tf.cast(width, tf.float64) * tf.cast(height, tf.float64)  # two 32-bit fields can overflow int64
    return file.require(pixel_count <= MAX_IMAGE_PIXELS, f"has more than the limit of {MAX_IMAGE_PIXELS:,} pixels.")


def decode_jpeg(file: FileBytes) -> DecodedImage:
    def get_next_offset(offset: tf.Tensor) -> tf.Tensor:
        marker, length = file.read_fields(offset, [0, 2], 2)
        # Fill bytes and the restart markers have no length field.
        has_length = (marker >= 0xFFC0) & (marker < 0xFFFF) & ((marker < 0xFFD0) | (marker > 0xFFD9))
        return tf.where(marker == 0xFFDA, file.get_size(), offset + tf.where(has_length, 2 + length, 1))

    segments = file.follow_offsets(2, get_next_offset)
    markers = file.read_string(segments, 2)
    lengths = file.read_uint(segments + 2, 2)

    def find_segments(marker: bytes, prefix: bytes) -> tf.Tensor:
        """Returns the data after `prefix` of each matching segment."""
        indices = tf.where((markers == marker) & file.has_string(segments + 4, prefix))[:, 0]
        return file.read_string(
            tf.gather(segments, indices) + 4 + len(prefix), tf.gather(lengths, indices) - 2 - len(prefix)
        )

    exif = tf.strings.reduce_join(find_segments(b"\xff\xe1", b"Exif\0\0"))
    xmp = tf.concat([[b""], find_segments(b"\xff\xe1", b"http://ns.adobe.com/xap/1.0/\0")], 0)[-1]
    height, width, _ = tf.unstack(tf.io.extract_jpeg_shape(file.content, tf.int64), 3)
    frame = select_last(
        segments, match_any(markers, [bytes([0xFF, code]) for code in (0xC0, 0xC1, 0xC2, 0xC9, 0xCA)]), 0
    )
    # Without Adobe's segment, Pillow takes the inks as inverted and TensorFlow does not.
    has_known_inks = (file.read_uint(frame + 9, 1) != 4) | (tf.size(find_segments(b"\xff\xee", b"Adobe")) > 0)
    checked = _check_pixel_count(file, width, height)
    checked = checked.require(has_known_inks, "is a CMYK JPEG without an Adobe segment. Convert it to RGB.")
    return DecodedImage(tf.io.decode_jpeg(checked.content, 3, dct_method="INTEGER_ACCURATE"), exif, xmp)


def decode_png(file: FileBytes, bit_depth: int | None) -> DecodedImage:
    """Decodes the default image. `bit_depth` is that of `ImageCoding`."""
    chunks = file.follow_offsets(8, lambda offset: offset + 12 + file.read_uint(offset, 4))
    types = file.read_string(chunks + 4, 4)
    is_after_pixels = tf.cumsum(tf.cast(types == b"IDAT", tf.int64)) > 0
    # Pillow stops reading at the second frame of an animation.
    is_read = tf.cumsum(tf.cast((types == b"IEND") | (is_after_pixels & (types == b"fcTL")), tf.int64)) == 0
    types = tf.where(is_read, types, b"")
    sample_bits, color_type = file.read_fields(24, [0, 1], 1)

    # libpng ignores a misplaced or oversized tRNS chunk, and Pillow applies it.
    is_transparency = types == b"tRNS"
    transparency = select_last(chunks, is_transparency & ~is_after_pixels, 0)
    palette = select_last(chunks, types == b"PLTE", 0)
    transparency_length = file.read_uint(transparency, 4)
    key = file.read_uint(transparency + 8 + tf.range(0, tf.minimum(transparency_length, 6), 2), 2)
    is_valid_key = (transparency_length == 2 + 2 * color_type) & tf.reduce_all(key < 2**sample_bits)
    is_valid_table = (transparency > palette) & (transparency_length <= file.read_uint(palette, 4) // 3)
    has_transparency = (transparency > 0) & (transparency_length > 0)
    is_valid = tf.where(color_type == 3, is_valid_table, is_valid_key & ((sample_bits < 16) | (color_type == 0)))
    is_single = tf.reduce_sum(tf.cast(is_transparency, tf.int64)) == tf.cast(transparency > 0, tf.int64)
    has_alpha_channel = color_type >= 4
    checked = _check_pixel_count(
        file.require(file.has_string(12, b"IHDR"), "is not a valid PNG."), *file.read_fields(16, [0, 4], 4)
    )
    checked = checked.require(
        has_alpha_channel | (is_single & (is_valid | ~has_transparency)),
        "has an unsupported tRNS chunk. Convert it to 8-bit RGBA.",
    )
    pixels = tf.cond(
        sample_bits == 16,
        lambda: _decode_16_bit_png(checked, color_type == 0, bit_depth),
        lambda: tf.io.decode_png(checked.content, 4),
    )
    # The alpha that TensorFlow adds to an opaque image is 2 ** sample_bits - 1, not 255.
    pixels = pixels[..., : tf.where(has_alpha_channel | has_transparency, 4, 3)]

    is_text = match_any(types, [b"tEXt", b"zTXt", b"iTXt"])

    def find_text_chunk(keyword: bytes) -> tf.Tensor:
        return select_last(chunks, is_text & file.has_string(chunks + 8, keyword + b"\0"), 0)

    def read_exif_profile() -> tf.Tensor:
        """ImageMagick and GIMP write EXIF as three header lines and hexadecimal digits."""
        text = _read_png_text(file, find_text_chunk(b"Raw profile type exif"), len("Raw profile type exif"))
        digits = tf.strings.lower(tf.strings.regex_replace(text, r"^([^\n]*\n){3}|\s", ""))
        codes = tf.cast(tf.io.decode_raw(digits, tf.uint8), tf.int64)
        nibbles = tf.reshape(codes % 16 + 9 * (codes // 64), (-1, 2))
        return join_bytes(16 * nibbles[:, 0] + nibbles[:, 1])

    exif_chunk = select_last(chunks, types == b"eXIf", 0)
    exif_text_chunk = find_text_chunk(b"exif")
    start = tf.maximum(exif_chunk, exif_text_chunk)
    keyword_length = tf.where(start == exif_chunk, tf.constant(0, tf.int64), len(b"exif\0"))
    exif = tf.cond(
        start > 0,
        lambda: file.read_string(start + 8 + keyword_length, file.read_uint(start, 4) - keyword_length),
        read_exif_profile,
    )
    xmp = _read_png_text(file, find_text_chunk(b"XML:com.adobe.xmp"), len("XML:com.adobe.xmp"))
    return DecodedImage(pixels, exif, xmp)


def _read_png_text(file: FileBytes, chunk: tf.Tensor, keyword_length: int) -> tf.Tensor:
    """Returns the text of the tEXt, zTXt or iTXt chunk at offset `chunk`, or an empty string for offset 0."""
    length = tf.maximum(file.read_uint(chunk, 4) * tf.sign(chunk) - keyword_length - 1, 0)
    data = file.read_string(chunk + 8 + keyword_length + 1, length)
    chunk_type = file.read_string(chunk + 4, 4)
    is_compressed = (chunk_type == b"zTXt") | ((chunk_type == b"iTXt") & (tf.strings.substr(data, 0, 1) != b"\0"))
    header_pattern = tf.where(chunk_type == b"iTXt", r"^\C\C\C*?\x00\C*?\x00", tf.where(is_compressed, r"^\C", "^"))
    text = FileBytes(tf.strings.regex_replace(data, header_pattern, "", False), file.index).require(
        ~is_compressed | (length <= MAX_COMPRESSED_TEXT_BYTES),
        f"has more than {MAX_COMPRESSED_TEXT_BYTES:,} bytes of compressed metadata. Remove it.",
    )
    return tf.cond(is_compressed, lambda: tf.io.decode_compressed(text.content, "ZLIB"), lambda: text.content)


def _decode_16_bit_png(file: FileBytes, is_gray: tf.Tensor, bit_depth: int | None) -> tf.Tensor:
    """The graph's counterpart of `image_depth.scale_samples`."""
    decoded = tf.cast(tf.io.decode_png(file.content, 4, tf.uint16), tf.int32)
    alpha = decoded[..., 3:] // 256
    samples = tf.where(is_gray, decoded[..., :3] * tf.sign(alpha), decoded[..., :3] // 256 * BYTE_TO_WORD)
    white = 2 ** (bit_depth or 16) - 1
    peak = tf.reduce_max(samples)
    if bit_depth is None:
        is_scaled_from_bytes = tf.reduce_all(samples % BYTE_TO_WORD == 0) & (is_gray | (peak == 0))
        is_readable = (peak >= int(MIN_PEAK_FRACTION * 2**16)) | is_scaled_from_bytes
    else:
        is_readable = (peak <= min(white, 2**16)) & (is_gray | (bit_depth == 16))
    file = file.require(
        is_readable, "has 16-bit samples whose bit depth is ambiguous or not the model's. Convert it to 8 bits."
    )
    with tf.control_dependencies([file.content]):
        scaled = tf.cast(tf.round(tf.cast(samples, tf.float64) * (255 / white)), tf.uint8)
    return tf.concat([scaled, tf.cast(alpha, tf.uint8)], axis=-1)


def decode_gif(file: FileBytes) -> DecodedImage:
    """Decodes the first frame."""

    def skip_sub_blocks(start: tf.Tensor) -> tf.Tensor:
        def advance(offset: tf.Tensor, length: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            length = file.read_uint(offset, 1)
            return offset + 1 + length, length

        return tf.while_loop(lambda _, length: length > 0, advance, (start, tf.ones_like(start)))[0]

    def get_palette_length(flags: tf.Tensor) -> tf.Tensor:
        return flags // 128 * 3 * 2 ** (flags % 8 + 1)

    global_length = get_palette_length(file.read_uint(10, 1))
    blocks = file.follow_offsets(
        13 + global_length,
        lambda offset: tf.cond(file.has_string(offset, b"!"), lambda: skip_sub_blocks(offset + 2), file.get_size),
    )
    descriptor = select_last(blocks, file.has_string(blocks, b","), 0)
    is_transparency = file.has_string(blocks, b"!\xf9") & (file.read_uint(blocks + 3, 1) % 2 == 1)
    transparent_index = select_last(file.read_uint(blocks + 6, 1), is_transparency, -1)
    left, top, frame_width, frame_height = file.read_fields(descriptor, [1, 3, 5, 7], 2, little_endian=True)
    screen_width, screen_height = file.read_fields(6, [0, 2], 2, little_endian=True)
    width = tf.maximum(screen_width, left + frame_width)
    height = tf.maximum(screen_height, top + frame_height)
    checked = _check_pixel_count(file.require(descriptor > 0, "is a GIF without a frame."), width, height)
    flags = file.read_uint(descriptor + 9, 1)
    local_length = get_palette_length(flags)

    # TensorFlow loads every frame, and makes transparent pixels black. A one-frame copy with a gray
    # palette gives the palette indices instead.
    data_start = descriptor + 10 + local_length
    frame_size = file.read_string(descriptor + 5, 4)
    interlacing = tf.where(flags // 64 % 2 == 1, b"\x40", b"\0")
    data = checked.read_string(data_start, skip_sub_blocks(data_start + 1) - data_start)
    parts = [b"GIF89a", frame_size, b"\x87\0\0" + GRAY_PALETTE + b",\0\0\0\0", frame_size, interlacing, data, b";"]
    indices = tf.cast(tf.io.decode_gif(tf.strings.join(parts))[0, :, :, 0], tf.int32)
    margins = [[top, height - top - frame_height], [left, width - left - frame_width]]
    transparent_index = tf.cast(transparent_index, tf.int32)
    indices = tf.pad(indices, margins, constant_values=tf.maximum(transparent_index, 0))
    is_opaque = indices != transparent_index
    palette = tf.where(
        local_length > 0, file.read_string(descriptor + 10, local_length), file.read_string(13, global_length)
    )
    colors = _apply_palette(FileBytes(palette, file.index), 3, tf.where(is_opaque, indices, 0))
    return DecodedImage(tf.where(is_opaque[..., None], colors, tf.constant(255, tf.uint8)))


def _apply_palette(palette: FileBytes, entry_length: int, indices: tf.Tensor) -> tf.Tensor:
    is_covered = tf.reduce_max(indices) < tf.strings.length(palette.content) // entry_length
    palette = palette.require(is_covered, "has pixels outside its palette. Convert it to RGB.")
    entries = tf.io.decode_raw(palette.content, tf.uint8, fixed_length=256 * entry_length)
    return tf.gather(tf.reshape(entries, (256, entry_length)), indices)


def decode_bmp(file: FileBytes) -> DecodedImage:
    """Decodes uncompressed bitmaps. TensorFlow's decoder ignores palettes and takes padding for alpha."""
    fields = file.read_fields(0, [10, 14, 18, 22, 30, 46, 54, 58, 62, 66], 4, little_endian=True)
    start, header_length, width, height, compression, color_count, *color_masks, alpha_mask = fields
    pixel_bits = file.read_uint(28, 2, little_endian=True)
    is_top_down = height >= 2**31
    height = tf.where(is_top_down, 2**32 - height, height)
    has_masks = (
        (compression == 3) & (pixel_bits == 32) & tf.reduce_all(tf.stack(color_masks) == [0xFF0000, 0xFF00, 0xFF])
    )
    alpha_mask *= tf.cast(has_masks & (header_length >= 56), tf.int64)
    is_supported = (header_length >= 40) & match_any(pixel_bits, [1, 4, 8, 24, 32]) & ((compression == 0) | has_masks)
    file = file.require(
        is_supported & match_any(alpha_mask, [0, 0xFF000000]),
        "is a compressed, 16-bit, OS/2 or non-BGRA BMP. Convert it to PNG.",
    )
    file = _check_pixel_count(file, width, height)
    palette_start = 14 + header_length
    palette_length = 4 * tf.where(color_count > 0, color_count, 2**pixel_bits)
    start = tf.where((start == palette_start) & (pixel_bits <= 8), start + palette_length, start)
    stride = (width * pixel_bits + 31) // 32 * 4
    is_complete = (start >= palette_start) & (start + stride * height <= file.get_size()) & (width * height > 0)
    file = file.require(is_complete, "is a truncated BMP.")
    rows = tf.reshape(tf.io.decode_raw(file.read_string(start, stride * height), tf.uint8), (height, stride))

    def read_indexed_pixels() -> tf.Tensor:
        shifts = tf.cast(tf.range(8 - pixel_bits, -1, -pixel_bits), tf.uint8)
        indices = tf.bitwise.right_shift(rows[..., None], shifts) & tf.cast(2**pixel_bits - 1, tf.uint8)
        palette = FileBytes(file.read_string(palette_start, palette_length), file.index)
        return _apply_palette(palette, 4, tf.cast(tf.reshape(indices, (height, -1))[:, :width], tf.int32))

    def read_direct_pixels() -> tf.Tensor:
        return tf.reshape(rows[:, : width * pixel_bits // 8], (height, width, pixel_bits // 8))

    pixels = tf.cond(pixel_bits <= 8, read_indexed_pixels, read_direct_pixels)
    pixels = tf.gather(pixels, tf.constant([2, 1, 0, 3])[: tf.where(alpha_mask > 0, 4, 3)], axis=2)
    return DecodedImage(tf.reverse(pixels, tf.where([~is_top_down])[:, 0]))


def decode_webp(file: FileBytes) -> DecodedImage:
    """Decodes the first frame."""
    file = FileBytes(file.read_string(0, 8 + file.read_uint(4, 4, little_endian=True)), file.index)

    def get_next_offset(offset: tf.Tensor) -> tf.Tensor:
        return offset + 8 + (file.read_uint(offset + 4, 4, little_endian=True) + 1) // 2 * 2

    chunks = file.follow_offsets(12, get_next_offset)[::-1]  # reversed, since libwebp takes the first of each type
    types = file.read_string(chunks, 4)
    layout = file.read_string(12, 4)
    is_extended = layout == b"VP8X"
    canvas_size = file.read_uint(np.array([24, 27]), 3, little_endian=True) + 1
    lossy_size = file.read_uint(np.array([26, 28]), 2, little_endian=True) % 2**14
    lossless_size = file.read_uint(21, 4, little_endian=True) // [1, 2**14] % 2**14 + 1
    size = tf.where(is_extended, canvas_size, tf.where(layout == b"VP8L", lossless_size, lossy_size))
    checked = file.require(match_any(layout, [b"VP8X", b"VP8L", b"VP8 "]), "is not a valid WebP.")
    checked = _check_pixel_count(checked, size[0], size[1])
    flags = file.read_uint(20, 1) * tf.cast(is_extended, tf.int64)

    def read_metadata(chunk_type: bytes, flag: int) -> tf.Tensor:
        chunk = select_last(chunks, (types == chunk_type) & (flags // flag % 2 == 1), 0)
        return file.read_string(chunk + 8, file.read_uint(chunk + 4, 4, little_endian=True) * tf.sign(chunk))

    # TensorFlow would allocate every frame, so the file is cut after the first.
    frame = select_last(chunks, types == b"ANMF", 0)
    riff_length = get_next_offset(frame) - 8
    parts = [b"RIFF", join_bytes(riff_length // 256 ** np.arange(4) % 256), checked.read_string(8, riff_length)]
    pixels = tf.io.decode_webp(tf.where(frame > 0, tf.strings.join(parts), checked.content))[0]
    return DecodedImage(pixels, read_metadata(b"EXIF", 8), read_metadata(b"XMP ", 4))
