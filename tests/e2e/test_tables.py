"""Tables of labels as people save them give the clean table's result, or say why they cannot."""

import bz2
import datetime
import gzip
import io
import json
import lzma
import random
import zipfile

import openpyxl
import pytest
import zstandard
from helpers import contents, left_out

BY_LABEL = ["--layout", "{label}/{name}"]
NAMES = [f"{letter}.jpg" for letter in "abcd"]


@pytest.fixture
def table(feedfs, s3, tmp_path):
    """Saves one, and returns the arguments that join it."""
    s3.put({name: name.encode() for name in NAMES})

    def save(text):
        (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return ["s3://data", "--labels", tmp_path / "t.csv"]

    return save


def column(cells, delimiter=","):
    return f"file{delimiter}x\n" + "".join(
        f'{name}{delimiter}"{cell}"\n' for name, cell in zip(NAMES, cells, strict=False)
    )


def test_a_cell_keeps_its_text(feedfs, table):
    tags = table("file,tags\na.jpg,101 205\nb.jpg,205 310\n")
    assert feedfs.ls(*tags, "--label-from", "split(tags, ' ')", *BY_LABEL) == [
        "101/a.jpg",
        "205/a.jpg",
        "205/b.jpg",
        "310/b.jpg",
    ]
    for cells in (
        ["1.10", "1.1", "1e3", "+5"],
        ["1,5", "1.000,25", "007", "7"],
        ["TRUE", "false", "True", "FALSE"],
    ):
        expected = sorted(f"{cell}/{name}" for name, cell in zip(NAMES, cells, strict=True))
        assert feedfs.ls(*table(column(cells)), "--layout", "{x}/{name}") == expected
        assert feedfs.ls(*table(column(cells)), "--label-from", "x", *BY_LABEL) == expected


@pytest.mark.parametrize("word", ["file", "image", "label", "id", "path", "filename"])
@pytest.mark.parametrize("header", ["", "Bild,label\n", "My labels\n\nBild,label\n"])
def test_a_row_that_names_a_file_is_no_header(feedfs, table, word, header):
    rows = f"{header}a.jpg,cat\nb.jpg,dog\nc.jpg,{word}\nd.jpg,cat\n"
    assert feedfs.ls(*table(rows), *BY_LABEL) == ["cat/a.jpg", "cat/d.jpg", "dog/b.jpg", f"{word}/c.jpg"]


def test_quotes_in_a_table_with_no_quoting_merge_no_rows(feedfs, table):
    rows = 'file\ttext\na.jpg\t"Come in\nb.jpg\tNo.\nc.jpg\tWe left."\nd.jpg\tEnd\n'
    assert feedfs.ls(*table(rows), "--layout", "{stem} {text}") == [
        'a "Come in',
        "b No.",
        'c We left."',
        "d End",
    ]
    assert "a quote on line 2" in feedfs.fail("ls", *table(rows.replace("\t", ",")))
    poem = table('file\ttext\na.jpg\t"Come in\nand stay."\nb.jpg\tNo.\n')
    assert feedfs.ls(*poem, "--where", "text LIKE 'Come%stay.'") == ["a.jpg"]


DATE_SPELLINGS = [
    *(
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y.%m.%d",
        "%Y%m%d",
        "%Y-%-m-%-d",
        "%d/%m/%Y",
        "%-m/%-d/%Y",
        "%d.%m.%Y",
        "%d-%m-%Y",
    ),
    *("%d %b %Y", "%d-%b-%Y", "%B %-d, %Y", "%A, %d %B %Y", "%Y-%m-%dT%H:%M:%SZ", "%-m/%-d/%Y %-I:%M %p"),
    *("%Y:%m:%d %H:%M:%S", "%a, %d %b %Y %H:%M:%S GMT"),
]


@pytest.mark.parametrize("spelling", DATE_SPELLINGS)
def test_dates_compare_as_dates(feedfs, s3, spelling):
    generator = random.Random(spelling)
    days = {
        f"{i}.jpg": datetime.date(2023, 6, 1) + datetime.timedelta(generator.randrange(500))
        for i in range(60)
    }
    days["0.jpg"] = datetime.date(2024, 3, 1)
    s3.put(dict.fromkeys(days, b""))
    rows = "file,taken\n" + "".join(f'{name},"{day:{spelling}}"\n' for name, day in days.items())
    for where, holds in {
        "taken >= '2024-03-01'": lambda day: day >= "2024-03-01",
        "taken = '2024-03-01'": lambda day: day == "2024-03-01",
        "taken BETWEEN '2023-12-09' AND '2024-03-01'": lambda day: "2023-12-09" <= day <= "2024-03-01",
        "'2024-02' > taken": lambda day: day < "2024-02",
        "strftime('%Y', taken) = '2023'": lambda day: day < "2024",
        "substr(trim(taken), 1, 7) = '2024-03'": lambda day: day.startswith("2024-03"),
        "taken LIKE '%-03-%' AND taken REGEXP '^2024'": lambda day: day.startswith("2024-03"),
    }.items():
        expected = sorted(name for name, day in days.items() if holds(day.isoformat()))
        assert feedfs.ls("s3://data", "--labels", "-", "--where", where, input=rows) == expected, where


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["01/02/2024", "03/04/2024"], "the day or the month first"),
        (["31/01/2024", "01/31/2024", "03/04/2024"], "the day or the month first"),
        (["31/01/24", "01/04/24"], "'31/01/24'"),
        (["2024-01-31", "31 janv. 2024"], "'31 janv. 2024'"),
        (["2024-01-31", "30/02/2024"], "'30/02/2024'"),
        (["45322", "45400"], "'45322'"),
    ],
)
def test_a_date_that_cannot_be_read_is_an_error(feedfs, table, cells, words):
    assert words in feedfs.refusal("ls", *table(column(cells)), "--where", "x >= '2024-03-01'")


