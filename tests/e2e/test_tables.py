"""Tables of labels as people save them give the clean table's result, or say why they cannot."""

import datetime
import random

import pytest
from helpers import contents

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
