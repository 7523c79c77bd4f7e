"""Annotations follow a view's files."""

import csv
import io
import json
import posixpath
import random
import shutil
from operator import itemgetter

import pytest
import yaml
from annotated import (
    CLASSES,
    SPLIT,
    as_csv,
    as_lines,
    coco_dataset,
    coco_of,
    images_by_part,
    jpeg,
    view_of,
    yolo_labels,
)
from helpers import ROOT, contents

INSTANCES = "annotations/instances_train2017.json"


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
        ("a.json", b'```json\n{"images": [{"id": 1, "file_name": "1.jpg"}]}', "line 1"),
        ("metadata.jsonl", b'{"file_name": "1.jpg"}\n{oops}\n', "line 2"),
        ("metadata.csv", b'file_name,text\n1.jpg,"one\n2.jpg,two\n', "quote on line 2"),
        ("metadata.csv", b"file_name,text\n1.jpg,caf\xe9\n", "--encoding"),
        ("data.yaml", b"names: [a\n", "line 2"),
        ("data.yaml", b"names: " + b"[" * 99999, "limit of 500"),
    ],
    ids=range(9),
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


FEW = [f"{i}.jpg" for i in range(9)]


def pictures_in(*folders, names=FEW):
    return {f"{folder}/{name}": jpeg(folder + name) for folder in folders for name in names}


def as_coco(names=FEW, seed=0):
    return json.dumps(coco_of(names, seed)).encode()


def names_in(data):
    return [image["file_name"] for image in json.loads(data)["images"]]


@pytest.mark.parametrize(
    ("own", "folder"),
    [
        ("annotations/instances_val.json", "valid"),
        ("test.json", "images/test"),
        ("meta/by_night.json", "night"),
    ],
)
def test_a_coco_file_is_about_the_folder_that_it_is_named_for(feedfs, s3, own, folder):
    s3.put(pictures_in("images", folder) | {own: as_coco()})
    shown = view_of(feedfs, "--where", f"path IN ('images/1.jpg', '{folder}/2.jpg')")
    assert names_in(shown[own]) == ["2.jpg"]


@pytest.mark.parametrize(
    ("folder", "own", "other"),
    [
        ("train", "annotations/train.json", "annotations/val.json"),
        ("a", "a/coco.json", "b/coco.json"),
        ("seq1", "gt/seq1.json", "gt/seq3.json"),
    ],
)
def test_a_file_whose_images_are_absent_takes_no_others(feedfs, s3, folder, own, other):
    s3.put(pictures_in(folder) | {own: as_coco(), other: as_coco(seed=1)})
    refusal = feedfs.refusal("ls", "s3://data", "--sample", "2")
    assert own in refusal and f"--keep {other}" in refusal
    assert view_of(feedfs, "--sample", "2", "--keep", other)[other] == as_coco(seed=1)
    # A fold of the same annotations, or of other images in that folder, is no such file.
    s3.put(pictures_in(folder, names=["x.jpg", "y.jpg"]))
    for names in (FEW[:3], ["x.jpg", "y.jpg"]):
        whole = coco_of(FEW)
        fold = whole | {"images": whole["images"][:3]} if names == FEW[:3] else coco_of(names)
        s3.put({other: json.dumps(fold, indent=2).encode()})
        assert names_in(view_of(feedfs, "--where", "stem IN ('1', 'y')")[other]) == names[1:2]


@pytest.mark.parametrize("write", [as_csv, as_lines])
def test_a_column_that_names_no_sample_is_data(feedfs, s3, write):
    rows = [{"file_name": n, "original_file_name": f"IMG_{n}", "guide_file_name": "guide.png"} for n in FEW]
    own = "metadata.csv" if write is as_csv else "metadata.jsonl"
    s3.put({name: jpeg(name) for name in [*FEW, "guide.png"]} | {own: write(rows)})
    assert rows_of(own, view_of(feedfs, "--where", "stem < '3'", "--keep", "guide.png")[own]) == rows[:3]


def test_rows_as_people_write_them(feedfs, s3):
    s3.put({name: jpeg(name) for name in ("0.jpg", "1.JPG", "2.jpg", "a b.jpg")})
    s3.put({"metadata.csv": b'"file_name"\t"n"\r"0.jpg"\t0\r"1.jpg"\t1\r"2.jpg"\t2\r"a b.jpg"\t"x\ty"\r'})
    s3.put({"metadata.jsonl": b'{"file_name": "0.jpg"}\r{"file_name": "2.jpg"}\r'})
    shown = view_of(feedfs, "--where", "stem != '2'")
    assert shown["metadata.csv"].splitlines()[1:] == [b'"0.jpg"\t0', b"1.JPG\t1", b'"a b.jpg"\t"x\ty"']
    assert shown["metadata.jsonl"] == b'{"file_name": "0.jpg"}\n'


def test_a_row_s_labels_are_those_of_all_its_files(feedfs, s3):
    rows = [
        {"file_name": f"a/{n}", "target_file_name": f"b/x{n}", "label": "xy"[i % 2]}
        for i, n in enumerate(FEW)
    ]
    s3.put(pictures_in("a") | pictures_in("b", names=[f"x{n}" for n in FEW]) | {"metadata.csv": as_csv(rows)})
    shown = view_of(
        feedfs, "--labels", "s3://data/metadata.csv", "--on", "file_name", "--where", "label = 'y'"
    )
    assert rows_of(".csv", shown["metadata.csv"]) == rows[1::2]


