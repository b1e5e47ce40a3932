"""Spoils images in everyday ways, so that the GAN sees what the errors on poor images look like.

Pixel noise and blends of two images are left out on purpose: the paper's experiments test on those.
"""

import io

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter


def damaged(images: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """uint8 `[rows, size, size, 3]` images, each with two kinds of damage of a random strength."""
    spoiled = []
    for pixels in images:
        image = Image.fromarray(pixels)
        for kind in rng.permutation(len(DAMAGES))[:2]:
            image = DAMAGES[kind](image, rng.random(), rng)
        spoiled.append(np.asarray(image))
    return np.stack(spoiled)


def _blurred(image: Image.Image, strength: float, rng: np.random.Generator) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(strength * image.width / 16))


def _sharpened(image: Image.Image, strength: float, rng: np.random.Generator) -> Image.Image:
    return image.filter(ImageFilter.UnsharpMask(image.width / 32, round(1000 * strength), 0))


def _pixelated(image: Image.Image, strength: float, rng: np.random.Generator) -> Image.Image:
    side = max(2, round(image.width * (10 / max(image.width, 32)) ** strength))
    return image.resize((side, side), Image.Resampling.BOX).resize(image.size, Image.Resampling.NEAREST)


def _faded(image: Image.Image, strength: float, rng: np.random.Generator) -> Image.Image:
    enhancer = ImageEnhance.Contrast if rng.random() < 0.5 else ImageEnhance.Brightness
    return enhancer(image).enhance(1 - 0.85 * strength)


def _compressed(image: Image.Image, strength: float, rng: np.random.Generator) -> Image.Image:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=round(60 * 0.1**strength))
    return Image.open(file).convert("RGB")


def _covered(image: Image.Image, strength: float, rng: np.random.Generator) -> Image.Image:
    side, covered = round(0.65 * strength * image.width), image.copy()
    left, top = rng.integers(image.width - side + 1, size=2).tolist()
    covered.paste(tuple(rng.integers(256, size=3).tolist()), (left, top, left + side, top + side))
    return covered


DAMAGES = (_blurred, _sharpened, _pixelated, _faded, _compressed, _covered)
