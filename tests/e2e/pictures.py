"""Image files."""

import io

import numpy as np
from PIL import Image


def picture(seed, kind="PNG", mode="RGB", size=(37, 52), **options):
    noise = np.random.default_rng(seed).integers(0, 256, (6, 6, 3), np.uint8)
    file = io.BytesIO()
    Image.fromarray(noise).resize(size, Image.BICUBIC).convert(mode).save(file, kind, **options)
    return file.getvalue()