def test_panoptic_masks_follow_their_images(feedfs, s3):
    coco = coco_of(FEW)
    coco["annotations"] = [
        {"segments_info": [], "file_name": f"{i}.png", "image_id": i + 1} for i in reversed(range(9))
    ]
    s3.put(pictures_in("val2017") | {"annotations/panoptic_val2017.json": json.dumps(coco).encode()})
    masks = pictures_in("annotations/panoptic_val2017", "stuff", names=[f"{i}.png" for i in range(9)])
    s3.put(masks)
    (feedfs.home / "t.csv").write_text("file,label\n1.jpg,dog\n2.jpg,cat\n3.jpg,dog\n")
    shown = view_of(
        feedfs, "--labels", feedfs.home / "t.csv", "--where", "label = 'dog'", "--layout", "{dir}/x{name}"
    )
    cut = json.loads(shown.pop("annotations/panoptic_val2017.json"))
    assert [image["file_name"] for image in cut["images"]] == ["x1.jpg", "x3.jpg"]
    assert [(each["image_id"], each["file_name"]) for each in cut["annotations"]] == [
        (4, "x3.png"),
        (2, "x1.png"),
    ]
    assert shown.keys() == {
        path for i in (1, 3) for path in (f"val2017/x{i}.jpg", f"annotations/panoptic_val2017/x{i}.png")
    }


def test_lvis_names_its_images_by_their_addresses(feedfs, s3):
    images = [{"id": i, "coco_url": f"http://example.org/val2017/{name}"} for i, name in enumerate(FEW)]
    s3.put(pictures_in("val2017") | {"lvis.json": json.dumps({"images": images}).encode()})
    cut = json.loads(view_of(feedfs, "--where", "stem = '2'", "--layout", "{dir}/x{name}")["lvis.json"])
    assert cut["images"] == [{"id": 2, "coco_url": "http://example.org/val2017/x2.jpg"}]


@pytest.mark.parametrize("prefix", ["images/{}/", "../../media/upload/{}/", "C:\\upload\\{}\\"])
def test_names_with_the_folders_of_a_labelling_tool(feedfs, s3, prefix):
    names = [prefix.format(i % 2) + name for i, name in enumerate(FEW)]
    s3.put(pictures_in("images") | {"result.json": as_coco(names)})
    assert names_in(view_of(feedfs, "--where", "stem = '2'")["result.json"]) == ["2.jpg"]


@pytest.mark.parametrize(
    ("own", "extension", "save"),
    [
        ("0.json", "jpg", bytes),
        ("a.json", "npy", bytes),
        ("a.json", "jpg", lambda data: data.decode().encode("utf-16")),
        ("a.json", "jpg", lambda data: b"\r\n" * 20 + data),
    ],
)
def test_a_coco_file_is_known_however_it_is_named_and_saved(feedfs, s3, own, extension, save):
    names = [f"{i}.{extension}" for i in range(9)]
    s3.put(pictures_in("0", names=names) | {own: save(as_coco(names))})
    assert names_in(view_of(feedfs, "--where", "stem = '2'")[own]) == [names[2]]


def test_a_filter_may_be_after_annotations_and_a_stray_sample(feedfs, s3):
    s3.put(coco_dataset(9)[0] | {"annotations/README": b"read me"})
    assert feedfs.ls("s3://data", "--where", "path LIKE 'annotations/%'") == ["annotations/README", INSTANCES]


def test_joined_files_agree_on_their_new_ids(feedfs, s3):
    for part in "ab":
        names = [part + name for name in FEW]
        coco = coco_of(names)
        s3.put(pictures_in(part, names=names) | {f"{part}/instances.json": json.dumps(coco).encode()})
        s3.put({f"{part}/captions.json": json.dumps(coco | {"images": coco["images"][:1:-1]}).encode()})
    shown = view_of(feedfs, "--layout", "{name}")
    instances, captions = (
        {(image["id"], image["file_name"]) for image in json.loads(shown[f"{name}.json"])["images"]}
        for name in ("instances", "captions")
    )
    assert len(captions) == 14 and captions < instances


@pytest.mark.parametrize("masks", ["annotations/panoptic_default", "panoptic_default", None])
def test_panoptic_images_may_have_their_masks_names(feedfs, s3, masks):
    names = [f"{i}.png" for i in range(9)]
    objects = [{"segments_info": [], "file_name": name, "image_id": i + 1} for i, name in enumerate(names)]
    s3.put(pictures_in("images/default", *[masks] * bool(masks), names=names))
    s3.put(
        {"annotations/panoptic_default.json": json.dumps(coco_of(names) | {"annotations": objects}).encode()}
    )
    shown = view_of(feedfs, *SPLIT, "--uneven-classes=keep")
    for part in ("train", "val"):
        for folder in filter(None, ["images/default", masks]):
            there = [posixpath.basename(path) for path in shown if path.startswith(f"{part}/{folder}/")]
            assert sorted(there) == names_in(shown[f"{part}/annotations/panoptic_default.json"])


@pytest.mark.parametrize("own", ["train/coco.json", "annotations/train.json"])
def test_a_file_keeps_to_its_part_though_another_has_more_of_its_names(feedfs, s3, own):
    s3.put(pictures_in("train", names=FEW[:3]) | pictures_in("test") | {own: as_coco()})
    assert names_in(view_of(feedfs, "--where", "size > 0")[own]) == FEW[:3]


def test_images_may_have_several_sets_of_annotations(feedfs, s3):
    sets = ["annotations/train.json", "annotations/one_class/train.json"]
    s3.put(pictures_in("images") | {path: as_coco(seed=i) for i, path in enumerate(sets)})
    shown = view_of(feedfs, "--where", "stem = '2'")
    assert [names_in(shown[path]) for path in sets] == [["2.jpg"]] * 2
