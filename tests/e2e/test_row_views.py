"""Rows as the files of views; and Parquet as a table."""

import json
import shutil
from collections import Counter

import pytest
from helpers import ROOT, contents, files_below, left_out
from pictures import picture
from shards import CLASSES, JPEG, MEDIUM, PNG, arrow, images_of, lines_of, pa, parquet, pictures, with_classes
from tools import python_with_frameworks
from zoo_cases import OFFLINE

SHARDS = {
    f"data/{split}-0000{number}-of-0000{count}.parquet": parquet(
        pictures(40, 200, split + str(number)), row_group_size=10
    )
    for split, count in [("train", 2), ("validation", 1)]
    for number in range(count)
}
IMAGES = images_of(SHARDS)
IMAGE_FOLDER = ("--rows", "--layout", "{split}/{label}/{name}")
NUMBERED = "{split}/{printf('%04d', label_id)}-{label}/{name}"


def row_of(path):
    return int(path.rpartition("-")[2].partition(".")[0])


def rows(feedfs, *flags):
    return [row_of(path) for path in feedfs.ls("s3://data", "--rows", *flags)]


def test_a_repository_of_the_hub_is_an_image_folder(feedfs, hub):
    feedfs.env["HF_ENDPOINT"] = hub.url
    hub.commit(SHARDS | {"README.md": b"# Pets"})
    expected = {
        f"{path[5:].partition('-')[0]}/{CLASSES[row_of(path) % 4]}/{path[5:]}": data
        for path, data in IMAGES.items()
    }
    assert contents(feedfs.mount(*IMAGE_FOLDER, source="hf://datasets/lab/pets")) == expected
    assert contents(feedfs.mount("--rows", source="hf://datasets/lab/pets")) == IMAGES | {
        "README.md": b"# Pets"
    }


def test_a_class_is_its_name_to_text_and_its_number_to_numbers(feedfs, s3):
    s3.put({"a.parquet": parquet(pictures(6, labels=[0, 1, 2, 3, 3, -1]), row_group_size=2)})
    for condition in [
        "label = 3",
        "label = 'hen'",
        "label_id = 3",
        "label > 2",
        "3 = label",
        "has_label(3)",
        "label IN (3, 9)",
    ]:
        assert rows(feedfs, "--where", condition) == [3, 4], condition
    assert rows(feedfs, "--where", "label IS NULL") == [5]
    assert list(left_out(feedfs, *IMAGE_FOLDER).items()) == [("a-5.jpg", "no_value")]
    feedfs.create("all", "s3://data", "--rows")
    assert feedfs.ls("view://all", "--where", "label = 1") == ["a-1.jpg"]

    s3.put({"a.parquet": parquet(with_classes(pictures(3), label=["1", "2", "3"]))})
    assert rows(feedfs, "--where", "label = 1") == [0]


def test_lists_of_classes_under_another_name_are_labels(feedfs, s3):
    table = pa.table({"image": [JPEG] * 3, "tags": [[0, 2], [], [2]]})
    s3.put({"a.parquet": parquet(with_classes(table, tags=CLASSES))})
    assert feedfs.ls("s3://data", "--rows", "--layout", "{label_id}-{label}/{name}") == [
        "0-tench/a-0.jpg",
        "2-shark/a-0.jpg",
        "2-shark/a-2.jpg",
    ]
    assert (
        rows(feedfs, "--where", "label = 0")
        == rows(feedfs, "--where", "has_label(0) AND has_label('shark')")
        == [0]
    )
    assert [
        line["label"] for line in lines_of(feedfs.mount("--rows", "--metadata=label") / "metadata.jsonl")
    ] == [["tench", "shark"], [], ["shark"]]


