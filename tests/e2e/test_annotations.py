"""Annotations follow a view's files."""

import csv
import io
import json
import posixpath
import random
import shutil
from operator import itemgetter
from pathlib import Path

import pytest
import yaml
from annotated import (
    CLASSES,
    as_csv,
    as_lines,
    coco_dataset,
    coco_of,
    jpeg,
    yolo_classes,
    yolo_dataset,
    yolo_labels,
)
from helpers import ROOT, contents

SPLIT = ("--split", "train=70,val=30")
INSTANCES = "annotations/instances_train2017.json"


def view_of(feedfs, *recipe, source="s3://data"):
    feedfs.create("v", source, *recipe, "--force")
    return contents(feedfs.mount(source="view://v"))


def rows_of(path, data):
    if path.endswith(".jsonl"):
        return [json.loads(line) for line in data.splitlines()]
    return list(csv.DictReader(io.StringIO(data.decode(), newline="")))


def check_coco(cut, original, folders, shown):
    """`original` gives the image and objects for a picture's bytes. Returns the paths that it names."""
    bases = [f for f in folders if all(f + image["file_name"] in shown for image in cut["images"])]
    bases = [
        f
        for f in bases
        if all(original[shown[f + i["file_name"]]][0]["id"] == i["id"] for i in cut["images"])
    ]
    assert bases
    expected = []
    for image in cut["images"]:
        own, objects = original[shown[bases[0] + image["file_name"]]]
        assert image == own | {"file_name": image["file_name"]}
        expected += objects
    assert sorted(cut["annotations"], key=itemgetter("id")) == sorted(expected, key=itemgetter("id"))
    assert len({image["id"] for image in cut["images"]}) == len(cut["images"])
    return [bases[0] + image["file_name"] for image in cut["images"]]


def random_recipe(generator):
    layouts = ["{path}", "flat/{name}", "{tag}/{name}", "{dir}/x,{stem}.jpeg"]
    recipe = ["--uneven-classes=keep", "--seed", str(generator.randrange(99))]
    if generator.random() < 0.6:
        recipe += SPLIT
        layouts += [
            "{split}/{name}",
            "images/{split}/{name}",
            "{tag}/{split}/{name}",
            "{split}2017/{dir}/{name}",
        ]
    if generator.random() < 0.5:
        recipe += ["--where", generator.choice(["tag = 'a'", "name < '3'", "size % 3 > 0", "ext = 'jpg'"])]
    if generator.random() < 0.5:
        recipe += ["--sample", generator.choice(["50%", "11"])]
    return [*recipe, "--layout", generator.choice(layouts)]


