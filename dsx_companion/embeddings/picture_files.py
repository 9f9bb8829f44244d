"""A picture file as a model's input: upright, on white, and scaled."""

import contextlib
import io
import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from dsx_companion._checks import FilePath, check_int, require, user_path

if TYPE_CHECKING:
    from torch import Tensor

SAMPLES = {
    name: Path(__file__).parents[1] / "data" / f"{name}.jpg"
    for name in ("cat", "coffee", "rocket")
}
MAX_LONGEST = 4096
PRESCALED = 2048  # the longer side of a picture, before it becomes a tile
MAX_SIDE = 100_000  # of a file: scaling takes memory for each pixel of the longer side
# Pillow knows more, and would hand some of them to another program.
_FORMATS = {"JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "PPM", "HEIF"}
_CURE = "save a copy as JPEG or PNG"


def read_picture(path: FilePath, longest: int = 336, patch_size: int = 14) -> "Tensor":
    """A picture as `(3, height, width)`: red, green and blue, each from 0 to 1.

    The whole picture is scaled so that its longer side is `longest` pixels, and each
    side is then rounded to a whole number of patches. Nothing is cropped.

    It reads JPEG, PNG, WebP, GIF, BMP and TIFF, of up to 178 million pixels. A camera's
    rotation and colour profile are applied, and what is transparent becomes white. If
    the file has several frames or pages, only the first is read.
    """
    check_int("longest", longest)
    check_int("patch_size", patch_size)
    wanted = f"from patch_size ({patch_size}) to {MAX_LONGEST}"
    require("longest", longest, patch_size <= longest <= MAX_LONGEST, wanted)
    image = open_picture(path, at_least=2 * longest)  # twice ours loses nothing
    size = _scaled(image, longest / max(image.size), patch_size)
    image = image.resize(size, Image.Resampling.BICUBIC)
    colours = _in_srgb(image.convert(image.mode.removesuffix("A")))
    return _as_tensor(_on_white(colours, image))


def read_tile(picture: FilePath | Image.Image, side: int = 512) -> "Tensor":
    """A file or a Pillow image, stretched to SmolVLM's square, `(3, side, side)`.

    These are the pixels of `transformers`, which reads no colour profile.
    """
    if isinstance(picture, Image.Image):
        image = _with_plain_channels(ImageOps.exif_transpose(picture))
    elif isinstance(picture, str | os.PathLike):
        image = open_picture(picture)
    else:
        kind = type(picture).__name__
        raise ValueError(f"pictures must be files or Pillow images, not {kind}")
    return _as_tensor(prescale(image).resize((side, side), Image.Resampling.LANCZOS))


def prescale(image: Image.Image) -> Image.Image:
    """A tile's first step: on white, `PRESCALED` long, and even on the other side."""
    ratio = image.width / image.height
    short = int(PRESCALED / ratio if ratio >= 1 else PRESCALED * ratio)
    short = max(1, short + short % 2)
    size = (PRESCALED, short) if ratio >= 1 else (short, PRESCALED)
    return _on_white(image.convert("RGB"), image).resize(size, Image.Resampling.LANCZOS)


def open_picture(path: FilePath, at_least: int = MAX_SIDE) -> Image.Image:
    """Decoded and upright. A JPEG's longer side may shrink, as far as `at_least`."""
    if not user_path(path).is_file():
        found = "is not a file" if user_path(path).exists() else "does not exist"
        raise FileNotFoundError(f"{path} {found}; give the path of one picture")
    formats = _FORMATS.intersection(Image.registered_extensions().values())
    with user_path(path).open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of large pictures, and of a camera's notes
        try:
            image = Image.open(file, formats=sorted(formats))
            if max(image.size) > MAX_SIDE:
                raise ValueError(f"a side has over {MAX_SIDE:,} pixels, so crop it")
            image.draft(None, _scaled(image, min(1, at_least / max(image.size)), 1))
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            return _with_plain_channels(image)
        except UnidentifiedImageError:
            raise ValueError(
                f"{path} is empty, damaged or of a kind that cannot be read, such as "
                f"HEIC, SVG, PDF or a camera's raw file; {_CURE}"
            ) from None
        except Image.DecompressionBombError:
            raise ValueError(
                f"{path} has over {2 * (Image.MAX_IMAGE_PIXELS or 0) // 10**6} million "
                "pixels; save a smaller copy"
            ) from None
        except (OSError, RuntimeError, SyntaxError, ValueError) as error:
            raise ValueError(f"cannot read {path} ({error}); {_CURE}") from None


def _on_white(colours: Image.Image, image: Image.Image) -> Image.Image:
    """`colours`, in RGB, laid on a white page with the transparency of `image`."""
    if not image.mode.endswith("A"):
        return colours
    page = Image.new("RGB", image.size, "white")
    return Image.composite(colours, page, image.getchannel("A"))


def _as_tensor(image: Image.Image) -> "Tensor":
    import torch  # only now, so that a bad file is refused without the wait

    return torch.from_numpy(np.array(image)).permute(2, 0, 1).contiguous() / 255


def _scaled(image: Image.Image, scale: float, step: int) -> tuple[int, int]:
    width, height = (step * max(1, round(side * scale / step)) for side in image.size)
    return width, height


def _with_plain_channels(image: Image.Image) -> Image.Image:
    """As grey, RGB or CMYK in 8 bits, with any transparency as a channel."""
    if image.mode.startswith("I;16") or (image.mode, image.format) in [
        ("I", "PNG"),
        ("I", "PPM"),
    ]:
        # Pillow's own conversion makes every value over 255 white.
        values = np.asarray(image)
        grey = Image.fromarray((values >> 8).astype(np.uint8))
        grey.info["icc_profile"] = image.info.get("icc_profile")
        if "transparency" in image.info:
            grey.putalpha(Image.fromarray(values != image.info["transparency"]))
        return grey
    if image.mode in ("I", "F"):
        raise ValueError("its numbers are measurements, with no fixed white")
    is_grey = image.mode in ("1", "L", "LA")
    mode = "CMYK" if image.mode == "CMYK" else "L" if is_grey else "RGB"
    if "transparency" in image.info or image.mode in ("RGBA", "LA", "PA"):
        mode += "A"
    return image if image.mode == mode else image.convert(mode)


def _in_srgb(image: Image.Image) -> Image.Image:
    """A profile says which colours the numbers mean. Viewers ignore a broken one."""
    if profile := image.info.get("icc_profile"):
        with contextlib.suppress(ImageCms.PyCMSError):
            screen = ImageCms.createProfile("sRGB")
            source = io.BytesIO(profile)
            shown = ImageCms.profileToProfile(image, source, screen, outputMode="RGB")
            return shown or image
    return image.convert("RGB")
