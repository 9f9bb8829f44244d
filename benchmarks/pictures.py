"""From a photo to DINOv2's vectors, and to SmolVLM's words, beside `transformers`."""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from transformers import AutoModel, BitImageProcessorPil

from benchmarks.generation import seconds_to_first_token
from benchmarks.harness import DSX, Row, median_seconds, run_command
from dsx_companion.checkpoints.vision import load_vision_model
from dsx_companion.embeddings.picture_files import SAMPLES, read_picture
from dsx_companion.site.downloads import DINOV2_NAME, SMOLVLM_NAME, fetch_model

SIZE = {"height": 224, "width": 336}  # the same pixels for both
OURS = """
import sys, torch
from dsx_companion import load_vision_model, read_picture
with torch.no_grad():
    print(load_vision_model(sys.argv[1])(read_picture(sys.argv[2])[None])[0, 0, 0])
"""
THEIRS = f"""
import sys, torch
from PIL import Image
from transformers import AutoModel, BitImageProcessorPil as Processor
prepare = Processor.from_pretrained(sys.argv[1], size={SIZE}, do_center_crop=False)
with torch.no_grad():
    inputs = prepare(Image.open(sys.argv[2]), return_tensors="pt")
    print(AutoModel.from_pretrained(sys.argv[1])(**inputs).pooler_output[0, 0])
"""
QUESTION = "What is in this picture?"
# Offline, so that the peer is not charged for asking the hub whether it is up to date.
THEIR_CHAT = f"""
import os, sys
os.environ["HF_HUB_OFFLINE"] = "1"
from transformers import Idefics3ForConditionalGeneration as Model, Idefics3Processor
name, (photo, dtype) = "{SMOLVLM_NAME}", sys.argv[1:]
processor = Idefics3Processor.from_pretrained(name, do_image_splitting=False)
model = Model.from_pretrained(name, dtype=dtype)
parts = [dict(type="image", path=photo), dict(type="text", text="{QUESTION}")]
inputs = processor.apply_chat_template(
    [dict(role="user", content=parts)],
    add_generation_prompt=True,
    tokenize=True,
    return_dict=True,
    return_tensors="pt",
)
ids = model.generate(**inputs, max_new_tokens=1, do_sample=False)
print(processor.decode(ids[0, -1:]), flush=True)
"""


def first_token_rows(photo: Path, repeats: int = 5) -> Iterator[Row]:
    fetch_model(SMOLVLM_NAME)
    for name in ("chat_template.json", "processor_config.json"):  # for the peer
        hf_hub_download(SMOLVLM_NAME, name)
    ours = (*DSX, "chat", QUESTION, "--image", str(photo))
    work = "`dsx chat --image`, launch to first token about a 12-megapixel JPEG"
    for dtype, target in (("float32", 2), ("bfloat16", None)):  # which rounds otherwise
        pair = ours, (sys.executable, "-c", THEIR_CHAT, str(photo), dtype)
        turns = [[seconds_to_first_token(c, 0) for c in pair] for _ in range(repeats)]
        our_wait, their_wait = map(statistics.median, zip(*turns, strict=True))
        peer = f"transformers in {dtype}"
        yield Row(work, our_wait, peer, their_wait, target=target)


def measure(options: argparse.Namespace) -> Iterator[Row]:
    folder = str(fetch_model(DINOV2_NAME))
    ours, theirs = load_vision_model(folder), AutoModel.from_pretrained(folder)
    prepare = BitImageProcessorPil.from_pretrained(
        folder, size=SIZE, do_center_crop=False
    )
    pixels = read_picture(SAMPLES["cat"])[None]
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        photo = Path(scratch) / "photo.jpg"
        Image.open(SAMPLES["coffee"]).resize((4242, 2828)).save(photo, quality=92)
        yield from first_token_rows(photo)
        rivals = {
            "DINOv2, launch to a 12-megapixel JPEG's vector": (
                lambda: run_command([sys.executable, "-c", OURS, folder, str(photo)]),
                lambda: run_command([sys.executable, "-c", THEIRS, folder, str(photo)]),
            ),
            "DINOv2, each further such photo": (
                lambda: ours(read_picture(photo)[None]),
                lambda: theirs(**prepare(Image.open(photo), return_tensors="pt")),
            ),
            "DINOv2, the forward pass alone, 385 tokens": (
                lambda: ours(pixels),
                lambda: theirs(pixels),
            ),
        }
        for work, pair in rivals.items():
            our_time, their_time = median_seconds(*pair, repeats=5)
            yield Row(work, our_time, "transformers", their_time, target=2)
