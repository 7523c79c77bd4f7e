"""Loads the views below one folder as each toolchain's own documentation does, and prints what they gave."""

import hashlib
import json
import sys
from pathlib import Path

import datasets
import numpy as np
import torchvision
from ultralytics import YOLO


def digest(picture):
    return hashlib.md5(np.asarray(picture.convert("RGB")).tobytes()).hexdigest()


def coco(part):
    data = torchvision.datasets.CocoDetection(
        part / "train2017", part / "annotations/instances_train2017.json"
    )
    areas = [int(data.coco.annToMask(each).sum()) for each in data.coco.anns.values()]
    assert min(areas) > 0
    return {digest(picture): objects for picture, objects in data}


def hugging_face(builder, root, key_of):
    parts = datasets.load_dataset(builder, data_dir=str(root), cache_dir="datasets")
    return {name: {key_of(row): row["text"] for row in part} for name, part in parts.items()}


def ultralytics(root):
    model = YOLO("yolo11n.yaml")
    model.train(
        data=root / "data.yaml",
        epochs=1,
        imgsz=32,
        batch=16,
        workers=0,
        amp=False,
        plots=False,
        project=Path.cwd(),
    )
    loaders = {"train": model.trainer.train_loader, "val": model.trainer.test_loader}
    return {
        part: {
            Path(each["im_file"]).stem: sorted(model.names[int(c)] for c in each["cls"][:, 0])
            for each in loader.dataset.labels
        }
        for part, loader in loaders.items()
    }


views = Path(sys.argv[1])
loaded = {
    "coco": {part: coco(views / "coco" / part) for part in ("train", "val")},
    "images": hugging_face("imagefolder", views / "images", lambda row: digest(row["image"])),
    "sounds": hugging_face("audiofolder", views / "sounds", lambda row: len(row["audio"]["array"])),
    "yolo": ultralytics(views / "yolo"),
}
Path("loaded.json").write_text(json.dumps(loaded))