def test_annotations_and_files_always_agree(feedfs, s3):
    """Each picture has bytes of its own, which say whose row it needs wherever it is shown."""
    names = [f"{i}{' é,q' * (i % 7 == 0)}.jpg" for i in range(40)]
    coco = coco_of(names)
    original = {
        jpeg(image["file_name"]): (
            image,
            [each for each in coco["annotations"] if each["image_id"] == image["id"]],
        )
        for image in coco["images"]
    }
    captions = {jpeg(name): f'the "{name}",\nat last' for name in names}
    numbers = {jpeg(name): i for i, name in enumerate(names)}
    places = {name: f"images/{'ab'[i % 2]}/{name}" for i, name in enumerate(names)}

    def metadata(folder, write):
        rows = [
            {"text": captions[jpeg(n)], "file_name": p[len(folder) :]}
            for n, p in places.items()
            if p.startswith(folder)
        ]
        return write(rows)

    def instances(folder):
        images = [
            image | {"file_name": places[image["file_name"]][len(folder) :]} for image in coco["images"]
        ]
        return json.dumps(coco | {"images": images}, indent=1, sort_keys=folder == "").encode()

    labels = {
        p.replace("images/", "labels/")[:-3] + "txt": yolo_labels(numbers[jpeg(n)]) for n, p in places.items()
    }
    forms = {
        "apart": {"annotations/all.json": instances("images/")},
        "above": {"all.json": instances("")},
        "csv": {"metadata.csv": metadata("", as_csv)},
        "lines": {f"images/{x}/metadata.jsonl": metadata(f"images/{x}/", as_lines) for x in "ab"},
        "yolo": labels | {"data.yaml": b"train: images/a\nval: images/b\nnames: [cat, dog, 'no']\n"},
    }
    for form, files in forms.items():
        files = files | {place: jpeg(name) for name, place in places.items()}
        s3.put({f"{form}/{path}": data for path, data in files.items()})
    tags = [{"file": name, "tag": tag} for i, name in enumerate(names) for tag in ["a", "b", "ab"][i % 3]]
    (feedfs.home / "tags.csv").write_bytes(as_csv(tags))
    point = feedfs.mount()

    for seed in range(100):
        generator, form = random.Random(seed), list(forms)[seed % 5]
        recipe = random_recipe(generator)
        feedfs.create(f"v{seed}", f"s3://data/{form}", "--labels", feedfs.home / "tags.csv", *recipe)
        if generator.random() < 0.3:
            feedfs.create(
                f"v{seed}", f"view://v{seed}", "--force", "--sample", "70%", "--uneven-classes=keep"
            )
        shown = contents(point / f".views/v{seed}")
        pictures = sorted(path for path, data in shown.items() if data in original)
        others = {path: data for path, data in shown.items() if data not in original}
        assert pictures and others, (form, recipe)
        if form == "yolo":
            check_yolo(shown, pictures, numbers, "--split" in recipe)
        elif form in ("csv", "lines"):
            rows = [
                (posixpath.dirname(path), row) for path, data in others.items() for row in rows_of(path, data)
            ]
            named = {posixpath.join(folder, row["file_name"]): row["text"] for folder, row in rows}
            assert (len(rows), named) == (
                len(pictures),
                {path: captions[shown[path]] for path in pictures},
            ), recipe
            assert "--split" not in recipe or all("train" in path or "val" in path for path in others)
        else:
            folders = {path[: i + 1] for path in pictures for i, c in enumerate(path) if c == "/"} | {""}
            cuts = {path: json.loads(data) for path, data in others.items()}
            named = {path: check_coco(cut, original, sorted(folders), shown) for path, cut in cuts.items()}
            assert {shown[each] for paths in named.values() for each in paths} == {
                shown[each] for each in pictures
            }
            assert all(("val" in each) == ("val" in path) for path in named for each in named[path]), recipe
            assert all(
                cut | {"images": 0, "annotations": 0} == coco | {"images": 0, "annotations": 0}
                for cut in cuts.values()
            )


def images_by_part(shown):
    """As Ultralytics finds them."""
    data = yaml.safe_load(shown["data.yaml"])
    assert "path" not in data
    parts = {}
    for part in {"train", "val", "test"} & data.keys():
        parts[part] = []
        for place in data[part] if isinstance(data[part], list) else [data[part]]:
            folder = "" if place == "." else place.removeprefix("../") + "/"
            listed = [line[2:] for line in shown.get(place, b"").decode().splitlines()]
            parts[part] += listed or [
                p for p in shown if p.startswith(folder) and p.endswith((".jpg", ".jpeg"))
            ]
    return parts


def label_path(path):
    return "/labels/".join(f"/{path}".rsplit("/images/", 1))[1:].rsplit(".", 1)[0] + ".txt"


def check_yolo(shown, pictures, numbers, is_split):
    expected = {label_path(path): yolo_labels(numbers[shown[path]]) for path in pictures}
    assert {
        p: data for p, data in shown.items() if p.endswith(".txt") and p not in ("train.txt", "val.txt")
    } == expected
    assert yaml.safe_load(shown["data.yaml"])["names"] == CLASSES
    in_val = [p for p in pictures if ("val" in p if is_split else numbers[shown[p]] % 2)]
    parts = images_by_part(shown)
    assert (sorted(parts.get("val", [])), sorted(parts.get("train", []))) == (
        in_val,
        sorted({*pictures} - {*in_val}),
    )