@pytest.mark.parametrize(
    ("group", "mark", "delimiter"),
    [
        ("", ".", ","),
        (",", ".", ","),
        ("", ",", ";"),
        (".", ",", ";"),
        (" ", ",", "\t"),
        ("\u202f", ",", ";"),
        ("'", ".", ";"),
    ],
)
def test_numbers_compare_as_numbers(feedfs, s3, group, mark, delimiter):
    generator = random.Random(group + mark)
    numbers = {
        f"{i}.jpg": generator.randrange(-9999, 9999) * generator.choice([1, 7, 1000]) / 100 for i in range(60)
    }
    s3.put(dict.fromkeys(numbers, b""))
    marks = {ord(","): group, ord("."): mark}
    rows = f"file{delimiter}x\n" + "".join(
        f'{name}{delimiter}"{f"{number:,.2f}".translate(marks)}"\n' for name, number in numbers.items()
    )
    for where, holds in {
        "x > 99.5": lambda x: x > 99.5,
        "path IN (SELECT path FROM (SELECT path, x AS y FROM files) WHERE y > 9)": lambda x: x > 9,
        "trim(x) COLLATE NOCASE > 9": lambda x: x > 9,
        "x BETWEEN -50 AND 1200": lambda x: -50 <= x <= 1200,
        "abs(x) * 2 < size + 900": lambda x: abs(x) < 450,
        f"x IN ({numbers['0.jpg']}, 1e9)": lambda x: x == numbers["0.jpg"],
    }.items():
        expected = sorted(name for name, number in numbers.items() if holds(number))
        assert feedfs.ls("s3://data", "--labels", "-", "--where", where, input=rows) == expected, where


@pytest.mark.parametrize("cell", ["1,234", "12%", "$5", "5 kg"])
def test_a_number_that_cannot_be_read_is_an_error(feedfs, table, cell):
    assert f"'{cell}'" in feedfs.refusal("ls", *table(column(["7", cell])), "--where", "x > 6")


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ("rtrim(x, '%') > 9", "CAST"),
        ("9 < replace(x, '%', '')", "CAST"),
        ("CAST(x AS date) > 1", "date("),
        ("x = true", "'5%'"),
    ],
)
def test_a_comparison_that_cannot_be_meant_is_an_error(feedfs, table, where, words):
    assert words in feedfs.refusal("ls", *table(column(["5%", "10%"])), "--where", where)


@pytest.mark.parametrize("first", ["z.png", "gone.jpg"])
def test_a_first_row_for_a_file_that_is_gone_is_no_header(feedfs, table, first):
    assert feedfs.ls(*table(f"{first},ant\na.jpg,cat\n"), *BY_LABEL) == ["cat/a.jpg"]


