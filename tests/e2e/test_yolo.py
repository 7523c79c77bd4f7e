"""YOLO's label files and data.yaml follow a view's images."""

import json
from pathlib import Path

import pytest
import yaml
from annotated import CLASSES, SPLIT, images_by_part, jpeg, view_of, yolo_classes, yolo_dataset, yolo_labels


@pytest.mark.parametrize(
    ("source", "table"),
    [
        ("", None),
        ("", "data.yaml"),
        ("", "labels"),
        ("images", "labels"),
        ("images/val", "labels/val"),
        ("images", ""),
    ],
)
def test_yolo_s_label_files_are_labels(feedfs, s3, source, table):
    s3.put(yolo_dataset(18, lambda i: "{}/val", "train: images/val\nval: images/val\n"))
    flags = [] if table is None else ["--labels", f"s3://data/{table}"]
    records = map(json.loads, feedfs.ls(f"s3://data/{source}", *flags, "--where", "label = 'no'", "--json"))
    labels = {Path(record["path"]).name: record["label"] for record in records}
    expected = {f"{i}.jpg": "no" if i % 6 == 5 else ["cat", "no"] for i in range(18) if 2 in yolo_classes(i)}
    others = dict.fromkeys(["data.yaml", *(name.replace("jpg", "txt") for name in expected)] * (source == ""))
    assert labels == expected | others


@pytest.mark.parametrize(
    ("folder", "head"),
    [
        (
            lambda i: ["train/{}", "valid/{}"][i % 2],
            "train: ../train/images\nval: ../valid/images\ntest: ../test/images\n",
        ),
        (
            lambda i: ["{}/x", "{}/y"][i % 2],
            "path: C:\\data\ntrain: /home/me/pets/images/x\nval: [images/y]\n",
        ),
        (lambda i: "{}", "train: a.txt\nvalidation: lists/b.txt\n"),
    ],
)
def test_a_data_yaml_keeps_its_parts(feedfs, s3, folder, head):
    s3.put(yolo_dataset(24, folder, head))
    if "a.txt" in head:
        s3.put({"a.txt": "".join(f"./images/{i}.jpg\r\n" for i in range(0, 24, 2)).encode()})
        s3.put({"lists/b.txt": "".join(f"/data/images/{i}.jpg\n" for i in range(1, 24, 2)).encode()})
    shown = view_of(feedfs, "--where", "label != 'cat'")
    parts = {
        part: sorted(int(Path(path).stem) for path in paths)
        for part, paths in images_by_part(shown).items()
        if paths
    }
    kept = [i for i in range(24) if set(yolo_classes(i)) - {0}]
    assert parts == {"train": [i for i in kept if i % 2 == 0], "val": [i for i in kept if i % 2]}
    data = yaml.safe_load(shown["data.yaml"])
    assert (data["names"], data["channels"]) == (dict(enumerate(CLASSES)), 3)
    assert (shown["data.yaml"] == s3.objects["data.yaml"]) == ("valid/" in head)


def test_yolo_datasets_that_number_their_classes_differently_are_not_mixed(feedfs, s3):
    for name, names in (("a", b"[cat, dog]"), ("b", b"[dog, cat]")):
        s3.put({f"{name}/images/{name}.jpg": jpeg(name), f"{name}/labels/{name}.txt": yolo_labels(0)})
        s3.put({f"{name}/data.yaml": b"train: images\nval: images\nnames: " + names})
    assert feedfs.ls("s3://data", "--where", "label = 'dog'") == [
        "b/data.yaml",
        "b/images/b.jpg",
        "b/labels/b.txt",
    ]
    assert "number their classes differently" in feedfs.refusal("ls", "s3://data/a", "s3://data/b")


def in_parts(i):
    return ["{}/train", "{}/val"][i % 2]


PARTS = "train: images/train\nval: images/val\n"


def numbers_by_part(shown):
    return {part: sorted(int(Path(p).stem) for p in paths) for part, paths in images_by_part(shown).items()}


def labels_of(feedfs, *arguments):
    records = map(json.loads, feedfs.ls(*arguments, "--where", "ext = 'jpg'", "--json"))
    return {each["path"]: each["label"] for each in records if each["path"].endswith(".jpg")}


def below(folder, files):
    return {f"{folder}/{path}": data for path, data in files.items()}


def test_pictures_that_are_not_the_dataset_s_get_into_no_part(feedfs, s3):
    s3.put(yolo_dataset(24, in_parts, PARTS))
    s3.put(
        {f"{folder}/{i}.jpg": jpeg(f"{folder}{i}") for folder in ("runs", "drafts") for i in range(90, 99)}
    )
    parts = numbers_by_part(view_of(feedfs, *SPLIT))
    assert sorted(parts["train"] + parts["val"]) == list(range(24))


@pytest.mark.parametrize("layout", ["{path}", "x/{path}"])
def test_a_layout_that_moves_no_image_to_another_part_keeps_the_parts(feedfs, s3, layout):
    folders = ["{}/train2012", "{}/val2012", "{}/test2007"]
    head = "train: [images/train2012, images/val2012]\nval: images/test2007\n"
    s3.put(yolo_dataset(6, lambda i: folders[i % 3], head))
    assert numbers_by_part(view_of(feedfs, "--layout", layout)) == {"train": [0, 1, 3, 4], "val": [2, 5]}


