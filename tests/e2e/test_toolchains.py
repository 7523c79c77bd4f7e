"""Filtered, sampled and split views, as the real toolchains load them. One process imports them all."""

import hashlib
import io
import json
import wave
from pathlib import Path

import numpy as np
import zoo_cases
from annotated import CLASSES, as_csv, as_lines, coco_dataset, jpeg, yolo_classes, yolo_dataset
from PIL import Image
from tools import python_with_frameworks

SOME = ("--sample", "80%", "--split", "train=70,val=30")


def digest(data):
    return hashlib.md5(np.asarray(Image.open(io.BytesIO(data))).tobytes()).hexdigest()


def sound(frames):
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, 16000, 0, "NONE", ""))
        writer.writeframes(bytes(2 * frames))
    return file.getvalue()


def test_coco_hugging_face_and_ultralytics_load_views(feedfs, s3):
    python = python_with_frameworks()
    files, coco = coco_dataset(200)
    captions = [
        {"file_name": f"{CLASSES[i % 3]}/{i}.jpg", "text": f'number {i}, "quoted"\nand more'}
        for i in range(60)
    ]
    transcripts = [{"file_name": f"clips/{i}.wav", "text": f"clip {i}"} for i in range(100, 160)]
    sources = {
        "coco": files,
        "images": {row["file_name"]: jpeg(row["file_name"]) for row in captions}
        | {"metadata.csv": as_csv(captions)},
        "sounds": {f"clips/{i}.wav": sound(i) for i in range(100, 160)}
        | {"metadata.jsonl": as_lines(transcripts)},
        "yolo": yolo_dataset(),
    }
    s3.put({f"{name}/{path}": data for name, source in sources.items() for path, data in source.items()})
    instances = "s3://data/coco/annotations/instances_train2017.json"
    feedfs.create("coco", "s3://data/coco", "--labels", instances, "--where", "label = 'dog'", *SOME)
    feedfs.create("images", "s3://data/images", "--where", "label != 'cat'", "--layout", "{name}", *SOME)
    feedfs.create("sounds", "s3://data/sounds", "--where", "size > 260", *SOME)
    feedfs.create(
        "yolo", "s3://data/yolo", "--where", "label != 'cat'", "--layout", "images/{split}/{name}", *SOME
    )
    views = feedfs.mount() / ".views"

    # Ultralytics would download a font.
    (feedfs.home / "Ultralytics").mkdir()
    (feedfs.home / "Ultralytics/Arial.ttf").touch()
    settings = zoo_cases.OFFLINE | {"YOLO_CONFIG_DIR": str(feedfs.home), "OMP_NUM_THREADS": "1"}
    feedfs.patience = 280
    result = feedfs.execute(
        [python, Path(__file__).with_name("toolchains.py"), views], settings, cwd=feedfs.home
    )
    assert result.returncode == 0, result.stderr
    loaded = json.loads((feedfs.home / "loaded.json").read_text())

    def stems(folder):
        found = [int(path.stem) for path in (views / folder).iterdir() if path.stem.isdigit()]
        assert len(found) > 2
        return found

    for part, name in (("train", "train"), ("val", "validation")):
        assert loaded["coco"][part] == {
            digest(jpeg(f"{i:012}.jpg")): [each for each in coco["annotations"] if each["image_id"] == i + 1]
            for i in stems(f"coco/{part}/train2017")
        }
        assert all(
            20 in [each["category_id"] for each in objects] for objects in loaded["coco"][part].values()
        )
        assert loaded["images"][name] == {
            digest(jpeg(captions[i]["file_name"])): captions[i]["text"] for i in stems(f"images/{part}")
        }
        assert loaded["sounds"][name] == {str(i): f"clip {i}" for i in stems(f"sounds/{part}/clips")}
        assert loaded["yolo"][part] == {
            str(i): sorted(CLASSES[kind] for kind in yolo_classes(i)) for i in stems(f"yolo/images/{part}")
        }
