"""Sibling parts show the same classes, so that a loader numbers them alike in each."""

import random

import pytest
from helpers import ROOT
from torchvision.datasets import DatasetFolder

FIXTURES = ROOT / "tests/fixtures"
PARTS = ["--layout", "{part}/{label}/{name}"]


def put(s3, paths):
    return s3.put({path: path.encode() for path in paths})


def classes_by_part(paths):
    parts = {}
    for path in paths:
        *part, label, _ = path.split("/")
        parts.setdefault("/".join(part), set()).add(label)
    return parts


def classes(sizes, folder=""):
    return [f"{folder}{label}/{label}{i}.jpg" for label, size in sizes.items() for i in range(size)]


@pytest.fixture
def val_lacks_ant(s3, tmp_path):
    rows = [("train", "ant"), ("train", "cat"), ("train", "dog"), ("val", "cat"), ("val", "dog")] * 2
    put(s3, [f"p{i}.jpg" for i in range(len(rows))])
    table = "id,part,label\n" + "".join(f"p{i},{part},{label}\n" for i, (part, label) in enumerate(rows))
    (tmp_path / "t.csv").write_text(table)
    return ["--labels", tmp_path / "t.csv", *PARTS]


def test_a_layout_whose_parts_differ_fails_unless_told_what_to_do(feedfs, val_lacks_ant):
    for command in (["ls"], ["view", "create", "v"]):
        message = feedfs.refusal(*command, "s3://data", *val_lacks_ant)
        assert "'ant'" in message and "--uneven-classes" in message
    assert "'ant'" in feedfs.refusal("mount", "s3://data", feedfs.new_point(), *val_lacks_ant)
    assert len(feedfs.ls("s3://data", *val_lacks_ant, "--uneven-classes=keep")) == 10

    point = feedfs.mount(*val_lacks_ant, "--uneven-classes=drop")
    numbers = [DatasetFolder(point / part, str, (".jpg",)).class_to_idx for part in ("train", "val")]
    assert numbers == [{"cat": 0, "dog": 1}] * 2


@pytest.mark.parametrize(
    ("paths", "recipe"),
    [
        (classes({"ant": 1, "cat": 60, "dog": 60}), ["--split", "train=80,val=20"]),
        (classes({"photos": 1, "cat": 60, "dog": 60}), ["--split", "train=80,val=20"]),
        (
            classes({"ant": 1, "cat": 1}, "train_data/") + classes({"cat": 1}, "validation_set/"),
            ["--where", "size"],
        ),
        (classes({"ant": 9, "cat": 9, "dog": 90}), ["--split", "train=50,val=50", "--sample", "5"]),
        (
            classes({"ant": 3, "cat": 3, "dog": 3}, "train/")
            + classes({"ant": 1, "cat": 3, "dog": 3}, "val/"),
            ["--where", "stem != 'ant0'"],
        ),
        (
            classes({"ant": 3, "cat": 3, "dog": 3}, "x/train/") + classes({"cat": 3, "dog": 3}, "x/val/"),
            ["--where", "size > 0"],
        ),
    ],
)
def test_no_step_leaves_a_part_without_a_class(feedfs, s3, paths, recipe):
    put(s3, paths)
    assert "--uneven-classes" in feedfs.refusal("ls", "s3://data", *recipe)
    parts = classes_by_part(feedfs.ls("s3://data", *recipe, "--uneven-classes", "drop"))
    assert len(parts) == 2 and len(set(map(frozenset, parts.values()))) == 1


@pytest.mark.parametrize("seed", range(12))
def test_a_sample_keeps_each_class_in_each_part(feedfs, s3, seed):
    generator = random.Random(seed)
    labels = [f"c{i}" for i in range(generator.randrange(2, 9))]
    size = generator.randrange(2 * len(labels), 4 * len(labels))
    recipe = ["--sample", str(size), "--seed", str(seed)]
    if seed % 2:
        put(s3, classes({label: generator.choice([40, 300]) for label in labels}))
        recipe += ["--split", "train=70,val=30"]
    else:
        for part in ("train/", "val/"):
            put(s3, classes({label: generator.choice([1, 2, 100]) for label in labels}, part))
    paths = feedfs.ls("s3://data", *recipe)
    assert classes_by_part(paths) == {"train": set(labels), "val": set(labels)}
    assert len(paths) == min(size, len(s3.objects))


def test_a_refresh_that_would_make_the_parts_differ_changes_nothing(feedfs, s3):
    put(s3, classes({"cat": 40, "dog": 40}))
    feedfs.create("v", "s3://data", "--split", "train=80,val=20")
    before = feedfs.ls("view://v")
    put(s3, ["ant/0.jpg", "cat/new.jpg"])
    assert "'ant'" in feedfs.refusal("view", "refresh", "v")
    assert feedfs.ls("view://v") == before
    feedfs.run("view", "refresh", "v", "--uneven-classes", "drop")
    assert [path.partition("/")[2] for path in {*feedfs.ls("view://v")} - {*before}] == ["cat/new.jpg"]
    assert "Nothing changed" in feedfs.run("view", "refresh", "v").stdout


@pytest.mark.parametrize(
    ("paths", "recipe"),
    [
        ([f"shard-{i}/{i}{j}.jpg" for i in range(12) for j in range(3)], ["--split", "train=80,val=20"]),
        (["a.zarr/.zarray", *(f"a.zarr/{i}/{j}" for i in range(9) for j in range(9))], ["--sample", "4"]),
        (
            ["annotations/all.json", *(f"images/{i}.jpg" for i in range(9))],
            ["--where", "ext = 'jpg'"],
        ),
        (
            [
                f"{part}/scene{part}{i}/{j}.jpg"
                for part in ("train", "val")
                for i in range(3)
                for j in range(3)
            ],
            ["--where", "stem != '1'"],
        ),
    ],
)
def test_folders_that_are_no_classes_are_not_taken_for_them(feedfs, s3, paths, recipe):
    put(s3, paths)
    assert "class" not in feedfs.run("ls", "s3://data", *recipe).stderr


def test_two_labels_never_become_one_folder(feedfs, s3):
    put(s3, ["1.jpg", "2.jpg"])
    recipe = ["s3://data", "--labels", "-", "--layout", "{label}/{name}"]
    message = feedfs.refusal("ls", *recipe, input="file,label\n1.jpg,AC/DC\n2.jpg,AC_DC\n")
    assert "'AC/DC'" in message and "'AC_DC'" in message
    assert feedfs.ls(*recipe, input="file,label\n1.jpg,AC/DC\n2.jpg,ABBA\n") == ["ABBA/2.jpg", "AC_DC/1.jpg"]


@pytest.mark.parametrize(
    "recipe",
    [
        ["--layout", "{is_valid}/{breed}/{name}"],
        ["--label-from", "breed", "--layout", "{site}/class_{label}/{name}"],
    ],
)
def test_a_layouts_parts_and_classes_may_have_other_names(feedfs, s3, recipe):
    put(s3, ["1.jpg", "2.jpg", "3.jpg"])
    table = "id,is_valid,site,breed\n1.jpg,False,x,ant\n2.jpg,False,x,cat\n3.jpg,True,y,cat\n"
    assert "ant'" in feedfs.refusal("ls", "s3://data", "--labels", "-", *recipe, input=table)
