"""The jobs of docs/views.md, on real mounts and through a real DataLoader."""

import csv
import gzip
import io
import json
import random
from collections import Counter
from pathlib import Path

import pytest
from helpers import files_below, unavailable
from training import IMAGES_AND_LABEL_FILES, noise, png, train

FASHION = Path("/usr/share/datasets/fashion-mnist")
CLASSES = ["tshirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "boot"]


@pytest.mark.alone
def test_two_classes_of_fashion_mnist(feedfs, s3):
    if not FASHION.exists():
        unavailable("this needs Debian's dataset-fashion-mnist")
    images = gzip.decompress((FASHION / "t10k-images-idx3-ubyte.gz").read_bytes())[16:]
    labels = gzip.decompress((FASHION / "t10k-labels-idx1-ubyte.gz").read_bytes())[8:]
    samples = [(images[784 * i : 784 * (i + 1)], CLASSES[labels[i]]) for i in range(3000)]
    s3.put({f"fashion/{label}/{i}.png": png(pixels) for i, (pixels, label) in enumerate(samples)})
    s3.delay = 0.03
    point = feedfs.mount(source="s3://data/fashion")

    made = feedfs.create("shoes", "s3://data/fashion", "--where", "label IN ('sandal', 'boot')")
    assert "'trouser', 'tshirt'; ImageFolder will number" in made.stderr
    shoes = sorted(sample for sample in samples if sample[1] in ("sandal", "boot"))
    assert train(point / ".views/shoes") == [shoes]
    assert len(s3.gets()) == len(shoes)
    assert feedfs.status(point)["reads"]["waited"] < len(shoes) / 2
    assert train(point) == [sorted(samples)]
    assert len(s3.gets()) == len(samples)


def test_a_kaggle_table_becomes_class_folders(feedfs, s3):
    breeds = {f"{i:04x}": ["pug", "collie", "shiba inu"][i % 3] for i in range(300)}
    s3.put({f"dogs/train/{name}.png": png(noise(name)) for name in [*breeds, "unlabelled"]})
    csv.writer(table := io.StringIO()).writerows([("id", "breed"), *breeds.items(), ("lost", "pug")])
    s3.put({"dogs/labels.csv": table.getvalue().encode()})

    recipe = [
        "--labels",
        "s3://data/dogs/labels.csv",
        "--layout",
        "{breed}/{name}",
        "--split",
        "train=80,val=20",
    ]
    said = feedfs.create("breeds", "s3://data/dogs/train", *recipe).stderr
    assert "column 'id' matches 300 files by stem" in said
    assert "1 file with no row (such as 'unlabelled.png'), 1 row with no file (such as 'lost')" in said
    assert "left out 1 file with no value" in said
    point = feedfs.mount(source="view://breeds")
    training, validation = train(point / "train", point / "val")
    assert sorted(training + validation) == sorted((noise(name), breed) for name, breed in breeds.items())
    assert 40 < len(validation) < 80
    assert feedfs.status(point)["left_out"]["no_value"] == {"count": 1, "examples": ["unlabelled.png"]}


def test_the_coco_images_that_contain_a_dog(feedfs, s3):
    generator = random.Random(0)
    names = {1: "person", 17: "cat", 18: "dog"}
    objects = {f"{i:012}.png": generator.choices(list(names), k=generator.randrange(4)) for i in range(200)}
    annotations = [
        {
            "image_id": i,
            "category_id": kind,
            "segmentation": [[1.5, 2, 3, 4]],
            "bbox": [0, 0, i, 8],
            "iscrowd": 0,
        }
        for i, kinds in enumerate(objects.values())
        for kind in kinds
    ]
    coco = {
        "info": {"year": 2017},
        "images": [{"id": i, "file_name": name, "width": 8} for i, name in enumerate(objects)],
        "annotations": [{"id": i, **annotation} for i, annotation in enumerate(annotations)],
        "categories": [{"id": kind, "name": name, "supercategory": "thing"} for kind, name in names.items()],
    }
    (feedfs.home / "instances.json").write_text(json.dumps(coco))
    s3.put({f"coco/train2017/{name}": png(noise(name)) for name in objects})
    dogs = [name for name, kinds in objects.items() if 18 in kinds]

    feedfs.create(
        "dogs", "s3://data/coco", "--labels", feedfs.home / "instances.json", "--where", "label = 'dog'"
    )
    assert train(feedfs.mount(source="view://dogs")) == [sorted((noise(name), "train2017") for name in dogs)]
    assert len(s3.gets()) == len(dogs)
    wide = feedfs.ls("view://dogs", "--where", "bbox ->> 2 >= 100", "--layout", "{label}/{name}")
    assert wide == sorted(
        {f"{names[kind]}/{name}" for name in dogs for kind in objects[name] if int(name[:12]) >= 100}
    )


def test_images_and_label_files_are_split_together_by_patient(feedfs, s3):
    patients = {f"p{i % 40:03}_scan{i}": f"{i % 40:03}" for i in range(160)}
    for scan, patient in patients.items():
        s3.put({f"images/{scan}.png": png(noise(scan)), f"labels/{scan}.txt": patient.encode()})
    table = "scan,patient\n" + "".join(f"{scan},{patient}\n" for scan, patient in patients.items())

    split = ["--split", "train=75,val=25"]
    point = feedfs.mount("--labels", "-", "--group", "{patient}", *split, input=table)
    training, validation = train(point / "train", point / "val", dataset=IMAGES_AND_LABEL_FILES)
    assert sorted(training + validation) == sorted(
        (noise(scan), patient) for scan, patient in patients.items()
    )
    assert set(Counter(patient for _, patient in validation).values()) == {4}
    assert feedfs.ls("s3://data", "--group", r"{regexp_extract(name, '^p(\d{3})')}", *split) == files_below(
        point
    )
