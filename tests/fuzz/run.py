"""Runs fuzz targets from their seeds. Each one's corpus, log and findings stay below BUILD/runs."""

import argparse
import bz2
import gzip
import io
import lzma
import os
import re
import struct
import subprocess
import sys
import tarfile
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import zstandard

TEXT = b"a few words, and a few more words " * 4


def tar(kind):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w", format=kind) as archive:
        for name in ("a/b.txt", "long/" * 25 + "\xe9"):
            member = tarfile.TarInfo(name)
            member.size = len(TEXT)
            archive.addfile(member, io.BytesIO(TEXT))
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.LNKTYPE, "a/b.txt"
        archive.addfile(link)
    return file.getvalue().rstrip(b"\0") + bytes(1500)


def sparse_tar():
    member = tarfile.TarInfo("holes")
    member.size = 4
    member.pax_headers = {
        "GNU.sparse.size": "900",
        "GNU.sparse.numblocks": "2",
        "GNU.sparse.map": "5,1,700,3",
    }
    return member.tobuf() + b"abcd".ljust(1536, b"\0")


def zip_file(method, zip64=False):
    file = io.BytesIO()
    limit, zipfile.ZIP64_LIMIT = zipfile.ZIP64_LIMIT, 10 if zip64 else zipfile.ZIP64_LIMIT
    with zipfile.ZipFile(file, "w", method) as archive:
        archive.writestr("a/b.txt", TEXT)
        archive.writestr("\xe9\\c", b"")
    zipfile.ZIP64_LIMIT = limit
    return file.getvalue()


def blocks_of(export):
    """The kind and the unpacked bytes of each."""
    rest = io.BytesIO(export.read_bytes().partition(b"\n")[2][:-16])
    while kind := rest.read(1):
        size = shift = 0
        while (byte := rest.read(1)[0]) & 128:
            size, shift = size | (byte & 127) << shift, shift + 7
        yield kind, zstandard.ZstdDecompressor().decompressobj().decompress(rest.read(size | byte << shift))


def page(kind, slots, encoding, body, unpacked=None):
    """Of Parquet, with numbers below 64. Kind 0 is data, and 2 a dictionary."""
    sizes = [0x15, 2 * kind, 0x15, 2 * (unpacked or len(body)), 0x15, 2 * len(body)]
    fields = [0x15, 2 * slots, 0x15, 2 * encoding] + ([] if kind else [0x15, 6, 0x15, 6])
    return bytes([*sizes, 0x4C if kind else 0x2C, *fields, 0, 0]) + body