def test_what_is_not_cut_keeps_its_bytes(feedfs, s3):
    frame = '{ "x": [1.10, NaN],\r\n "annotations": [%s], "images": [%s],'
    frame += ' "categories": [ {"id":1,"name":"\\u00e9"} ] }\n'
    objects = ['{"image_id": "a", "id": 12345678901234567890123, "area": 1e2}', '{"image_id": "b", "id": 2}']
    images = ['{ "id": "a", "file_name": "\\u0031.jpg" }', '{ "id": "b", "file_name": "2.jpg" }']
    s3.put(
        {"1.jpg": b"1", "2.jpg": b"2", "a.json": (frame % (" , ".join(objects), ", ".join(images))).encode()}
    )
    s3.put({"metadata.csv": b'\xef\xbb\xbf"file_name",n\r\n"1.jpg", 007 \r\n\r\n2.jpg,2'})
    assert view_of(feedfs, "--where", "stem = '1'") == {
        "1.jpg": b"1",
        "a.json": (frame % (objects[0], images[0])).encode(),
        "metadata.csv": b'"file_name",n\r\n"1.jpg", 007 \r\n',
    }
    assert view_of(feedfs, "--where", "size > 0") == s3.objects
    assert feedfs.ls("s3://data", "--where", "ext = 'json'") == ["a.json"]


def test_they_are_frozen_and_exported(feedfs, s3):
    files, coco = coco_dataset(300)
    for each in coco["annotations"]:
        each["noise"] = random.Random(each["id"]).randbytes(1500).hex()
    s3.put(files | {INSTANCES: json.dumps(coco).encode()})
    before = view_of(feedfs, "--sample", "90%", *SPLIT)
    assert len(before[f"train/{INSTANCES}"]) > 1 << 19
    feedfs.run("view", "export", "v", feedfs.home / "v.feedfs")
    s3.put({INSTANCES: json.dumps(coco | {"info": {}}).encode()})
    shutil.rmtree(feedfs.cache)
    s3.requests.clear()
    point = feedfs.mount(source=feedfs.home / "v.feedfs")
    feedfs.run("warm", point)
    with open(point / "train" / INSTANCES, "rb") as file:
        file.seek(262_000)
        assert file.read(999) == before[f"train/{INSTANCES}"][262_000:262_999]
    assert contents(point) == before
    assert contents(feedfs.mount(source="view://v/val")) == {
        p[4:]: d for p, d in before.items() if p.startswith("val/")
    }
    assert INSTANCES not in {request.key for request in s3.requests}
    assert "2 changed" in feedfs.run("view", "refresh", "v").stdout


def test_a_view_of_version_4_opens(feedfs):
    views = feedfs.home / ".local/share/feedfs/views"
    views.mkdir(parents=True)
    shutil.copy(ROOT / "tests/fixtures/captions-4.view", views / "stored.view")
    feedfs.run("view", "import", ROOT / "tests/fixtures/captions-4.export")
    for name in ("stored", "captions"):
        point = feedfs.mount("--offline", source=f"view://{name}")
        assert (point / "metadata.csv").read_bytes() == b"file_name,text\npics/b.png,two\n"
        assert "--keep README" in feedfs.run("view", "show", name).stdout
        assert feedfs.ls(f"view://{name}") == ["README", "metadata.csv", "pics/b.png"]