@pytest.mark.parametrize("folder", ["train", "images"])
def test_a_key_that_matches_two_samples_is_an_error(feedfs, s3, folder):
    s3.put({f"{part}/{i}.jpg": f"{part}{i}".encode() for part in (folder, "test") for i in (1, 2)})
    rows = "file,label\n1.jpg,cat\n2.jpg,dog\n"
    message = feedfs.refusal("ls", "s3://data", "--labels", "-", input=rows)
    assert f"'{folder}/1.jpg'" in message and "'test/1.jpg'" in message and "--where" in message
    chosen = feedfs.ls("s3://data", "--labels", "-", "--where", "dir != 'test'", *BY_LABEL, input=rows)
    assert chosen == ["cat/1.jpg", "dog/2.jpg"]


@pytest.mark.parametrize(
    ("encoding", "label"), [("cp1252", "café"), ("cp932", "表示"), ("koi8-r", "кот"), ("utf-16le", "é")]
)
def test_an_encoding_is_never_guessed(feedfs, table, encoding, label):
    arguments = [*table(f"file,label\na.jpg,x\nb.jpg,{label}\n".encode(encoding)), *BY_LABEL]
    message = feedfs.fail("ls", *arguments)
    assert "--encoding" in message and ("line 1" if encoding == "utf-16le" else "line 3") in message
    feedfs.create("v", *arguments, "--encoding", encoding)
    assert feedfs.ls("view://v") == sorted(["x/a.jpg", f"{label}/b.jpg"])
    for saved_as in (encoding, "utf-8-sig", "utf-16"):
        table(f"file,label\nc.jpg,{label}\n".encode(saved_as))
        feedfs.run("view", "refresh", "v")
        assert feedfs.ls("view://v") == [f"{label}/c.jpg"]


def test_an_unknown_encoding_is_refused(feedfs, table):
    assert "klingon" in feedfs.fail("ls", *table("file,label\na.jpg,x\n"), "--encoding", "klingon", code=2)


@pytest.mark.parametrize("command", ["mount", "run"])
def test_a_table_may_come_from_a_process_substitution(feedfs, table, tmp_path, command):
    table("file,label\na.jpg,cat\n")
    point = feedfs.new_point()
    script = '"$0" "$1" s3://data "$2" --layout "{label}/{name}" --labels <(cat "$3") "${@:4}"'
    rest = ["--", "cat", point / "cat/a.jpg"] if command == "run" else []
    output = feedfs.shell(script, command, point, tmp_path / "t.csv", *rest).stdout
    assert output == "a.jpg" if rest else contents(point) == {"cat/a.jpg": b"a.jpg"}


def records(feedfs, *arguments):
    return {record.pop("path"): record for record in map(json.loads, feedfs.ls(*arguments, "--json"))}


def labels_of(feedfs, *arguments, column="label"):
    return {
        path: each[column] for path, each in records(feedfs, *arguments).items() if each[column] is not None
    }


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("header", [[], ["image label"]])
@pytest.mark.parametrize("extension", [".jpg", ""])
def test_a_list_whose_names_have_spaces(feedfs, s3, table, end, header, extension):
    stems = ["a1", *(f"x/{i}" for i in range(250)), "c (1)", "my dir/two  spaces 2"]
    s3.put({f"{stem}.jpg": b"" for stem in stems})
    lines = [*header, *(f"{stem}{extension} {len(stem)}" for stem in [*stems, "gone too"])]
    assert labels_of(feedfs, *table(end.join(lines))) == {f"{stem}.jpg": str(len(stem)) for stem in stems}


@pytest.mark.parametrize("cells", [[" 1 -1", "-1  1"], ["1 2", "3 4"]])
def test_celeba_s_attributes(feedfs, table, cells):
    arguments = table(f"2\r\n5_o_Clock_Shadow Smiling \r\na.jpg {cells[0]}\r\nb.jpg {cells[1]}\r\n")
    assert labels_of(feedfs, *arguments, column="Smiling") == {
        "a.jpg": cells[0].split()[1],
        "b.jpg": cells[1].split()[1],
    }