VALUES = b"\4\0\0\0abcd\4\0\0\0abcd"
SNAPPY = b"\x10\x1c\4\0\0\0abcd\x11\x08"  # Of those.
TWOS = b"\x80\1\4\2\4" + bytes(5)  # Two lengths of 2, as deltas.
EXPORTS = [list(blocks_of(path)) for path in (Path(__file__).parents[1] / "fixtures").glob("*.export")]
SEEDS = {
    "address": [
        b"https://user:word@example.org:81/a%20b/shard-{00..12}.tar?sig=x ../c?d",
        b"https://bucket.s3.eu-west.amazonaws.com/a/{b,c}/\\{d",
        b"https://s3.console.aws.amazon.com/s3/buckets/bucket?prefix=a/",
        b"https://huggingface.co/datasets/owner/name/tree/main/a",
        b"https://account.blob.core.windows.net/container/a",
        b"hf://datasets/owner/name@refs/convert/parquet/a",
    ],
    "settings": [
        b"[profile 'a']\r\nregion = x # y\ns3 =\n  addressing_style = path\ncredential_process = a \"b c\"",
        b"1.5 TiB",
        b"1h30m",
        b"36 35 0:40 / /mnt/a\\040b ro shared:1 - fuse.feedfs s3://a ro,user_id=1000\n",
        b"State:\tD\nSigPnd:\t0100\nShdPnd:\t0\nSigBlk:\t0\nSigIgn:\t0\nSigCgt:\t2\n",
        b"AccountName=abc;AccountKey=YQ==;BlobEndpoint=http://127.0.0.1:1/abc;SharedAccessSignature=sig=1",
    ],
    "listing": [
        b"<ListBucketResult><EncodingType>url</EncodingType><IsTruncated>true</IsTruncated>"
        b"<NextContinuationToken>t</NextContinuationToken><Contents><Key>train/a+b</Key><ETag>1</ETag>"
        b"<Size>2</Size><LastModified>2024-01-01T00:00:00.000Z</LastModified></Contents></ListBucketResult>",
        b"<ListVersionsResult><Version><Key>train/a</Key><VersionId>v</VersionId><ETag>1</ETag></Version>"
        b"</ListVersionsResult>",
        b'<title>Index of /data/</title><pre><a href="../">../</a>\n'
        b'<a href="a%20b">a b</a>  01-Jan-2024 00:00  12\n<a href="c/">c/</a></pre>',
        b'[{"name": "a", "type": "file", "size": 1, "mtime": "Mon, 01 Jan 2024 00:00:00 GMT"}]',
        b"bytes 0-9/100",
        b"2024-01-01T00:00:00.5+01:00",
        b"Mon, 01 Jan 2024 00:00:00 GMT",
    ],
    "labels": [
        b'\xef\xbb\xbfTitle\r\n\r\nfile;label;n\r\na.jpg;"x\ny";1,5\r\nb.jpg;TRUE;1.000,25\r\n',
        "file\tlabel\n\xe9\t007\n".encode("utf-16"),
        b'{"file": "a", "labels": ["x", 1], "box": {"w": 1.5}}\n{"file": "b"}\n',
        b'{"images": [{"id": 1, "file_name": "a"}], "annotations": [{"image_id": 1, "category_id": 2}],'
        b'"categories": [{"id": 2, "name": "dog"}]}',
        b"url,path,size\nhttp://127.0.0.1/a?x=1,b,3\n",
    ],
    "annotations": [
        b'{"info": {}, "images": [{"id": 1, "file_name": "a"}, {"id": "2", "coco_url": "http://h/x/b.jpg"}],'
        b'"annotations": [{"id": 5, "image_id": 1.0, "area": NaN}], "categories": [{"id": 2}]}',
        b'{"annotations": [{"image_id": 1, "file_name": "m", "segments_info": []}],'
        b'"images": [{"id": 1, "file_name": "a"}]}',
        b'{"file_name": "a.jpg", "mask_file_name": "m\\u00e9"}\r\n\n{"file_names": ["b", "c"], "n": 1e9}\n',
        b'file_name,text\r\na.jpg,"x\ny"\r\n"b.jpg",z\r\n',
        b"1|a b|c\n2|d|e\n",
        b"path: ../d # c\ntrain: &a [x, y]\nval: *a\nnames:\n  0: cat\n  1: 'dog'\nkpt_shape: [17, 3]\n",
    ],
    "picture": [
        b"BM\0\0\0\0\0\0\0\0\x3e\0\0\0" + struct.pack("<IiiHH24x", 40, 3, -2, 1, 1) + bytes(range(16)),
        b"GIF89a\2\0\2\0\x80\0\0abcdef!\xf9\4\1\0\0\1\0,\0\0\0\0\2\0\2\0\x40\2\2\x84Q\0;",
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1\0\0\0\1\x08\0\0\0\0crc.\0\0\0\nIDAT"
        + zlib.compress(bytes(2)),
        b"P6 # a\n1 1 99 abc",
    ],
    "reply": [
        b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 206 Part\r\nContent-Length:2\r\nConnection: close\r\n\r\nab",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2;x\r\nab\r\n0\r\nA: b\r\n\r\n",
    ],
    "workbook": [
        b'<w><workbookPr date1904="1"/><sheets><sheet name="a" r:id="1"/></sheets></w>|'
        b'<r><r Id="1" Target="s"/></r>|<s><si><t>a</t></si><si><r><t>b</t></r></si></s>|'
        b'<s><numFmts><n numFmtId="164" formatCode="[x]000"/></numFmts>'
        b'<cellXfs><xf numFmtId="14"/><xf numFmtId="164"/></cellXfs></s>|'
        b'<w><sheetData><row><c r="B1" t="s"><v>1</v></c><c s="0"><v>45000.5</v></c><c s="1"><v>7</v></c>'
        b'<c t="inlineStr"><is><t>c</t></is></c><c t="b"><f>1</f><v>1</v></c></row></sheetData></w>'
    ],
    "recipe": [
        b"{label}/{{x}}{upper(name)}",
        b"train=80,val=20.5%",
        b"12.5%",
        b"\"label\" = 7 OR ext IN ('a')",
    ],
    "zip": [zip_file(method) for method in (0, 8, 12, 14)] + [zip_file(8, zip64=True)],
    "tar": [tar(kind) for kind in (tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT)]
    + [sparse_tar() * 2],
    "stream": [b"\0" + codec.compress(TEXT) * 2 for codec in (gzip, bz2, lzma, zstandard)]
    + [b"\4\3\0ab" + zlib.compress(TEXT)[2:]],
    # One row group of one column, whose chunk is 100 bytes at 4.
    "parquet": [bytes.fromhex("1502 391c 191c 2608 1c 76c801 2608 000000 00")],
    "pages": [
        b"\0\0\0\2\2" + page(0, 2, 0, VALUES),
        b"\0\1\1\2\2" + page(0, 2, 0, b"\2\0\0\0\4\0\2\0\0\0\4\1" + VALUES),
        b"\1\0\0\3\3" + page(2, 2, 0, SNAPPY, 16) + page(0, 3, 8, b"\3\x08\1\3\5", 3),
        b"\3\0\0\2\2" + page(0, 2, 0, zstandard.compress(VALUES), 16),
        b"\5\0\0\2\2" + page(0, 2, 0, b"\xf0\1" + VALUES, 16),
        b"\0\0\0\2\2" + page(0, 2, 6, TWOS + b"abcd"),
        b"\0\0\0\2\2" + page(0, 2, 7, b"\x80\1\4\2\0\2" + bytes(4) + TWOS + b"abcd"),
        # Version 2, with levels of its own.
        b"\0\1\0\2\2" + bytes.fromhex("1506 1524 1524 5c 1504 1500 1504 1500 1504 1500 0000 0401") + VALUES,
    ],
    "snappy": [b"\x0a\5" + SNAPPY],
    "records": [block for export in EXPORTS for _, block in export]
    + [struct.pack("<IQI", 1, 7, 10) + b"a/b.jpg\0c\0"],  # An announcement.
    "arrays": [
        b"\x93NUMPY\1\0\x38\0{'descr': '%s', 'fortran_order': True, 'shape': (2,3)}" % kind + bytes(48)
        for kind in (b"<f2", b">f8", b"|u1")
    ]
    + [path.read_bytes() for path in (Path(__file__).parents[1] / "fixtures").glob("*.scores")],
    "export": [b"NEXT".join(kind + block for kind, block in export) for export in EXPORTS],
}