def test_parts_with_the_same_names_keep_their_own_annotations(feedfs, s3):
    names = [f"{i}.jpg" for i in range(9)]
    for part in ("train", "val"):
        s3.put(
            {f"{folder}/{part}/{name}": jpeg(part + name) for name in names for folder in ("pics", "masks")}
        )
        s3.put({f"annotations/{part}.json": json.dumps(coco_of(names)).encode()})
    shown = view_of(feedfs, "--where", "path IN ('pics/train/1.jpg', 'pics/val/2.jpg', 'masks/val/3.jpg')")
    named = {
        p: [image["file_name"] for image in json.loads(d)["images"]] for p, d in shown.items() if "json" in p
    }
    assert named == {"annotations/train.json": ["1.jpg"], "annotations/val.json": ["2.jpg"]}
    s3.put({"annotations/all.json": json.dumps(coco_of(names)).encode()})
    refusal = feedfs.refusal("ls", "s3://data", "--where", "size > 0")
    assert "'pics/train/' or of 'pics/val/'" in refusal and "--keep annotations/all.json" in refusal


def test_files_that_come_to_one_path_are_joined(feedfs, s3):
    areas = {}
    for seed, part in enumerate(("train", "valid")):
        coco = coco_of([f"{part}{i}.jpg" for i in range(20)], seed)
        s3.put({f"{part}/{image['file_name']}": jpeg(image["file_name"]) for image in coco["images"]})
        s3.put({f"{part}/_annotations.coco.json": json.dumps(coco).encode()})
        areas |= {
            each["area"]: coco["images"][each["image_id"] - 1]["file_name"] for each in coco["annotations"]
        }
    said = feedfs.create("all", "s3://data", "--layout", "{name}").stderr
    assert "whose ids overlap" in said
    joined = json.loads((feedfs.mount(source="view://all") / "_annotations.coco.json").read_text())
    names = {image["id"]: image["file_name"] for image in joined["images"]}
    assert len(names) == 40 and len({each["id"] for each in joined["annotations"]}) == len(areas)
    assert {each["area"]: names[each["image_id"]] for each in joined["annotations"]} == areas

    for name, where in (("a", "name < 'train15'"), ("b", "name > 'train12'")):
        feedfs.create(name, "s3://data/train", "--where", where)
    both = json.loads(view_of(feedfs, "view://b", source="view://a")["_annotations.coco.json"])
    assert sorted(both["images"], key=str) == sorted(
        json.loads(s3.objects["train/_annotations.coco.json"])["images"], key=str
    )

    s3.put(
        {"valid/_annotations.coco.json": json.dumps(coco | {"categories": coco["categories"][1:]}).encode()}
    )
    assert "their categories differ" in feedfs.refusal("ls", "s3://data", "--layout", "{name}")


def test_the_files_of_one_row_stay_together(feedfs, s3):
    rows = [
        {"sketch_file_name": f"s{i}.jpg", "frames": {"file_names": [f"f{99 - i}.jpg"]}} for i in range(30)
    ]
    s3.put({name: jpeg(name) for i in range(30) for name in (f"s{i}.jpg", f"f{99 - i}.jpg")})
    s3.put({"metadata.jsonl": as_lines(rows)})
    shown = view_of(feedfs, *SPLIT)
    cut = [
        (part, row) for part in ("train", "val") for row in rows_of(".jsonl", shown[f"{part}/metadata.jsonl"])
    ]
    assert sorted((row for _, row in cut), key=str) == sorted(rows, key=str)
    assert all(f"{part}/{row['frames']['file_names'][0]}" in shown for part, row in cut)


def test_transcripts_without_a_header_are_cut_too(feedfs, s3):
    lines = [f'LJ001-{i:04}|"Well, {i}|well\n'.encode() for i in range(9)]
    s3.put({f"wavs/LJ001-{i:04}.wav": b"RIFF%d" % i for i in range(9)} | {"metadata.csv": b"".join(lines)})
    assert view_of(feedfs, "--where", "stem > 'LJ001-0005'")["metadata.csv"] == b"".join(lines[6:])


