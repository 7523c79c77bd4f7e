"""Makes archives in memory."""

import bz2
import gzip
import io
import lzma
import random
import struct
import tarfile
import zipfile
import zlib

import zstandard

COMPRESSORS = {
    "tar": bytes,
    "tar.gz": lambda data: gzip.compress(data, 1),
    "tar.zst": zstandard.ZstdCompressor(write_checksum=True).compress,
    "tar.bz2": lambda data: bz2.compress(data, 1),
    "tar.xz": lambda data: lzma.compress(data, preset=0),
}


def link(target, kind=tarfile.SYMTYPE):
    return {"type": kind, "linkname": target}


def tar_of(members, **options):
    """`members` maps names to bytes or to a header's fields. As pairs, it can repeat a name."""
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w", **options) as tar:
        for name, data in members.items() if isinstance(members, dict) else members:
            info = tarfile.TarInfo(name)
            for field, value in (data if isinstance(data, dict) else {"size": len(data)}).items():
                setattr(info, field, value)
            tar.addfile(info, None if isinstance(data, dict) else io.BytesIO(data))
    return out.getvalue()


def zip_of(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(out := io.BytesIO(), "w", method, compresslevel=1) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return out.getvalue()


def pack(kind, members):
    if kind.endswith("zip"):
        return zip_of(members, zipfile.ZIP_STORED if kind == "stored.zip" else zipfile.ZIP_DEFLATED)
    return COMPRESSORS[kind](tar_of(members))


def entry(name, data, **fields):
    """For `raw_zip`."""
    defaults = {"packed": data, "size": len(data), "crc": zlib.crc32(data), "extra": b""}
    return {"name": name, "method": 0, "flags": 0} | defaults | fields


def raw_zip(*entries):
    """A zip from DOS, with fields that zipfile would not write."""
    body = directory = b""
    for each in entries:
        name, extra, packed = each["name"], each["extra"], each["packed"]
        sizes = (each["crc"], len(packed), each["size"], len(name), len(extra))
        common = struct.pack("<5H3L2H", 20, each["flags"], each["method"], 0, 33, *sizes)
        place = struct.pack("<3H2L", 0, 0, 0, 0, each.get("offset", len(body)))
        directory += b"PK\1\2\x14\0" + common + place + name + extra
        body += b"PK\3\4" + common + name + extra + packed
    end = struct.pack("<4H2LH", 0, 0, len(entries), len(entries), len(directory), len(body), 0)
    return body + directory + b"PK\5\6" + end


def flipped(data, offset):
    return data[:offset] + bytes([data[offset] ^ 0x55]) + data[offset + 1 :]


def prose(size, seed=0):
    """Bytes that compress, and refer far back."""
    generator = random.Random(seed)
    words = [generator.randbytes(generator.randrange(2, 20)).hex().encode() for _ in range(2000)]
    return b" ".join(generator.choices(words, k=size // 10 + 1))[:size]


LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 12345\n" % (b"0" * 64)
