"""Writes Parquet and Arrow files, and says by pyarrow's reading what files their rows should be."""

import importlib
import json
import random

from tools import module_from_pypi

pa = module_from_pypi("pyarrow", "22.0.0")  # It still takes Debian's NumPy.
pq = importlib.import_module("pyarrow.parquet")

JPEG, PNG, WAV = b"\xff\xd8\xff\xe0", b"\x89PNG\r\n\x1a\n", b"RIFF\0\0\0\0WAVE"
MEDIUM = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
CLASSES = ["tench", "goldfish", "shark", "hen"]
CUT_BY_CONTENT = {"use_content_defined_chunking": {"min_chunk_size": 256 << 10, "max_chunk_size": 1 << 20}}
# How each version of `datasets` has pyarrow write.
LAYOUTS = {
    "4.0": {"row_group_size": 100},
    "4.1": CUT_BY_CONTENT | {"write_page_index": True},
    "4.6": CUT_BY_CONTENT | {"write_page_index": True, "compression": "none", "use_dictionary": False},
}


def picture(generator, size):
    """Like a JPEG, it has a head that compresses and a body that does not."""
    return JPEG + bytes(range(64)) * 4 + generator.randbytes(generator.randrange(size // 2, size * 3 // 2))


def with_classes(table, **classes):
    features = {name: {"_type": "ClassLabel", "names": names} for name, names in classes.items()}
    return table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})


def pictures(count, size=2000, seed=0, labels=None, **columns):
    generator = random.Random(seed)
    images = [{"bytes": picture(generator, size), "path": f"{seed}_{row}.JPEG"} for row in range(count)]
    labels = labels or [row % len(CLASSES) for row in range(count)]
    return with_classes(
        pa.table({"image": pa.array(images, MEDIUM), "label": labels, **columns}), label=CLASSES
    )


def parquet(table, **options):
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, **options)
    return sink.getvalue().to_pybytes()


def arrow(table, kind="stream", rows=100, **options):
    sink = pa.BufferOutputStream()
    new = pa.ipc.new_stream if kind == "stream" else pa.ipc.new_file
    with new(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=rows)
    return sink.getvalue().to_pybytes()


def read(data):
    if data.startswith(b"PAR1"):
        return pq.read_table(pa.BufferReader(data))
    return (pa.ipc.open_file if data.startswith(b"ARROW1") else pa.ipc.open_stream)(data).read_all()


def numbered(number, count):
    return str(number).zfill(len(str(count - 1)))


def images_of(objects):
    """The files that the column `image` of each should give."""
    files = {}
    for key, data in objects.items():
        cells = read(data)["image"].to_pylist()
        for row, cell in enumerate(cells):
            files[f"{key.rpartition('.')[0]}-{numbered(row, len(cells))}.jpg"] = cell["bytes"]
    return files


def lines_of(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]
