"""Images as rows of grey levels from 0 to 255."""

from pathlib import Path

import numpy as np

from ..errors import InputError

IMAGE_SUFFIXES = (".png", ".bmp", ".gif", ".jpg", ".jpeg", ".pbm", ".pgm", ".tif", ".tiff")


def image_files(path: Path) -> list[Path]:
    """The image itself, or a folder's images in order of name."""
    if not path.is_dir():
        return [path] if path.suffix.lower() in IMAGE_SUFFIXES else []
    return sorted(f for f in path.iterdir() if f.suffix.lower() in IMAGE_SUFFIXES and not f.name.startswith("."))


def read_images(path: Path) -> np.ndarray:
    from PIL import Image

    images: list[np.ndarray] = []
    for file in image_files(path):
        try:
            with Image.open(file) as image:  # what is transparent counts as white paper
                paper = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        except (OSError, ValueError, Image.DecompressionBombError) as error:
            raise InputError(f"cannot read {file} as an image ({error})") from None
        images.append(np.asarray(paper.convert("L")))
        if images[-1].shape != images[0].shape:
            raise InputError(
                f"{file} is {images[-1].shape[::-1]} pixels, and the first image is {images[0].shape[::-1]}"
            )
    if not images:
        raise InputError(
            f"{path} is a folder with no images; give a table, or images ending in {', '.join(IMAGE_SUFFIXES)}"
        )
    return np.array(images)
