"""Small datasets in the forms that toolchains load."""

import csv
import io
import json
import random

import yaml
from helpers import contents
from pictures import picture

SPLIT = ("--split", "train=70,val=30")
CLASSES = ["cat", "dog", "no"]  # YAML takes the last for false, unless it is quoted.


def jpeg(name):
    return picture(list(name.encode()), "JPEG", size=(64, 64))


def coco_of(names, seed=0, first_id=1):
    """Every third image shows nothing."""
    generator = random.Random(seed)
    images = [
        {"license": 3, "file_name": name, "height": 64, "width": 64, "id": first_id + i}
        for i, name in enumerate(names)
    ]
    objects = [
        {
            "segmentation": [[4.5, 4, 40.25, 4, 40, 30 + k]]
            if k
            else {"counts": [9, 4087], "size": [64, 64]},
            "keypoints": [10, 12, 2, generator.randrange(64), 20, 1],
            "area": generator.random() * 1000,
            "iscrowd": int(k == 0),
            "image_id": image["id"],
            "bbox": [4, 4, 36, 26 + k],
            "category_id": 10 * generator.randint(1, 3),
        }
        for i, image in enumerate(images)
        for k in range(i % 3)
    ]
    generator.shuffle(objects)
    return {
        "info": {"description": 'caf\u00e9 "images": [', "year": 2017},
        "licenses": [{"id": 3, "name": "Attribution"}],
        "images": images,
        "annotations": [each | {"id": 100 + i} for i, each in enumerate(objects)],
        "categories": [{"id": 10 * (i + 1), "name": name} for i, name in enumerate(CLASSES)],
    }


def coco_dataset(count=60):
    names = [f"{i:012}.jpg" for i in range(count)]
    coco = coco_of(names)
    files = {f"train2017/{name}": jpeg(name) for name in names}
    return files | {"annotations/instances_train2017.json": json.dumps(coco).encode()}, coco


def as_csv(rows, **options):
    writer = csv.DictWriter(text := io.StringIO(), rows[0].keys(), **options)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def yolo_classes(i):
    return [[0], [1], [2, 0], [], [1, 1], [2]][i % 6]


def yolo_labels(i):
    return "".join(
        f"{kind} 0.5 0.5 0.{i + 301} 0.{k + 3}\n" for k, kind in enumerate(yolo_classes(i))
    ).encode()


def yolo_dataset(
    count=60, folder=lambda i: "{}", head="path: ../datasets/pets\ntrain: images\nval: images\n"
):
    """`folder` gives the place of an image, with braces for images or labels."""
    files = {"data.yaml": f"{head}names:\n  0: cat\n  1: dog\n  2: 'no'\nchannels: 3\n".encode()}
    for i in range(count):
        files[f"{folder(i).format('images')}/{i}.jpg"] = jpeg(str(i))
        files[f"{folder(i).format('labels')}/{i}.txt"] = yolo_labels(i)
    return files


def view_of(feedfs, *recipe, source="s3://data"):
    feedfs.create("v", source, *recipe, "--force")
    return contents(feedfs.mount(source="view://v"))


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