def test_other_files_are_left_alone_and_hardly_read(feedfs, s3):
    s3.put(
        {
            f"{i}.{ext}": b'{"images": [{"id": 1, "file_name": "0.jpg"}]}'
            for i in range(200)
            for ext in ("jpg", "json")
        }
    )
    s3.put({"vocab.json": b"{" + b" " * 9_000_000 + b"}", "metadata.csv": b"scanner,tesla\nx,3\n"})
    assert len(feedfs.ls("s3://data", "--where", "stem != '7'")) == 400
    assert {request.key for request in s3.gets()} == {"vocab.json", "metadata.csv"}
    assert s3.bytes_sent < 5_000_000


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", b'{"images": [\n{"id": 1, "file_name": "1.jpg"}, {"id', "line 2"),
        (
            "a.json",
            b'{"images": [{"id": 1, "file_name": "1.jpg"}, {"id": 1, "file_name": "2.jpg"}]}',
            "the id '1'",
        ),
        ("a.json", b'{"images": [{"id": 1, "file_name": "1.jpg"}], "x": ' + b"[" * 99999, "limit of 500"),
        ("metadata.jsonl", b'{"file_name": "1.jpg"}\n{oops}\n', "line 2"),
        ("metadata.csv", b'file_name,text\n1.jpg,"one\n2.jpg,two\n', "quote on line 2"),
        ("metadata.csv", b"file_name,text\n1.jpg,caf\xe9\n", "--encoding"),
        ("data.yaml", b"names: [a\n", "line 2"),
        ("data.yaml", b"names: " + b"[" * 99999, "limit of 500"),
    ],
    ids=range(8),
)
def test_one_that_makes_no_sense_is_refused_unless_kept(feedfs, s3, name, text, cause):
    s3.put({"1.jpg": b"1", "1.txt": b"", "2.jpg": b"2", name: text})
    refusal = feedfs.refusal("ls", "s3://data", "--where", "stem = '1'")
    assert cause in refusal and f"--keep {name}" in refusal
    assert view_of(feedfs, "--where", "stem = '1'", "--keep", name)[name] == text


def test_kept_files_are_in_every_part_and_stay_so(feedfs, s3):
    s3.put({f"{kind}/{i}.jpg": jpeg(f"{kind}{i}") for kind in ("cat", "dog") for i in range(30)})
    s3.put({"classes.txt": b"cat dog", "meta/a/LICENSE": b"free"})
    keep = ("--keep", "*.txt", "--keep", "meta")

    def kept(*arguments):
        return [path for path in feedfs.ls(*arguments) if not path.endswith(".jpg")]

    both = ["classes.txt", "meta/a/LICENSE"]
    assert (
        kept("s3://data", *keep, "--where", "label = 'cat'", "--sample", "3", "--layout", "x/{name}") == both
    )
    assert len(feedfs.ls("s3://data", *keep, "--sample", "4")) == 6
    in_parts = [f"{part}/{path}" for part in ("train", "val") for path in both]
    assert (
        kept("s3://data", *keep, *SPLIT)
        == kept("s3://data", *keep, *SPLIT, "--layout", "{split}/{path}")
        == in_parts
    )
    assert kept("s3://data", *keep, *SPLIT, "--layout", "images/{split}/{path}") == both
    feedfs.create("v", "s3://data", *keep)
    assert kept("view://v", "--sample", "10%", "--where", "ext = 'jpg'") == both
    assert "--keep '*.yaml' matches no file" in feedfs.refusal("ls", "s3://data", "--keep", "*.yaml")


def test_split_in_a_layout_takes_the_place_of_the_top_folder(feedfs, s3):
    s3.put({f"{role}/{i}.png": jpeg(f"{role}{i}") for role in ("images", "masks") for i in range(30)})
    on_top = [path.split("/") for path in feedfs.ls("s3://data", *SPLIT)]
    assert feedfs.ls("s3://data", *SPLIT, "--layout", "{dir}/{split}/{name}") == sorted(
        f"{b}/{a}/{c}" for a, b, c in on_top
    )
    assert "give --split too" in feedfs.refusal("ls", "s3://data", "--layout", "{split}/{path}")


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
