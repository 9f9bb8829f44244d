"""Chapter 20."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from dsx_companion.embeddings.patches import cut_patches
from dsx_companion.exercises.exercise import Arguments, Exercise, Mistake
from dsx_companion.exercises.rules import NO_LOOP


def picture_tokens(height: int, width: int, patch_size: int, merge: int) -> int:
    side = patch_size * merge
    return math.ceil(height / side) * math.ceil(width / side)


def picture_sizes(rng: np.random.Generator) -> Iterator[Arguments]:
    yield 28, 42, 14, 1
    yield 224, 224, 14, 2
    yield 30, 30, 14, 1
    for merge in (1, 2, 2, 3, 4):
        height, width = rng.integers(100, 2000, 2).tolist()
        yield height, width, int(rng.choice([14, 16])), merge


def join_patches(patches: Tensor, down: int, size: int) -> Tensor:
    x = patches.reshape(down, -1, 3, size, size)
    return x.permute(2, 0, 3, 1, 4).reshape(3, down * size, -1)


def join_by_columns(patches: Tensor, down: int, size: int) -> Tensor:
    reordered = patches.unflatten(0, (-1, down)).transpose(0, 1).flatten(0, 1)
    return join_patches(reordered, down, size)


def join_with_colours_last(patches: Tensor, down: int, size: int) -> Tensor:
    return join_patches(patches.unflatten(1, (-1, 3)).mT.flatten(1), down, size)


def cut_pictures(rng: np.random.Generator) -> Iterator[Arguments]:
    for down, across, size in [(1, 2, 1), (1, 2, 2), (2, 3, 1), (2, 3, 2), (3, 2, 3)]:
        pixels = torch.arange(3.0 * down * across * size**2).view(1, 3, down * size, -1)
        yield cut_patches(pixels, size)[0], down, size


def token_at(y: int, x: int, height: int, width: int) -> int:
    return 8 * (8 * y // height) + 8 * x // width


def pixels_of_photos(rng: np.random.Generator) -> Iterator[Arguments]:
    yield 0, 64, 512, 512
    yield 200, 130, 512, 512
    yield 150, 450, 300, 451
    for _ in range(5):
        height, width = rng.integers(20, 4000, 2).tolist()
        yield int(rng.integers(height)), int(rng.integers(width)), height, width


EXERCISES = [
    Exercise(
        "picture_tokens",
        picture_tokens,
        picture_sizes,
        (
            Mistake(
                lambda h, w, size, merge: (h // (size * merge)) * (w // (size * merge)),
                "this drops the picture's edges. They are padded instead, so round "
                "each side up.",
                "这样把图片的边缘丢掉了。要填充，所以每条边都向上取整。",
            ),
            Mistake(
                lambda h, w, size, merge: math.ceil(h * w / (size * merge) ** 2),
                "this divides the area. Round each side first, and then multiply.",
                "你是拿面积去除的。应该先把两条边分别取整，再相乘。",
            ),
            Mistake(
                lambda h, w, size, merge: picture_tokens(h, w, size, 1) // merge,
                "merging shortens both sides, so it divides the count twice.",
                "合并会同时缩短两条边，所以总数要除两次。",
            ),
            Mistake(
                lambda h, w, size, merge: picture_tokens(h, w, size, 1),
                "this counts patches. A token covers a square of `merge` by `merge` "
                "patches.",
                "这是图像块的个数。一个词元在两个方向上各覆盖 merge 个图像块。",
            ),
        ),
    ),
    Exercise(
        "join_patches",
        join_patches,
        cut_pictures,
        (
            Mistake(
                lambda patches, down, size: patches.reshape(3, down * size, -1),
                "the shape is right, but reshaping alone moves no number. Permute too.",
                "形状对了，但只改形状不会挪动任何数，还需要 permute。",
            ),
            Mistake(
                join_by_columns,
                "this lays the patches out from top to bottom. They are listed from "
                "left to right.",
                "你先往下排了，而图像块是从左到右排列的。",
            ),
            Mistake(
                join_with_colours_last,
                "a patch's row holds all its reds, then its greens, then its blues.",
                "图像块的那一行里，先是全部红色值，再是绿色，最后是蓝色。",
            ),
        ),
        rules=(NO_LOOP,),
    ),
    Exercise(
        "token_at",
        token_at,
        pixels_of_photos,
        (
            Mistake(
                lambda y, x, h, w: token_at(x, y, w, h),
                "this counts from top to bottom first. The tokens run from left to "
                "right, 8 to a row.",
                "你是先往下数的。词元从左到右排列，每排 8 个。",
            ),
            Mistake(
                lambda y, x, h, w: token_at(y, x, 512, 512),
                "this suits only a photo of 512 by 512. Others are stretched first.",
                "这只适用于 512 × 512 的照片。其他尺寸要先拉伸。",
            ),
            Mistake(
                lambda y, x, h, w: (32 * (32 * y // h) + 32 * x // w) // 16,
                "this merges 16 patches of one row. A token covers a square of 4 by 4.",
                "你合并的是一排里相连的 16 个图像块，而一个词元覆盖的是 4 × 4 的方块。",
            ),
            Mistake(
                lambda y, x, h, w: 32 * (32 * y // h) + 32 * x // w,
                "this is the patch's number. After merging, the grid is 8 by 8.",
                "这是图像块的序号。合并之后，网格只有 8 × 8。",
            ),
        ),
    ),
]