def test_keys_without_any_of_several_extensions_and_keys_of_folders(feedfs, s3, tmp_path):
    s3.put({f"nii/p{i:02}.nii.gz": b"" for i in range(30)})
    s3.put({f"dcm/s{i:02}/t1/{k}.dcm": b"" for i in range(30) for k in range(3)})
    for source, letter, header in (("nii", "p", "id,label\n"), ("dcm", "s", "id,label\n"), ("dcm", "s", "")):
        (tmp_path / "t.csv").write_text(
            header + "".join(f"{letter}{i:02},{'xy'[i % 2]}\n" for i in range(30))
        )
        arguments = [f"s3://data/{source}", "--labels", tmp_path / "t.csv"]
        paths = feedfs.ls(arguments[0])
        assert labels_of(feedfs, *arguments) == {path: "xy"[int(path[1:3]) % 2] for path in paths}
    feedfs.create("scans", *arguments)
    assert len({path[:5] for path in feedfs.ls("view://scans", "--split", "a=1,b=1")}) == 30
    s3.put({"dcm/again/s01/0.dcm": b""})
    assert "both the folders" in feedfs.refusal("ls", "s3://data", *arguments[1:])


def test_labels_that_name_class_folders_are_no_keys(feedfs, s3, table):
    s3.put({"cat/1.png": b"", "dog/2.png": b""})
    assert "no column holds" in feedfs.refusal("ls", *table("id,kind\n7,cat\n8,cat\n9,dog\n"))
    assert labels_of(feedfs, *table("wnid,label\ncat,feline\ndog,canine\n")) == {
        "cat/1.png": "feline",
        "dog/2.png": "canine",
    }


