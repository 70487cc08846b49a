"""Frames for tests, and docs/images.md once more in torchvision."""

import numpy as np
import torch
from torchvision.transforms.v2 import functional

PRESETS = {
    "unit": {"mean": 0, "std": 1},
    "signed": {"mean": 0.5, "std": 0.5},
    "imagenet": {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]},
}


def noise(seed, *shape):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def resize(images, size, mode="stretch", antialias=True):
    if mode == "stretch":
        return functional.resize(images, size, antialias=antialias)
    source = np.array(images.shape[-2:])
    scaled = (source / max(source / size) + 1e-9).astype(int)
    (top, left), (bottom, right) = (size - scaled) // 2, (size - scaled + 1) // 2
    images = functional.resize(images, scaled.tolist(), antialias=antialias)
    return functional.pad(images, [int(side) for side in (left, top, right, bottom)])


def transform(frames, output, through=torch.float64):
    """[..., H, W, C] through the stages, unrounded. Each jitter is a range of one value."""
    images = torch.from_numpy(frames.copy()).movedim(-1, -3).to(through)
    if output.get("flip_vertical"):
        images = functional.vertical_flip(images)
    if "crop" in output:
        images = functional.center_crop(images, output["crop"]["size"])
    if "resize" in output:
        images = resize(images, **output["resize"])
    for name in ("brightness", "contrast", "saturation", "hue"):
        if name in output.get("jitter", {}):
            adjust = getattr(functional, f"adjust_{name}")
            images = 255 * adjust(images / 255, output["jitter"][name][0])
    if "normalize" in output:
        given = output["normalize"]
        given = PRESETS[given] if isinstance(given, str) else given
        mean, std = (np.broadcast_to(given[k], images.shape[-3]).tolist() for k in ("mean", "std"))
        images = functional.normalize(images / 255, mean, std)
    if output.get("dtype") in ("float16", "bfloat16"):
        images = images.to(getattr(torch, output["dtype"])).float()
    return (images if output.get("axes") == "chw" else images.movedim(-3, -1)).numpy()
