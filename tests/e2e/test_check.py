"""feedfs check finds each fault that is planted, and none in clean data."""

import io
import json
import random
import zipfile
import zlib

import pytest
from annotated import as_csv, coco_dataset, jpeg, yolo_dataset
from helpers import files_below
from pictures import bmp, picture, rare_pictures
from PIL import Image

FORMATS = {
    "jpg": "JPEG",
    "png": "PNG",
    "webp": "WEBP",
    "tif": "TIFF",
    "bmp": "BMP",
    "gif": "GIF",
    "ppm": "PPM",
}
CLEAN = ("--where", "problem IS NULL")


def problems(feedfs, *arguments):
    result = feedfs.attempt("check", *arguments, "--json")
    assert result.stdout, result.stderr
    found = sorted((each["problem"], each["path"]) for each in json.loads(result.stdout)["problems"])
    assert result.returncode == bool(found)
    return found


def pictures_at(*patterns, count=12):
    return {path: jpeg(path) for pattern in patterns for path in map(pattern.format, range(count))}


def classes():
    return pictures_at(*(f"{part}/{kind}/{{}}.jpg" for part in ("train", "val") for kind in ("cat", "dog")))


def with_masks():
    blank = picture(0, mode="L")
    return pictures_at("images/{}.jpg") | {f"masks/{i}_mask.png": blank for i in range(12)}


def captioned():
    files = pictures_at("{}.jpg")
    return files | {"metadata.csv": as_csv([{"file_name": path, "text": "a picture"} for path in files])}


def rarer_formats():
    pages = [Image.open(io.BytesIO(picture(i))) for i in (20, 21)]
    pages[0].save(stack := io.BytesIO(), "TIFF", save_all=True, append_images=pages[1:])
    return {
        "pages.tif": stack.getvalue(),
        "palette.tif": picture(22, "TIFF", "P", compression="tiff_lzw"),
        "bits.pbm": picture(23, "PPM", "1"),
        "wavelets.jp2": picture(24, "JPEG2000"),
    }


def unusual_images():
    frames = [Image.new("RGB", (9, 9), colour) for colour in ("red", "blue")]
    frames[0].save(animated := io.BytesIO(), "WEBP", save_all=True, append_images=frames[1:])
    files = {f"a{i}.{ext}": picture(i, kind) for i, (ext, kind) in enumerate(FORMATS.items())}
    return (
        files
        | rarer_formats()
        | {
            "animated.webp": animated.getvalue(),
            "cmyk.jpg": picture(10, "JPEG", "CMYK"),
            "progressive.jpg": picture(11, "JPEG", "L", progressive=True),
            "trailer.jpg": picture(12, "JPEG") + b"a camera's own data",
            "really-png.JPEG": picture(13),
            "deep.png": picture(14, mode="I"),
            "bits.png": picture(15, mode="1"),
            "float.tif": picture(16, "TIFF", "F", compression="tiff_lzw"),
            "palette.bmp": picture(17, "BMP", "P"),
            "unpadded.bmp": bmp(24)[:-1],
            "padded.gif": picture(18, "GIF") + bytes(500),
            "no-trailer.gif": picture(19, "GIF")[:-1],
            "deep.pgm": b"P5 # comment\n2 1 65535\n\0\1\0\2",
        }
    )


CLEAN_DATA = {
    "classes": lambda: classes() | pictures_at("test/unknown/{}.jpg") | {"README.md": b"", "LICENSE": b"x"},
    "vehicles": lambda: pictures_at("bus/{}.jpg", "train/{}.jpg", "truck/{}.jpg"),
    "patients": lambda: pictures_at("train/p1/{}.jpg", "train/p2/{}.jpg", "val/p3/{}.jpg"),
    "masks": lambda: with_masks() | pictures_at("test_images/t{}.jpg", count=20),
    "texts": lambda: pictures_at("{}.jpg") | {f"{name}.txt": b"" for name in [*range(12), "README"]},
    "captions": captioned,
    "coco": lambda: coco_dataset()[0] | pictures_at("test2017/{}.jpg"),
    "yolo": yolo_dataset,
    "unusual": unusual_images,
    "unpaired masks": lambda: pictures_at("A/a{}.jpg", "B/b{}.jpg")
    | {f"label/m{i}.png": picture(0) for i in range(12)},
    "augmented": lambda: pictures_at("cat/{}.jpg") | pictures_at("cat/{}_aug.jpg", count=8),
    "labelme": lambda: pictures_at("{}.jpg") | {f"{name}.txt": b"x" for name in [*range(12), "class_names"]},
    "kitti": lambda: pictures_at(
        "training/image_2/{}.jpg", "training/image_3/r{}.jpg", "testing/image_2/{}.jpg"
    ),
}