@pytest.mark.parametrize(("prefix", "flags"), [("s", []), ("", []), ("", ["--on", "id"])])
def test_numbers_that_match_slices_by_chance_lose_to_keys_of_folders(feedfs, s3, prefix, flags):
    s3.put({f"{prefix}{i}/{k}.dcm": b"" for i in range(8) for k in range(9)})
    rows = "id,visits,label\n" + "".join(f"{prefix}{i},{i % 2},{'xy'[i % 8 // 4]}\n" for i in range(9))
    found = map(json.loads, feedfs.ls("s3://data", "--labels", "-", *flags, "--json", input=rows))
    assert {each["path"]: each["label"] for each in found} == {
        path: "xy"[int(path[-7]) // 4] for path in s3.objects
    }


def test_the_numbers_of_rows_are_no_keys_of_class_folders(feedfs, s3):
    s3.put({f"{i % 3}/img{i}.png": b"" for i in range(30)})
    rows = "id,label\n" + "".join(f"{i},{'xy'[i % 2]}\n" for i in range(30))
    assert "--on id" in feedfs.refusal("ls", "s3://data", "--labels", "-", input=rows)
    assert (
        len(feedfs.ls("s3://data", "--labels", "-", "--on", "id", "--where", "label = 'y'", input=rows)) == 10
    )


@pytest.mark.parametrize(("title", "name"), [("folder", "n0144076{}"), ("class_id", "c{}")])
def test_a_table_of_classes_makes_no_class_one_sample(feedfs, s3, title, name):
    s3.put({f"{name.format(i)}/{k}.jpg": b"" for i in range(4) for k in range(20)})
    rows = f"{title},kind\n" + "".join(f"{name.format(i)},{'xy'[i % 2]}\n" for i in range(4))
    assert len(feedfs.ls("s3://data", "--labels", "-", "--sample", "8", input=rows)) == 8


def test_the_last_cell_of_a_list_may_have_spaces(feedfs, table):
    for other in ("tabby cat", "cat"):
        rows = f"file label\na.jpg golden retriever\nb.jpg {other}\n"
        assert labels_of(feedfs, *table(rows)) == {"a.jpg": "golden retriever", "b.jpg": other}


def zipped(data):
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as writer:
        writer.writestr("labels.csv", data)
        writer.writestr("__MACOSX/._labels.csv", b"\0")
    return archive.getvalue()


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zstandard.compress, zipped])
def test_a_compressed_table(feedfs, table, pack):
    packed = pack(b"file,label\na.jpg,cat\n" + b"".join(b"%d.jpg,dog\n" % i for i in range(30000)))
    assert labels_of(feedfs, *table(packed)) == {"a.jpg": "cat"}
    assert "damaged or cut short" in feedfs.refusal("ls", *table(packed[: len(packed) * 3 // 4]))


def test_a_gzip_s_checksums_count(feedfs, table):
    members = gzip.compress(b"file,label\na.jpg,cat\n", 0) + gzip.compress(b"b.jpg,dog\n", 0)
    assert labels_of(feedfs, *table(members + bytes(9))) == {"a.jpg": "cat", "b.jpg": "dog"}
    for word in (b"cat", b"dog"):
        assert "damaged or cut short" in feedfs.refusal("ls", *table(members.replace(word, b"cow")))


def test_a_workbook(feedfs, s3, table):
    s3.put({"007.jpg": b""})
    book = openpyxl.Workbook()
    book.active.sheet_state = "hidden"
    book.active.append(["a.jpg", "old"])
    sheet = book.create_sheet("Labels")
    book.active = sheet
    for row in (
        ["Labels, second round"],
        [],
        ["file", "label", "score", "seen", "good"],
        ["a", 'caf\u00e9, "noir"', 0.1 + 0.2, datetime.date(2024, 2, 1), True],
        ["b", None, 3, datetime.datetime(2024, 2, 1, 13, 5), False],
        [7, "007"],
    ):
        sheet.append(row)
    sheet["A6"].number_format = "000"
    book.save(file := io.BytesIO())
    found = records(feedfs, *table(file.getvalue()))
    assert [
        [found[path][key] for key in ("label", "score", "seen", "good")]
        for path in ("a.jpg", "b.jpg", "007.jpg")
    ] == [
        ['caf\u00e9, "noir"', "0.3", "2024-02-01", "true"],
        [None, "3", "2024-02-01 13:05:00", "false"],
        ["007", None, None, None],
    ]
    sheet["B5"] = "=B4"
    book.save(file := io.BytesIO())
    assert "the formula in 'B5'" in feedfs.refusal("ls", *table(file.getvalue()))


def test_the_records_of_other_tools_are_junk(feedfs, s3, tmp_path):
    junk = [".cache/huggingface/download/cat/1.jpg.metadata", "cat_$folder$"]
    s3.put(dict.fromkeys([*junk, "cat/1.jpg"], b""))
    assert left_out(feedfs) == dict.fromkeys(junk, "junk")
    for path in s3.objects:
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).touch()
    assert [path.name for path in feedfs.mount(source=tmp_path).iterdir()] == ["cat"]


def test_ls_and_show_give_labels_columns_and_parts(feedfs, s3, table):
    found = records(feedfs, *table("file,label,version,size\na.jpg,cat,007,1\na.jpg,dog,007,2\nb.jpg,,x,3\n"))
    assert [[found[path][key] for key in ("label", "version_2", "size_2", "size")] for path in NAMES[:3]] == [
        [["cat", "dog"], "007", ["1", "2"], 5],
        [None, "x", "3", 5],
        [None, None, None, 5],
    ]
    s3.put({f"pets/{kind}/{i}.jpg": f"{kind}{i}".encode() for kind in ("cat", "train") for i in range(20)})
    feedfs.create("v", "s3://data/pets", "--split", "a=1,b=1", "--layout", "images/{split}/{path}")
    s3.put({f"set/{path}": b"" for path in ("train/cat/1", "train/dog/1", "train/dog/2", "val/cat/1")})
    found = records(feedfs, "view://v")
    assert all(path.startswith(f"images/{each['part']}/{each['label']}/") for path, each in found.items())

    for split in ([], ["--split", "a=1,b=1"]):
        moved = records(feedfs, "s3://data/pets", "--layout", "data/{label}/{name}", *split)
        assert {(path.split("/")[-2], each["label"]) for path, each in moved.items()} == {
            ("cat", "cat"),
            ("train", "train"),
        }

    def by_part(*source):
        return json.loads(feedfs.run("view", "show", *source, "--json").stdout)["labels_by_part"]

    assert by_part("v") == {
        p: {k: len(feedfs.ls(f"view://v/images/{p}/{k}")) for k in ("cat", "train")} for p in "ab"
    }
    assert by_part("s3://data/pets") == {}
    assert by_part("s3://data/set") == {"train": {"cat": 1, "dog": 2}, "val": {"cat": 1, "dog": 0}}
    assert feedfs.run("view", "show", "s3://data/set").stdout.split("by part")[1].split() == [
        *("train", "val"),
        *("cat", "1", "1"),
        *("dog", "2", "0"),
    ]
