"""--rows gives what pyarrow reads, whoever wrote the file and however."""

import datetime
import decimal
import random

import pytest
from helpers import check_files, contents, files_below, left_out
from packing import pack
from shards import (
    JPEG,
    LAYOUTS,
    MEDIUM,
    PNG,
    WAV,
    arrow,
    images_of,
    lines_of,
    numbered,
    pa,
    parquet,
    picture,
    pictures,
    read,
)
from tools import module_from_pypi

CODECS = ["none", "snappy", "gzip", "zstd", "brotli", "lz4"]


def check_rows(feedfs, s3, objects):
    """From what the scan has cached, and then from the index alone."""
    expected = images_of(s3.put(objects))
    for flags in [(), ("--cache-size", "0")]:
        point = feedfs.mount("--rows", *flags)
        assert files_below(point) == sorted(expected)
        check_files(point, expected)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_of_datasets_with_each_codec(feedfs, s3, layout):
    options = {f"{codec}.parquet": LAYOUTS[layout] | {"compression": codec} for codec in CODECS}
    check_rows(feedfs, s3, {key: parquet(pictures(130, 12_000, key), **how) for key, how in options.items()})


def test_duckdb_and_polars_with_each_codec(feedfs, s3, tmp_path):
    duckdb, polars = module_from_pypi("duckdb", "2.0.1"), module_from_pypi("polars", "2.2.0")
    once = pictures(2100, 300)
    # Repeated values make them choose dictionaries.
    for name, table in [("distinct", once), ("repeated", once.take([row % 7 for row in range(2100)]))]:
        (tmp_path / "in").write_bytes(parquet(table))
        for codec in ["uncompressed", *CODECS[1:]]:
            polars.read_parquet(tmp_path / "in").write_parquet(
                tmp_path / f"polars-{name}-{codec}.parquet", compression=codec, row_group_size=900
            )
            for version in ["V1", "V2"]:
                options = f"COMPRESSION {codec}, PARQUET_VERSION {version}, ROW_GROUP_SIZE 2048"
                out = tmp_path / f"duck-{name}-{codec}-{version}.parquet"
                duckdb.sql(f"COPY (FROM read_parquet('{tmp_path}/in')) TO '{out}' ({options})")
    polars.read_parquet(tmp_path / "in").write_ipc(tmp_path / "polars.arrow")
    expected = images_of(s3.put({path.name: path.read_bytes() for path in tmp_path.glob("*.*")}))
    point = feedfs.mount("--rows")
    assert files_below(point) == sorted(expected)
    check_files(point, expected, sorted(expected)[::7])


def test_arrow_streams_and_files(feedfs, s3):
    objects = {"a.arrow": arrow(pictures(250)), "b.feather": arrow(pictures(250, seed=1), "file", 64)}
    check_rows(feedfs, s3, objects)


@pytest.mark.parametrize("kind", ["tar", "tar.gz", "zip"])
def test_shards_in_an_archive(feedfs, s3, kind):
    shards = {"a.parquet": parquet(pictures(50)), "b.arrow": arrow(pictures(50, seed=1))}
    s3.put({f"set.{kind}": pack(kind, shards)})
    assert contents(feedfs.mount("--expand=merge", "--rows", "--cache-size", "0")) == images_of(shards)