def run(build, target, seconds):
    """Returns whether it found nothing."""
    folder = build / "runs" / target
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[target]):
        (folder / "corpus" / f"seed-{number}").write_bytes(seed)
    # A decoder may reserve a window of 2 GiB, which it touches only as it unpacks.
    flags = [f"-max_total_time={seconds}", "-timeout=30", "-malloc_limit_mb=2200", "-rss_limit_mb=4096"]
    with open(folder / "log", "w") as log:
        result = subprocess.run(
            [build / "bin/fuzzer", *flags, "corpus"],
            cwd=folder,
            env=os.environ | {"FEEDFS_FUZZ_TARGET": target},
            stderr=log,
        )
    done = re.search(r"^Done (\d+) runs", (folder / "log").read_text(errors="replace"), re.MULTILINE)
    clean = result.returncode == 0 and done
    print(
        f"{target}: {int(done[1]):,} inputs" if clean else f"{target}: FAILED, see {folder}/log", flush=True
    )
    return bool(clean)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("targets", nargs="*", help=f"of {', '.join(SEEDS)} [all]")
    parser.add_argument("--seconds", type=int, default=600, help="for each [600]")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="at once [one a core]")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.targets) - set(SEEDS):
        parser.error(f"there is no target {unknown.pop()}")
    with ThreadPoolExecutor(arguments.jobs) as pool:
        build, targets = arguments.build.resolve(), arguments.targets or SEEDS
        sys.exit(not all(list(pool.map(lambda target: run(build, target, arguments.seconds), targets))))


if __name__ == "__main__":
    main()