@pytest.mark.parametrize("place", ["valid/images", "../night/images", "/data/val/images"])
def test_a_part_that_is_absent_gets_no_images_of_another(feedfs, s3, place):
    s3.put(yolo_dataset(6, lambda i: "{}/day", f"train: images/day\nval: {place}\n"))
    assert "no images for val" in feedfs.create("w", "s3://data", "--where", "size > 0").stderr
    assert numbers_by_part(view_of(feedfs, "--where", "size > 0")) == {"train": list(range(6))}


def test_classes_are_named_by_the_yaml_that_lists_the_image(feedfs, s3):
    for name, names in (("data", b"[cat, dog]"), ("other", b"[bus, car]")):
        s3.put({f"{name}/images/0.jpg": jpeg(name), f"{name}/labels/0.txt": yolo_labels(0)})
        s3.put({f"{name}.yaml": b"train: %s/images\nnames: %s" % (name.encode(), names)})
    assert labels_of(feedfs, "s3://data") == {"data/images/0.jpg": "cat", "other/images/0.jpg": "bus"}
    s3.put(below("own", yolo_dataset(1)))
    assert labels_of(feedfs, "a=s3://data/own", "b=s3://data/other") == {
        "a/images/0.jpg": "cat",
        "b/images/0.jpg": "0",
    }


@pytest.mark.parametrize("has_own", [True, False])
def test_the_names_that_are_given_are_those_of_the_view_s_yaml(feedfs, s3, has_own):
    s3.put({p: d for p, d in yolo_dataset(24, head="nc: 3\n").items() if has_own or p != "data.yaml"})
    (feedfs.home / "fixed.yaml").write_text("names: [bus, 'yes', '007', van]")
    shown = view_of(feedfs, "--labels", feedfs.home / "fixed.yaml", *SPLIT)
    data = yaml.safe_load(shown["data.yaml"])
    assert data["names"] == {0: "bus", 1: "yes", 2: "007", 3: "van"} and "nc" not in data
    assert sorted(i for part in numbers_by_part(shown).values() for i in part) == list(range(24))


def test_label_files_need_no_yaml_to_follow(feedfs, s3):
    s3.put({path: data for path, data in yolo_dataset(12).items() if path != "data.yaml"})
    shown = view_of(feedfs, *SPLIT, "--layout", "images/{split}/{name}")
    pictures = [Path(path) for path in shown if path.endswith(".jpg")]
    assert len(pictures) == 12
    assert all(shown[f"labels/{p.parent.name}/{p.stem}.txt"] == yolo_labels(int(p.stem)) for p in pictures)
    s3.put({"classes.txt": b"cat\rdog\rno\r"})
    assert labels_of(feedfs, "s3://data")["images/2.jpg"] == ["cat", "no"]
    assert labels_of(feedfs, "s3://data/images", "--labels", "s3://data/labels")["2.jpg"] == ["cat", "no"]
    s3.put({f"labels/{i}.txt": b"2 dogs on a beach" for i in range(12)})
    assert labels_of(feedfs, "s3://data")["images/2.jpg"] == "images"


def test_lines_may_end_in_a_carriage_return(feedfs, s3):
    files = yolo_dataset(3, head="train: a.txt\n") | {"a.txt": b"./images/0.jpg\n./images/2.jpg\n"}
    s3.put(
        {path: data.replace(b"\n", b"\r") if path.endswith(".txt") else data for path, data in files.items()}
    )
    assert labels_of(feedfs, "s3://data")["images/2.jpg"] == ["cat", "no"]
    assert numbers_by_part(view_of(feedfs, "--where", "size > 0")) == {"train": [0, 2]}


def test_a_background_image_gets_no_other_s_label_file(feedfs, s3):
    s3.put(yolo_dataset(2, in_parts, PARTS) | {"images/val/0.png": jpeg("background")})
    assert "'labels/0.txt'" in feedfs.refusal("ls", "s3://data", "--layout", "images/{name}")


def test_exports_with_the_same_classes_are_split_as_one(feedfs, s3):
    s3.put(below("a", yolo_dataset(12)) | below("b", yolo_dataset(12)))
    assert sum(map(len, images_by_part(view_of(feedfs, *SPLIT)).values())) == 24


def test_a_part_without_label_files_does_not_become_background(feedfs, s3):
    s3.put(yolo_dataset(24, in_parts, PARTS + "test: images/test\n"))
    s3.put({f"images/test/{i}.jpg": jpeg(str(i)) for i in range(90, 99)})
    parts = numbers_by_part(view_of(feedfs, *SPLIT, "--layout", "images/{split}/{name}"))
    assert sorted(parts["train"] + parts["val"]) == list(range(24))


def test_exports_with_other_classes_each_keep_a_yaml(feedfs, s3):
    s3.put(below("a", yolo_dataset(12)) | below("b", yolo_dataset(12)))
    s3.put({"b/data.yaml": b"train: images\nnames: [x, y, z]"})
    shown = view_of(feedfs, *SPLIT)
    assert [yaml.safe_load(shown[f"{x}-data.yaml"])["train"] for x in "ab"] == [
        "train/a/images",
        "train/b/images",
    ]