def test_splits_and_partitions_come_from_the_path(feedfs, s3):
    splits = {
        "data/unlabeled-00000-of-00001-0123abcd.parquet": "unlabeled",
        "all/train.clean.100-00003-of-00014.parquet": "train.clean.100",
        "default/partial-test/0000.parquet": "test",
        "cifar_valid.parquet": "validation",
        "saved/extra/data-00000-of-00001.arrow": "extra",
        "split=dev%20set/part-0.parquet": "dev set",
    }
    s3.put({key: (arrow if key.endswith("arrow") else parquet)(pictures(1, seed=key)) for key in splits})
    assert feedfs.ls("s3://data", "--rows", "--layout", "{split}/{shard}") == sorted(
        f"{split}/{key.replace('/', '_')}" for key, split in splits.items()
    )
    s3.put(
        {
            "test/year=2024/a.parquet": parquet(pictures(1)),
            "test/year=__HIVE_DEFAULT_PARTITION__/b.parquet": parquet(pictures(2)),
        }
    )
    assert feedfs.ls("s3://data/test", "--rows", "--where", "year > 2000", "--layout", "{split}/{name}") == [
        "test/a-0.jpg"
    ]


def test_an_unusual_name_beside_splits_is_a_split(feedfs, s3):
    keys = ["a/train/0.parquet", "a/extra/0.parquet", "b/test.parquet", "b/spare.parquet"]
    s3.put({key: parquet(pictures(1, seed=key)) for key in keys})
    assert feedfs.ls("s3://data", "--rows", "--layout", "{split}") == ["extra", "spare", "test", "train"]
    s3.put({"contest/part-0.parquet": parquet(pictures(1))})
    assert feedfs.ls("s3://data/contest", "--rows", "--layout", "{split}") == ["train"]


def test_the_numbers_of_classes_follow_the_label(feedfs, s3, tmp_path):
    table = pa.table({"image": [JPEG] * 2, "fine_id": [7, 7], "fine": [2, 3], "coarse": [1, 0]})
    s3.put({"a.parquet": parquet(with_classes(table, fine=CLASSES, coarse=["A", "B"])), "state.json": b"{}"})
    layout = ["--layout", "{label_id}-{label}/{name}"]
    assert feedfs.ls("s3://data", "--rows", *layout) == ["2-shark/a-0.jpg", "3-hen/a-1.jpg"]
    assert feedfs.ls("s3://data", "--rows", "--label-from", "coarse", *layout) == [
        "0-A/a-1.jpg",
        "1-B/a-0.jpg",
    ]
    assert rows(feedfs, "--label-from", "coarse", "--where", "label = 1") == [0]
    (tmp_path / "new.csv").write_text("file,label\na-0.jpg,hen\n")
    for other in [("--labels", tmp_path / "new.csv"), ("--label-from", "upper(coarse)")]:
        assert "no column 'label_id'" in feedfs.refusal("ls", "s3://data", "--rows", *other, *layout)
    assert rows(feedfs, "--sample", "100%") == [0, 1]

    s3.put({"b.parquet": parquet(pa.table({"image": [PNG] * 2, "fine": [3, 0]}))})
    for condition in ["label = 3", "has_label(3)"]:
        assert feedfs.ls("s3://data", "--rows", "--where", condition) == ["a-1.jpg", "b-0.png"]


def test_metadata_keeps_rows_and_lists_as_they_are(feedfs, s3):
    columns = {
        "label": [[0, 1, 0], [1]],
        "text": ["x", "y"],
        "patient": ["p", "p"],
        "limit": [1.5, float("inf")],
    }
    table = pa.table({"pages": [[JPEG, None, PNG], [JPEG]], "tags": [[1, 1], []], **columns})
    s3.put({"a.parquet": parquet(with_classes(table, tags=CLASSES))})
    feedfs.create("grouped", "s3://data", "--rows", "--group", "{patient}")
    columns |= {
        "pages_file_names": [["a-0.0.jpg", None, "a-0.2.png"], ["a-1.0.jpg"]],
        "tags": [["goldfish"] * 2, []],
        "tags_id": [[1, 1], []],
    }
    assert lines_of(feedfs.mount("--metadata", source="view://grouped") / "metadata.jsonl") == [
        {name: values[row] for name, values in columns.items()} for row in range(2)
    ]


