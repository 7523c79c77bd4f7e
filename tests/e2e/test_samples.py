"""The files of one sample stay together in a split or a sample, and so do copies."""

import os
import re
import shlex
from contextlib import closing

import pytest
from fake_s3 import FakeS3

SPLIT = ["--split", "a=50,b=50"]
SHAPES = [
    ["images/{}.png", "labels/{}.png"],
    ["images/{}.png", "masks/{}_mask.png"],
    ["images/{}.jpg", "labels/{}.txt"],
    ["{}.png", "{}_mask.png"],
    ["{}.png", "{}-seg.png", "{}.json"],
    ["p{}.nii.gz", "p{}.json"],
    ["p{}.jpg", "p{}.seg.png", "p{}.cls"],
    ["JPEGImages/{}.jpg", "SegmentationClass/{}.png", "Annotations/{}.xml"],
    ["imagesTr/case_{}_0000.nii.gz", "labelsTr/case_{}.nii.gz"],
    ["leftImg8bit/ulm/ulm_{}_leftImg8bit.png", "gtFine/ulm/ulm_{}_gtFine_labelIds.png"],
    ["wavs/{}.wav", "text/{}.txt"],
    ["case{}/image.png", "case{}/mask.png"],
    ["{}.input.png", "{}.output.png"],
    ["{}.0.jpg", "{}.1.jpg", "{}.json"],
    ["{}.png", "{}_m.png"],
    ["images/{}.png", "masks/00{}.png"],
    ["train/{}.png", "trainannot/{}.png"],
    ["Original/{}.png", "Ground Truth/{}.png"],
    ["original_images/{}.jpg", "label_images_semantic/{}.png", "RGB_color_image_masks/{}.png"],
    ["wav48/p_{}_mic1.flac", "txt/p_{}.txt"],
    ["orig/I_{}.jpg", "groundtruths/MA/I_{}_MA.tif"],
]


def put(s3, shape, count=40):
    s3.put({(path := name.format(f"{i + 100}")): path.encode() for name in shape for i in range(count)})


def parts_by_sample(paths):
    samples = {}
    for path in paths:
        samples.setdefault(re.search(r"1\d\d", path)[0], []).append(path.partition("/")[0])
    return list(samples.values())


@pytest.mark.parametrize("shape", SHAPES, ids=" ".join)
def test_a_samples_files_stay_together(feedfs, s3, shape):
    put(s3, shape)
    samples = parts_by_sample(feedfs.ls("s3://data", *SPLIT))
    assert {tuple(parts) for parts in samples} == {("a",) * len(shape), ("b",) * len(shape)}
    assert list(map(len, parts_by_sample(feedfs.ls("s3://data", "--sample", "25%")))) == [len(shape)] * 10


@pytest.mark.parametrize(
    "shape",
    [
        ["left/{}.png", "right/{}.png"],
        ["{}_lr.png", "{}_hr.png"],
        ["A/x{}.png", "B/x{}.png", "label/x{}.png"],
        ["HR/{}.png", "LR/{}x2.png"],
        ["img/{}.png", "lab/{}.png"],
        ["data/{}.png", "mask/{}.png"],
        ["song{}/mixture.wav", "song{}/vocals.wav"],
    ],
    ids=" ".join,
)
def test_files_that_may_be_one_sample_are_not_parted_unasked(feedfs, s3, shape):
    put(s3, shape)
    result = feedfs.attempt("ls", "s3://data", *SPLIT)
    paths = result.stdout.splitlines()
    if result.returncode != 0:
        group = shlex.split(re.search(r"--group ('.*?'|\".*?\")[ ,;\n]", result.stderr)[1])
        paths = feedfs.ls("s3://data", *SPLIT, "--group", *group)
    assert {tuple(parts) for parts in parts_by_sample(paths)} == {("a",) * len(shape), ("b",) * len(shape)}


@pytest.mark.parametrize(
    "classes", ["cat dog", "photos drawings", "ground sky", "low medium high", "ann bob cy"]
)
def test_classes_that_are_numbered_alike_are_not_one_sample(feedfs, s3, classes):
    put(s3, [name + "/{}.jpg" for name in classes.split()])
    assert len(feedfs.ls("s3://data", "--sample", "10")) == 10
    assert {"a", "b"} in map(set, parts_by_sample(feedfs.ls("s3://data", *SPLIT)))


@pytest.mark.parametrize("name", ["{0:x}", "{0:04x}", "img{1}_jpg.rf.h{0}"])
def test_names_that_merely_begin_alike_are_not_one_sample(feedfs, s3, name):
    s3.put({f"{name.format(i, i // 3)}.{end}": b"" for i in range(300) for end in ("jpg", "txt")})
    assert len(feedfs.ls("s3://data", "--sample", "50")) == 100


def test_adding_masks_moves_no_picture(feedfs, s3):
    put(s3, ["images/{}.png"])
    before = feedfs.ls("s3://data", *SPLIT)
    put(s3, ["masks/{}_mask.png"])
    assert [path for path in feedfs.ls("s3://data", *SPLIT) if "images" in path] == before


@pytest.mark.parametrize("store", ["s3", "local"])
def test_identical_files_share_a_part(feedfs, s3, tmp_path, store):
    files = s3.put({f"{name}{i + 100}.jpg": b"%d" % i for i in range(30) for name in ("p", "copy")})
    for name, data in files.items():
        if name.startswith("p"):
            (tmp_path / name).write_bytes(data)
            os.link(tmp_path / name, tmp_path / name.replace("p", "copy", 1))
    samples = parts_by_sample(feedfs.ls("s3://data" if store == "s3" else tmp_path, *SPLIT))
    assert set(map(tuple, samples)) == {("a", "a"), ("b", "b")}


def test_equal_annotations_do_not_chain_their_samples(feedfs, s3):
    put(s3, ["images/{}.png"])
    before = feedfs.ls("s3://data", *SPLIT)
    s3.put({f"masks/{i + 100}.png": b"blank" for i in range(40)})
    assert [path for path in feedfs.ls("s3://data", *SPLIT) if "images" in path] == before


def test_a_store_with_one_etag_does_not_make_all_files_identical(feedfs, s3):
    put(s3, ["{}.png"])
    before = feedfs.ls("s3://data", *SPLIT)
    s3.etags = dict.fromkeys(s3.objects, s3.etags["100.png"])
    assert feedfs.ls("s3://data", *SPLIT) == before


def test_a_refresh_takes_the_group_that_it_asks_for(feedfs, s3):
    put(s3, ["left/{}.png"])
    feedfs.create("v", "s3://data", *SPLIT)
    put(s3, ["right/{}.png"])
    assert "--group '{stem}'" in feedfs.refusal("view", "refresh", "v")
    feedfs.run("view", "refresh", "v", "--group", "{stem}")
    assert set(map(tuple, parts_by_sample(feedfs.ls("view://v")))) == {("a", "a"), ("b", "b")}


def test_a_view_is_excluded_however_its_store_is_reached(feedfs, s3):
    put(s3, ["{}.png"])
    with closing(FakeS3()) as replica:
        replica.put(s3.objects)
        feedfs.create("test", "s3://data", "--endpoint-url", replica.url, "--sample", "10")
    assert sorted(feedfs.ls("s3://data", "--exclude", "test") + feedfs.ls("view://test")) == sorted(
        s3.objects
    )
