"""Image files."""

import io
import random
import struct
import zlib

import numpy as np
from PIL import Image


def picture(seed, kind="PNG", mode="RGB", size=(37, 52), **options):
    noise = np.random.default_rng(seed).integers(0, 256, (6, 6, 3), np.uint8)
    file = io.BytesIO()
    Image.fromarray(noise).resize(size, Image.BICUBIC).convert(mode).save(file, kind, **options)
    return file.getvalue()


def bmp(depth, height=16, table=b"", has_masks=False, is_old=False):
    """Of noise, 17 pixels wide. `table` is its palette or its masks."""
    header = struct.pack("<IiiHHI20x", 40, 17, height, 1, depth, 3 if has_masks else 0)
    header = (struct.pack("<I4H", 12, 17, height, 1, depth) if is_old else header) + table
    pixels = random.Random(depth).randbytes((17 * depth + 31) // 32 * 4 * abs(height))
    return b"BM" + struct.pack("<I4xI", 14 + len(header + pixels), 14 + len(header)) + header + pixels


def png(depth, is_interlaced):
    """Of noise in colour, 16 pixels square, with a gamma that is to be ignored."""
    passes = [(2, 2), (2, 2), (4, 2), (4, 4), (8, 4), (8, 8), (16, 8)] if is_interlaced else [(16, 16)]
    noise = random.Random(depth).randbytes
    rows = b"".join(b"\0" + noise(width * 3 * depth // 8) for width, height in passes for _ in range(height))
    header = struct.pack(">II5B", 16, 16, depth, 2, 0, 0, is_interlaced)
    chunks = [b"IHDR" + header, b"gAMA" + struct.pack(">I", 100_000), b"IDAT" + zlib.compress(rows), b"IEND"]
    framed = (
        struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def rare_pictures():
    """Forms that Pillow reads, and mostly does not write."""
    noise = random.Random(0).randbytes
    gif = picture(1, "GIF", "P", transparency=3, interlace=False)
    return {
        "from the top.bmp": bmp(24, height=-16),
        "16 colours.bmp": bmp(4, table=noise(64)),
        "old.bmp": bmp(8, table=noise(768), is_old=True),
        "555.bmp": bmp(16),
        "565.bmp": bmp(16, table=struct.pack("<3I", 0xF800, 0x7E0, 0x1F), has_masks=True),
        "deep.png": png(16, False),
        "interlaced.png": png(8, True),
        "clear.png": picture(1, mode="P", transparency=3),
        "small frame.gif": gif[:6] + struct.pack("<HH", 50, 60) + gif[10:],
        "dim.pgm": b"P5\n# comment\n16 16\n100\n" + bytes(each % 101 for each in noise(256)),
    }