def test_the_media_of_a_row_are_one_sample_and_one_line(feedfs, s3):
    table = pa.table(
        {
            "image": [JPEG] * 40,
            "mask": [PNG] * 39 + [None],
            "frames": [[JPEG, PNG]] * 40,
            "name": list(map(str, range(40))),
        }
    )
    s3.put({"a.parquet": parquet(table)})
    paths = feedfs.ls(
        "s3://data",
        "--rows",
        "--where",
        "row < 39",
        "--sample",
        "20",
        "--split",
        "a=50,b=50",
        "--layout",
        "{media}/{name}",
    )
    assert list(Counter((path[0], row_of(path)) for path in paths).values()) == [4] * 20
    assert lines_of(feedfs.mount("--rows", "--metadata") / "metadata.jsonl")[39] == {
        "image_file_name": "a-39.image.jpg",
        "mask_file_name": None,
        "frames_file_names": ["a-39.frames.0.jpg", "a-39.frames.1.png"],
        "name_2": "39",
    }


def test_shards_may_differ_in_their_columns_and_tables_stay_files(feedfs, s3):
    s3.put(
        {"a.parquet": parquet(pictures(2, split=["x", "y"])), "b.parquet": parquet(pictures(2, width=[5, 9]))}
    )
    s3.put({"list.parquet": parquet(pa.table({"a": [1]}))})
    assert feedfs.ls("s3://data", "--rows", "--where", "split = 'y' OR width > 6 OR media IS NULL") == [
        "a-1.jpg",
        "b-1.jpg",
        "list.parquet",
    ]
    assert feedfs.ls("s3://data", "--rows", "--where", "split = 'train'") == ["b-0.jpg", "b-1.jpg"]
    assert "no binary column" in feedfs.refusal("ls", "s3://data/list.parquet", "--rows")


def test_a_bulky_column_is_read_only_if_it_is_named(feedfs, s3):
    s3.put({"a.parquet": parquet(pictures(3, vector=[[row] * 512 for row in range(3)]))})
    assert "'vector' is too large" in feedfs.run("ls", "s3://data", "--rows").stderr
    assert rows(feedfs, "--where", "json_extract(vector, '$[7]') = 2") == [2]


def test_rows_of_a_view_get_its_columns_and_a_view_of_rows_takes_a_table(feedfs, s3, tmp_path):
    s3.put(SHARDS)
    (tmp_path / "shards.csv").write_text(
        "file,site\ntrain-00000-of-00002.parquet,north\ntrain-00001-of-00002.parquet,south\n"
    )
    feedfs.create("shards", "s3://data", "--labels", tmp_path / "shards.csv")
    assert feedfs.ls("view://shards", "--rows", "--where", "site = 'south' AND row = 3") == [
        "data/train-00001-of-00002-03.jpg"
    ]
    feedfs.create("named", "s3://data", "--rows", "--layout", "{stored_path}")
    (tmp_path / "hard.csv").write_text("file,hard\ntrain1_7.JPEG,1\n")
    assert feedfs.ls(
        "view://named", "--labels", tmp_path / "hard.csv", "--where", "hard AND label = 'hen'"
    ) == ["train1_7.JPEG"]


def test_a_refresh_keeps_the_whole_recipe(feedfs, s3):
    s3.put({"a.parquet": parquet(pictures(4)), "notes": b"kept"})
    recipe = ["--rows", "--keep", "notes", "--where", "label = 'hen'", "--metadata=label"]
    point = feedfs.mount(*recipe)
    feedfs.create("v", "s3://data", *recipe)
    s3.put({"b.parquet": parquet(pictures(4, seed=1))})
    feedfs.run("refresh", point)
    feedfs.run("view", "refresh", "v")
    assert files_below(point) == feedfs.ls("view://v") == ["a-3.jpg", "b-3.jpg", "metadata.jsonl", "notes"]
    assert len(lines_of(point / "metadata.jsonl")) == 2
    feedfs.create("fewer", "view://v", "--where", "shard = 'b.parquet'")
    assert lines_of(point / ".views/fewer/metadata.jsonl") == [{"file_name": "b-3.jpg", "label": "hen"}]


@pytest.mark.parametrize("fixture", ["rows-5.view", "rows-5.export"])
def test_a_view_of_version_5_opens(feedfs, s3, fixture):
    fixtures = ROOT / "tests/fixtures"
    images = images_of(s3.put({path.name: path.read_bytes() for path in fixtures.glob("rows-*.parquet")}))
    if fixture.endswith(".view"):
        (views := feedfs.home / ".local/share/feedfs/views").mkdir(parents=True)
        shutil.copy(fixtures / fixture, views / "rows.view")
    else:
        feedfs.run("view", "import", fixtures / fixture)
    found = contents(feedfs.mount("--endpoint-url", s3.url, source="view://rows"))
    assert len(found.pop("metadata.jsonl").splitlines()) == len(images) == 12
    assert found == images
    assert sum(path.endswith(".jpg") for path in feedfs.ls("view://rows", "--where", "label = 3")) == 3
    assert "Nothing changed" in feedfs.run("view", "refresh", "rows", "--endpoint-url", s3.url).stdout