@pytest.mark.parametrize("name", CLEAN_DATA)
def test_clean_data_has_no_problem(feedfs, s3, name):
    s3.put(CLEAN_DATA[name]())
    assert problems(feedfs, "s3://data") == []
    recipe = ["--labels", "s3://data/annotations/instances_train2017.json"] * (name == "coco")
    keep = ["--uneven-classes=keep"] * (name == "kitti")
    feedfs.create("v", "s3://data", "--where", "size != 1", *recipe, *keep)
    assert "found no problem" in feedfs.run("check", "view://v", "-o", feedfs.home / "t.csv").stdout
    assert feedfs.ls("view://v", "--labels", feedfs.home / "t.csv", *CLEAN, *keep) == feedfs.ls("view://v")


def test_damaged_images_of_every_format(feedfs, s3):
    bad = {
        f"cut{share}.{ext}": (data := picture(1, kind))[: len(data) * share // 100]
        for ext, kind in FORMATS.items()
        for share in (1, 50, 98)
    }
    bad |= {f"cut-{name}": data[: len(data) * 9 // 10] for name, data in rarer_formats().items()}
    bitmaps = {name: data for name, data in rare_pictures().items() if name.endswith(".bmp")}
    bad |= {f"sizeless-{name}": b"BM\0\0\0\0" + data[6:-20] for name, data in bitmaps.items()}
    png = picture(2)
    begin = png.index(b"IDAT")
    garbage = b"IDAT" + bytes(len(png) - begin - 20)
    bad["garbage.png"] = png[:begin] + garbage + zlib.crc32(garbage).to_bytes(4, "big") + png[-12:]
    bad["flipped.png"] = png[:99] + bytes([png[99] ^ 1]) + png[100:]
    bad["page.jpg"] = b"<html>404</html>"
    s3.put(bad | {"empty.jpg": b"", "silent.wav": b"", "good.jpg": picture(3, "JPEG")})
    empty = [("empty", "empty.jpg"), ("empty", "silent.wav")]
    assert problems(feedfs, "s3://data") == sorted([("bad_image", path) for path in bad] + empty)
    s3.requests.clear()
    assert problems(feedfs, "s3://data", "--quick", "--cache-size", "0") == empty
    assert not s3.gets()


def test_a_jpeg_that_lacks_blocks_is_cut_however_it_ends(feedfs, s3):
    generator, bad = random.Random(0), []
    for i in range(60):
        options = {"quality": generator.choice([70, 90, 100]), "subsampling": i % 3, "optimize": i % 2 == 0}
        data = picture(
            i, "JPEG", ["RGB", "L", "CMYK", "RGB"][i % 4], (250 + i, 250), progressive=i % 7 == 0, **options
        )
        s3.put({f"{i}.jpg": data})
        if i % 7:
            bad.append(f"cut{i}.jpg")
            s3.put({bad[-1]: data[: -generator.choice([5, 50, 5000])] + data[-2:]})
    assert problems(feedfs, "s3://data") == sorted(("bad_image", path) for path in bad)


def test_each_fault_of_a_view_and_one_more_flag_for_a_clean_one(feedfs, s3):
    files = classes() | pictures_at("train/cow/{}.jpg") | {"train/stray.jpg": jpeg("stray")}
    files["train/cat/=copy,\n.jpg"] = files["train/cat/1.jpg"]
    files["train/cat/leak.jpg"] = files["val/cat/2.jpg"]
    files["train/dog/either.jpg"] = files["train/cat/3.jpg"]
    files["val/dog/4.jpg"] = files["val/dog/4.jpg"][:-99]
    s3.put(files)
    feedfs.create("v", "s3://data")
    s3.put({"val/dog/5.jpg": jpeg("other")})
    del s3.objects["val/dog/6.jpg"]
    table = feedfs.home / "problems.csv"
    expected = [
        ("bad_image", "val/dog/4.jpg"),
        ("changed", "val/dog/5.jpg"),
        ("duplicate", "train/cat/3.jpg"),
        ("duplicate", "train/cat/=copy,\n.jpg"),
        ("duplicate", "train/dog/either.jpg"),
        ("gone", "val/dog/6.jpg"),
        ("leak", "train/cat/leak.jpg"),
        ("missing_class", "val/cow"),
        ("no_label", "train/stray.jpg"),
    ]
    assert problems(feedfs, "view://v", "-o", table) == expected
    asked = [request.key for request in s3.gets()]
    assert sorted(asked) == sorted(files.keys() - {"val/dog/5.jpg", "val/dog/6.jpg"})
    result = feedfs.run("check", "view://v", code=1)
    assert (
        "train/cat/leak.jpg: it is identical to 'val/cat/2.jpg'" in result.stdout
        and "found 9 problems" in result.stderr
    )

    feedfs.create("clean", "view://v", "--labels", table, *CLEAN, "--uneven-classes=drop")
    assert problems(feedfs, "view://clean") == []
    left = {path for path in files if "cow" not in path} - {path for _, path in expected}
    assert files_below(feedfs.mount(source="view://clean")) == sorted(left)
    (feedfs.home / "labels.csv").write_text("mine")
    assert "--force" in feedfs.fail("check", "view://v", "-o", feedfs.home / "labels.csv")


def test_a_table_s_gaps_and_a_recipe_that_renames(feedfs, s3):
    s3.put(pictures_at("{}.jpg", count=30) | {"7.jpg": b""})
    rows = [{"id": i, "label": "" if i == 4 else "ab"[i % 2]} for i in [*range(1, 30), 99]]
    (feedfs.home / "t.csv").write_bytes(as_csv(rows))
    recipe = ["s3://data", "--labels", feedfs.home / "t.csv"]
    gaps = [("no_file", "99"), ("no_label", "0.jpg"), ("no_label", "4.jpg")]
    assert problems(feedfs, *recipe) == [("empty", "7.jpg"), *gaps]
    recipe += ["--layout", "{label}/x{name}"]
    assert problems(feedfs, *recipe, "-o", feedfs.home / "p.csv") == [("empty", "b/x7.jpg"), *gaps]
    assert {*feedfs.ls(*recipe)} - {*feedfs.ls(*recipe, "--labels", feedfs.home / "p.csv", *CLEAN)} == {
        "b/x7.jpg"
    }


def planted(files, remove=(), **changes):
    return {path: data for path, data in files.items() if path not in remove} | changes


FAULTY_DATA = {
    "masks": (
        planted(with_masks(), ["images/1.jpg", "masks/2_mask.png"], **{"masks/3_mask.png": b"\x89PNG"}),
        [
            ("bad_image", "masks/3_mask.png"),
            ("no_partner", "images/2.jpg"),
            ("no_partner", "masks/1_mask.png"),
        ],
        {"images/2.jpg", "images/3.jpg", "masks/1_mask.png", "masks/3_mask.png"},
    ),
    "half the masks": (
        planted(with_masks(), [f"masks/{i}_mask.png" for i in range(6)]),
        [("no_partner", f"images/{i}.jpg") for i in range(6)],
        {f"images/{i}.jpg" for i in range(6)},
    ),
    "copies": (
        pictures_at("img{}.jpg") | {f"img{i} copy.jpg": jpeg(f"img{i}.jpg") for i in range(4)},
        [("duplicate", f"img{i} copy.jpg") for i in range(4)],
        {f"img{i} copy.jpg" for i in range(4)},
    ),
    "boxes": (
        yolo_dataset()
        | {
            "labels/1.txt": b"0 12 30 8 8",
            "labels/2.txt": b"0 .5 .5 .1",
            "labels/4.txt": b"0 .5 .5 .1 .1 .2 .2 2",
        },
        [("bad_labels", "labels/1.txt"), ("bad_labels", "labels/2.txt")],
        {"images/1.jpg", "labels/1.txt", "images/2.jpg", "labels/2.txt"},
    ),
    "captions": (
        planted(captioned(), ["1.jpg"], **{"new.jpg": jpeg("new")}),
        [("no_file", "1.jpg"), ("no_label", "new.jpg")],
        {"new.jpg"},
    ),
    "coco": (
        planted(coco_dataset()[0], ["train2017/000000000001.jpg"], **{"train2017/new.jpg": jpeg("new")}),
        [("no_file", "000000000001.jpg"), ("no_label", "train2017/new.jpg")],
        {"train2017/new.jpg"},
    ),
    "yolo": (
        planted(
            yolo_dataset(),
            ["images/1.jpg", "labels/2.txt"],
            **{"labels/4.txt": b"7 .1 .1 .1 .1", "labels/5.txt": b"dog 1 1 1 1"},
        ),
        [
            ("bad_labels", "labels/4.txt"),
            ("bad_labels", "labels/5.txt"),
            ("no_label", "images/2.jpg"),
            ("no_partner", "labels/1.txt"),
        ],
        {"labels/1.txt", "images/2.jpg", "images/4.jpg", "labels/4.txt", "images/5.jpg", "labels/5.txt"},
    ),
}


@pytest.mark.parametrize("name", FAULTY_DATA)
def test_files_and_annotations_that_lack_each_other(feedfs, s3, name):
    files, expected, dropped = FAULTY_DATA[name]
    s3.put(files)
    assert problems(feedfs, "s3://data", "-o", feedfs.home / "p.csv") == expected
    feedfs.create("clean", "s3://data", "--labels", feedfs.home / "p.csv", *CLEAN)
    assert files.keys() - feedfs.ls("view://clean") == dropped
    assert problems(feedfs, "view://clean") == []


def test_parts_that_spell_their_classes_differently(feedfs, s3):
    s3.put(pictures_at("train/cat/{}.jpg", "train/dog/{}.jpg", "val/Cat/{}.jpg", "val/dogs/{}.jpg"))
    assert [path for _, path in problems(feedfs, "s3://data")] == [
        "train/Cat",
        "train/dogs",
        "val/cat",
        "val/dog",
    ]


def test_a_table_with_half_its_rows(feedfs, s3):
    s3.put(pictures_at("{}.jpg") | {"t.csv": as_csv([{"id": i, "age": 40} for i in range(6, 12)])})
    assert problems(feedfs, "s3://data", "--labels", "s3://data/t.csv") == [
        ("no_label", f"{i}.jpg") for i in range(6)
    ]


def test_a_second_round_undoes_nothing(feedfs, s3):
    s3.put(classes() | {"train/cat/1.jpg": b""})
    table = feedfs.home / "p.csv"
    assert problems(feedfs, "s3://data", "-o", table) == [("empty", "train/cat/1.jpg")]
    s3.put({"train/cat/new.jpg": jpeg("new"), "train/cat/2.jpg": b""})
    clean = ["s3://data", "--labels", table, *CLEAN]
    assert problems(feedfs, *clean, "-o", table) == [("empty", "train/cat/2.jpg")]
    assert s3.objects.keys() - feedfs.ls(*clean) == {"train/cat/1.jpg", "train/cat/2.jpg"}
    assert "view create" in feedfs.refusal("check", "s3://data", "--sample", "50%", "-o", table)


def test_annotations_that_have_changed_call_for_a_refresh(feedfs, s3):
    s3.put(captioned())
    feedfs.create("v", "s3://data", "--cache-size", "0")
    s3.put({"metadata.csv": b"file_name\n1.jpg\n"})
    refusal = feedfs.refusal("view", "create", "w", "view://v", "--sample", "3")
    assert "refresh" in refusal and "make room" not in refusal


def test_members_of_archives(feedfs, s3):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as writer:
        for path, data in pictures_at("{}.jpg", count=3).items():
            writer.writestr(path, data)
    s3.put({"a.zip": archive.getvalue().replace(jpeg("1.jpg"), jpeg("1.jpg")[::-1])})
    feedfs.create("v", "s3://data", "--expand")
    assert problems(feedfs, "view://v") == [("unreadable", "a/1.jpg")]
    s3.put({"a.zip": archive.getvalue()})
    assert problems(feedfs, "view://v") == [("changed", f"a/{i}.jpg") for i in range(3)]


def test_an_outage_is_no_finding(feedfs, s3):
    s3.put(classes())
    s3.tamper = lambda request, reply: None if request.key == "val/cat/3.jpg" else reply
    assert "cannot read 'val/cat/3.jpg'" in feedfs.refusal("check", "s3://data", "--retry-for", "1s")


def test_a_class_may_be_called_mask(feedfs, s3):
    s3.put(pictures_at("Face/f{}.jpg", "Hat/h{}.jpg", "Mask/m{}.jpg") | {"Mask/x.jpg": jpeg("Mask/m1.jpg")})
    assert problems(feedfs, "s3://data") == [("duplicate", "Mask/x.jpg")]
