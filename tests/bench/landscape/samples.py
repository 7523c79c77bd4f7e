"""What every library is given to store, and what it makes of each sample."""

import io
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from torchvision.transforms.functional import center_crop, pil_to_tensor

BATCH, SIDE = 64, 28
# The subset is the labels below this. A picture of several objects has the least of theirs.
SUBSET = 2
ANNOTATIONS = "instances.json"

Target = tuple[int, bytes]  # The label, and the boxes as 32-bit floats.


def target_of(annotations: list[dict[str, Any]]) -> Target:
    boxes = np.array([[each["category_id"], *each["bbox"]] for each in annotations], np.float32)
    return int(boxes[:, 0].min()), boxes.tobytes()


def targets_in(coco: str) -> dict[str, Target]:
    """By the picture's path."""
    tables, annotations = json.loads(coco), defaultdict(list)
    for each in tables["annotations"]:
        annotations[each["image_id"]].append(each)
    return {f"images/{image['file_name']}": target_of(annotations[image["id"]]) for image in tables["images"]}


def listed(root: Path) -> list[tuple[Path, int, bytes]]:
    """With the classes mixed, as every format's docs advise."""
    if (root / ANNOTATIONS).exists():
        return [
            (root / path, *target) for path, target in targets_in((root / ANNOTATIONS).read_text()).items()
        ]
    folders = enumerate(sorted(root.iterdir()))
    return sorted(
        ((path, label, b"") for label, folder in folders for path in folder.iterdir()),
        key=lambda each: each[0].name,
    )


def record(sample: tuple[Path, int, bytes]) -> dict[str, Any]:
    # Some formats cannot store an empty value.
    return {"image": sample[0].read_bytes(), "label": sample[1], "boxes": sample[2] or bytes(4)}


def prepare(image: Any, label: Any, boxes: bytes = b"") -> tuple[Any, int, int]:
    """`image` is a file's bytes, or decoded."""
    if isinstance(image, np.ndarray):
        image = Image.fromarray(image.squeeze())
    elif not isinstance(image, Image.Image):
        image = Image.open(io.BytesIO(image))
    pixels = pil_to_tensor(center_crop(image.convert("RGB"), [SIDE, SIDE]))
    return pixels, int(label), int(np.frombuffer(boxes, np.float32).sum())


def prepare_record(record: Any) -> tuple[Any, int, int]:
    return prepare(record["image"], record["label"], record["boxes"])