WRITE = """
import datasets, glob, sys
files = sorted(glob.glob(sys.argv[1] + "/*.png"))
label = datasets.ClassLabel(names=list("zyxwvutsrqpo"))
features = datasets.Features(image=datasets.Image(), label=label, text=datasets.Value("string"))
images = [{"bytes": open(file, "rb").read(), "path": None} for file in files]
columns = {"image": images, "label": [i % 12 for i in range(24)], "text": [f"{i}" for i in range(24)]}
data = datasets.Dataset.from_dict(columns, features)
data.to_parquet(sys.argv[2] + "/hub/data/train-00000-of-00001.parquet")
blank = data.map(lambda row: {"label": -1, "text": ""})
blank.to_parquet(sys.argv[2] + "/hub/data/test-00000-of-00001.parquet")
datasets.DatasetDict(train=data).save_to_disk(sys.argv[2] + "/saved")
"""
READ = """
import datasets, json, sys, torchvision
for folders, captions in zip(sys.argv[1::2], sys.argv[2::2]):
    samples = torchvision.datasets.ImageFolder(folders + "/train").samples
    labels = [label for _, label in sorted(samples, key=lambda sample: sample[0][-6:])]
    data = datasets.load_dataset("imagefolder", data_dir=captions)["train"]
    print(json.dumps([labels, [[row["text"], row["image"].width] for row in data]]))
"""


def test_what_datasets_writes_reaches_image_folder_and_load_dataset(feedfs, tmp_path):
    for number in range(24):
        (tmp_path / f"{number:02}.png").write_bytes(picture(number, size=(10 + number, 9)))

    def python(*arguments):
        result = feedfs.execute([python_with_frameworks(), "-c", *arguments], OFFLINE)
        assert result.returncode == 0, result.stderr
        return result.stdout

    python(WRITE, tmp_path, tmp_path / "out")
    points = [
        feedfs.mount("--rows", *flags, source=tmp_path / "out" / source)
        for source in ("hub", "saved")
        for flags in (["--layout", NUMBERED], ["--layout", "{split}/{name}", "--metadata"])
    ]
    expected = [[number % 12 for number in range(24)], [[str(number), 10 + number] for number in range(24)]]
    assert list(map(json.loads, python(READ, *points).splitlines())) == [expected] * 2
    assert NUMBERED in (ROOT / "docs/rows.md").read_text()


@pytest.mark.parametrize("write", [parquet, arrow])
def test_labels_may_be_parquet_or_arrow(feedfs, s3, write):
    table = pa.table(
        {
            "image": pa.array([(None, f"{i}.jpg") for i in range(3)], MEDIUM),
            "label": [2, 0, 2],
            "code": ["1", "NA", "2"],
        }
    )
    s3.put(
        {f"pics/{i}.jpg": b"%d" % i for i in range(3)} | {"labels": write(with_classes(table, label=CLASSES))}
    )
    paths = feedfs.ls("s3://data/pics", "--labels", "s3://data/labels", "--layout", "{label}/{code}/{name}")
    assert paths == ["shark/1/0.jpg", "shark/2/2.jpg", "tench/NA/1.jpg"]
    assert feedfs.ls("s3://data/pics", "--labels", "s3://data/labels", "--where", "label = 0") == ["1.jpg"]


def test_a_list_of_urls_may_be_parquet(feedfs, s3, tmp_path):
    files = s3.put({f"{i}.jpg": b"%d" % i for i in range(3)})
    table = pa.table({"TEXT": ["a", "b", "c"], "URL": [f"{s3.url}/data/{key}" for key in files]})
    (tmp_path / "urls.parquet").write_bytes(parquet(table))
    assert contents(feedfs.mount(source=f"@{tmp_path}/urls.parquet")) == files
