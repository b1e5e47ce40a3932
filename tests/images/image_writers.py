"""Writes valid image files with layouts that Pillow cannot save."""

import struct
import zlib

import numpy as np

PNG_CHANNEL_COUNTS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}


def pack_rows(samples, bits):
    """Returns the big-endian bytes of each row of `samples`, padded to a whole byte."""
    rows = samples.reshape(len(samples), -1, 1).astype(np.int64)
    digits = (rows >> np.arange(bits)[::-1]) & 1
    return [row.tobytes() for row in np.packbits(digits.reshape(len(rows), -1), axis=1)]


def make_png_chunk(chunk_type, data):
    return struct.pack(">I", len(data)) + chunk_type + data + struct.pack(">I", zlib.crc32(chunk_type + data))


def make_png(samples, bits=8, color_type=2, before=(), after=()):
    """`before` and `after` are the `(type, data)` chunks around the pixel data."""
    header = struct.pack(">IIBBBBB", samples.shape[1], len(samples), bits, color_type, 0, 0, 0)
    data = zlib.compress(b"".join(b"\0" + row for row in pack_rows(samples, bits)))
    chunks = [(b"IHDR", header), *before, (b"IDAT", data[:9]), (b"IDAT", data[9:]), *after, (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(make_png_chunk(*chunk) for chunk in chunks)


def make_bmp(samples, bits, palette=b"", masks=(), header_length=40, top_down=False, compression=0):
    height, width = samples.shape[:2]
    rows = [row + bytes(-len(row) % 4) for row in pack_rows(samples, min(bits, 8))]
    fields = width, -height if top_down else height, 1, bits, 3 if masks else compression, 0, 0, 0, len(palette) // 4, 0
    header = struct.pack(f"<IiiHH6I{len(masks)}I", header_length, *fields, *masks).ljust(header_length, b"\0") + palette
    data = b"".join(rows if top_down else rows[::-1])
    return b"BM" + struct.pack("<III", 14 + len(header) + len(data), 0, 14 + len(header)) + header + data


def make_directory(entries, byte_order, next_offset=0):
    """Returns a TIFF directory of `(tag, struct format, value)` entries."""
    data = struct.pack(f"{byte_order}H", len(entries))
    for tag, value_format, value in entries:
        value_type = {"B": 1, "H": 3, "I": 4}[value_format]
        data += struct.pack(f"{byte_order}HHI{value_format}", tag, value_type, 1, value).ljust(12, b"\0")
    return data + struct.pack(f"{byte_order}I", next_offset)


def make_tiff_header(byte_order, directory_offset):
    return {"<": b"II", ">": b"MM"}[byte_order] + struct.pack(f"{byte_order}HI", 42, directory_offset)


def make_exif(orientation, byte_order=">", value_format="H", thumbnail_orientation=3, padding=0):
    """Returns EXIF data whose thumbnail directory comes first. An `orientation` of None omits the main entry."""
    thumbnail = make_directory([(0x0112, "H", thumbnail_orientation)], byte_order) + bytes(padding)
    entries = [(0x0100, "H", 6)] + [(0x0112, value_format, orientation)] * (orientation is not None)
    return make_tiff_header(byte_order, 8 + len(thumbnail)) + thumbnail + make_directory(entries, byte_order, 8)


def make_tiff(samples, bits=None, photometric=1):
    """Returns an uncompressed file in the byte order and sample format of `samples.dtype`."""
    byte_order = ">" if samples.dtype.byteorder == ">" else "<"
    data = b"".join(pack_rows(samples, bits)) if bits else samples.tobytes()
    tags = {256: samples.shape[1], 257: len(samples), 258: bits or 8 * samples.itemsize, 259: 1, 262: photometric}
    tags |= {273: 8, 277: np.atleast_3d(samples).shape[2], 278: len(samples), 279: len(data)}
    tags[339] = "uif".index(samples.dtype.kind) + 1
    directory = make_directory([(tag, "H", value) for tag, value in tags.items()], byte_order)
    return make_tiff_header(byte_order, 8 + len(data)) + data + directory


def make_netpbm(samples, max_value):
    header = f"P{5 if samples.ndim == 2 else 6} {samples.shape[1]} {len(samples)} {max_value}\n"
    return header.encode() + samples.astype(">u2").tobytes()


def insert_jpeg_segments(jpeg, *segments):
    """Inserts `(marker, data)` segments after the start marker."""
    encoded = (struct.pack(">HH", marker, len(data) + 2) + data for marker, data in segments)
    return jpeg[:2] + b"".join(encoded) + jpeg[2:]