def random_value(generator, earlier):
    choice = generator.random()
    if choice < 0.15 and earlier:
        return generator.choice(earlier)
    size = generator.choice([0, 1, 5, 70, 3000, 3000, 40_000, 150_000 if choice > 0.9 else 9])
    phrase = generator.randbytes(generator.choice([1, 30, 5000]))
    body = (phrase * (size // len(phrase) + 1))[:size] if choice < 0.4 else generator.randbytes(size)
    # Later values begin as earlier ones do, so that compression reaches across them.
    earlier.append((generator.choice(earlier)[:400] if earlier and choice < 0.7 else b"") + body)
    return earlier[-1]


def random_column(generator, rows):
    """Returns it, its depth in lists, and its leaf's path."""
    earlier = []
    kind = generator.choice([pa.binary(), pa.large_binary(), MEDIUM])
    depth, nulls = generator.choice([0, 0, 1, 2]), generator.choice([0, 0.2])

    def cell(level):
        if generator.random() < nulls:
            return None
        if level < depth:
            return [cell(level + 1) for _ in range(generator.randrange(4))]
        value = random_value(generator, earlier)
        return {"bytes": None if generator.random() < nulls else value} if kind == MEDIUM else value

    nested = kind
    for _ in range(depth):
        nested = generator.choice([pa.list_, pa.large_list])(nested)
    return (
        pa.array([cell(0) for _ in range(rows)], nested),
        depth,
        ".list.element" * depth + ".bytes" * (kind == MEDIUM),
    )


def slots_of(cell):
    if isinstance(cell, list):
        return [slot for element in cell for slot in slots_of(element)] or [None]
    return [cell["bytes"] if isinstance(cell, dict) else cell]


def random_shard(generator):
    rows = generator.choice([1, 10, 11, 40])
    columns = {name: random_column(generator, rows) for name in ["a", "b"][: generator.choice([1, 1, 2])]}
    table = pa.table({"number": range(rows)} | {name: column for name, (column, _, _) in columns.items()})
    if generator.random() < 0.15:
        return (
            "arrow",
            arrow(table, generator.choice(["stream", "file"]), generator.choice([1, 7, 100])),
            columns,
        )
    options = {
        "compression": generator.choice([*CODECS, "snappy", "snappy", "none"]),
        "data_page_version": generator.choice(["1.0", "2.0"]),
        "data_page_size": generator.choice([500, 50_000, 1 << 20]),
        "write_batch_size": generator.choice([1, 3, 1024]),
        "row_group_size": generator.choice([3, 16, 1000]),
        "dictionary_pagesize_limit": generator.choice([10_000, 1 << 20]),
        "write_page_checksum": generator.random() < 0.3,
        "store_schema": generator.random() < 0.7,
    }
    encoding = generator.choice([None, None, "PLAIN", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"])
    if encoding:
        options |= {
            "use_dictionary": False,
            "column_encoding": {name + leaf: encoding for name, (_, _, leaf) in columns.items()},
        }
    return "parquet", parquet(table, **options), columns


@pytest.mark.parametrize("seed", range(3))
def test_random_schemas_values_and_options(feedfs, s3, seed):
    generator = random.Random(seed)
    expected, nulls = {}, set()
    for number in range(60):
        extension, data, columns = random_shard(generator)
        s3.put({f"{number}.{extension}": data})
        table = read(data)
        for name, (_, depth, _) in columns.items():
            for row, cell in enumerate(table[name].to_pylist()):
                slots = slots_of(cell)
                for index, value in enumerate(slots):
                    stem = f"{number}-{numbered(row, len(table))}" + f".{name}" * (len(columns) > 1)
                    stem += f".{numbered(index, len(slots))}" * (depth > 0)
                    nulls.add(stem) if value is None else expected.update({stem: value})
    assert left_out(feedfs, "--rows") == dict.fromkeys(nulls, "no_bytes")
    for flags in [(), ("--cache-size", "0")]:
        found = {
            path.rpartition(".")[0]: data for path, data in contents(feedfs.mount("--rows", *flags)).items()
        }
        assert found.keys() == expected.keys()
        assert [stem for stem in expected if found[stem] != expected[stem]] == []


def test_the_extension_is_what_the_bytes_or_else_the_stored_path_show(feedfs, s3):
    cells = [
        (PNG, "wrong.jpg"),
        (WAV, None),
        (b"?", "a/scan.NII.GZ"),
        (b"PK\3\4", "a.npz"),
        (b"?", "../$(x).\n"),
        (b"", None),
    ]
    s3.put({"a.parquet": parquet(pa.table({"file": pa.array(cells, MEDIUM)}))})
    assert feedfs.ls("s3://data", "--rows") == [
        "a-0.png",
        "a-1.wav",
        "a-2.nii.gz",
        "a-3.npz",
        "a-4.bin",
        "a-5.bin",
    ]


def test_values_of_every_type_reach_the_metadata(feedfs, s3):
    same = {
        "count": [-(2**63), None],
        "score": [0.1, 1e300],
        "flag": [True, False],
        "caption": ['a "b"\n\u2028\u732b\\', "007"],
        "digits": ["1", "2"],
        "words": [["a", None], []],
        "objects": [{"box": [[1.5, 2.0]], "kind": ["x"]}, None],
    }
    others = {
        "single": pa.array([0.1, float("nan")], pa.float32()),
        "day": [datetime.date(2024, 1, 31), None],
        "price": [decimal.Decimal("1.50"), None],
        "kind": pa.array(["x", "y"]).dictionary_encode(),
    }
    table = pa.table({"image": [JPEG, PNG], **same, **others})
    s3.put({"a.parquet": parquet(table), "b.arrow": arrow(table)})
    same |= {"single": [0.1, None], "day": ["2024-01-31", None], "price": [1.5, None], "kind": ["x", "y"]}
    assert lines_of(feedfs.mount("--rows", "--metadata") / "metadata.jsonl") == [
        {"file_name": f"{shard}-{row}.{extension}"} | {name: values[row] for name, values in same.items()}
        for shard in "ab"
        for row, extension in enumerate(["jpg", "png"])
    ]


def test_a_value_of_many_megabytes_is_read_from_its_middle(feedfs, s3):
    generator = random.Random(0)
    table = pa.table(
        {"image": pa.array([{"bytes": picture(generator, size)} for size in (100, 20 << 20, 100)], MEDIUM)}
    )
    expected = images_of(
        s3.put(
            {f"{codec}.parquet": parquet(table, compression=codec) for codec in ("none", "snappy", "zstd")}
        )
    )
    feedfs.ls("s3://data", "--rows", "--cache-size", "0")
    point = feedfs.mount("--rows")
    for path, data in expected.items():
        with open(point / path, "rb") as file:
            file.seek(len(data) // 2)
            assert file.read(50) == data[len(data) // 2 :][:50]
    check_files(point, expected)
