"""DINOv2's and SmolVLM's names for our settings and layers, and opening them."""

from dataclasses import replace
from functools import partial

from dsx_companion._checks import FilePath, check_int, require
from dsx_companion.checkpoints import hub
from dsx_companion.checkpoints.families import Family, Settings, read_settings
from dsx_companion.checkpoints.precision import Dtype
from dsx_companion.checkpoints.pretrained import read_pretrained
from dsx_companion.embeddings.patches import PatchEmbedding
from dsx_companion.embeddings.picture_files import PRESCALED
from dsx_companion.model.config import GPTConfig
from dsx_companion.model.vision import VisionTransformer
from dsx_companion.model.vision_language import VisionLanguageModel

_PROCESSOR = "preprocessor_config.json"
_RESIZING = {"do_resize": True, "resample": 1, "size": {"longest_edge": PRESCALED}}
_MARKERS = "<fake_token_around_image>", "<global-img>", "<image>"


def _vision_fields(s: Settings) -> Settings:
    return {
        "vocab_size": 1,  # a block reads neither this nor the next
        "context_length": 1,
        "emb_dim": s["hidden_size"],
        "n_heads": s["num_attention_heads"],
        "n_layers": s["num_hidden_layers"],
        "ff_dim": int(s["hidden_size"] * s.get("mlp_ratio", 4)),
        "norm_eps": s.get("layer_norm_eps", 1e-6),
        "qkv_bias": s.get("qkv_bias", True),
    }


DINOV2 = Family(
    _vision_fields,
    defaults={"hidden_size": 768, "num_attention_heads": 12, "num_hidden_layers": 12}
    | {"image_size": 224, "patch_size": 14},
    only={
        "quantization_config": (None,),
        "auto_map": (None,),
        "hidden_act": ("gelu",),
        "use_swiglu_ffn": (False,),
        "num_channels": (3,),
    },
    layers={
        "embedding.patch": "embeddings.patch_embeddings.projection",
        "embedding.class_token.weight": "embeddings.cls_token",
        "embedding.position.weight": "embeddings.position_embeddings",
        "attention_norm": "norm1",
        "attention.qkv": " ".join(
            f"attention.attention.{part}" for part in ("query", "key", "value")
        ),
        "attention.out": "attention.output.dense",
        "feed_forward_norm": "norm2",
        "feed_forward.up": "mlp.fc1",
        "feed_forward.out": "mlp.fc2",
        "norm": "layernorm",
    },
    scales={
        "attention.out": "layer_scale1.lambda1",
        "feed_forward.out": "layer_scale2.lambda1",
    },
    prefix="dinov2.",
    blocks="encoder.layer",
)
SIGLIP = Family(  # SmolVLM's vision encoder
    lambda s: _vision_fields(s) | {"ff_dim": s["intermediate_size"]},
    defaults={"hidden_size": 1152, "num_attention_heads": 16, "num_hidden_layers": 12}
    | {"intermediate_size": 3072, "image_size": 224, "patch_size": 32},
    only=DINOV2.only | {"hidden_act": ("gelu_pytorch_tanh",)},
    layers=DINOV2.layers
    | {
        "embedding.patch": "embeddings.patch_embedding",
        "embedding.position.weight": "embeddings.position_embedding.weight",
        "attention_norm": "layer_norm1",
        "attention.qkv": "self_attn.q_proj self_attn.k_proj self_attn.v_proj",
        "attention.out": "self_attn.out_proj",
        "feed_forward_norm": "layer_norm2",
        "norm": "post_layernorm",
    },
    prefix="model.vision_model.",
    blocks="encoder.layers",
)


def load_vision_model(source: FilePath = "facebook/dinov2-small") -> VisionTransformer:
    """A DINOv2 vision transformer, in float32 and eval mode, from a name or a folder.

    The default is downloaded once (88 MB); `HF_ENDPOINT` names a mirror.
    `model(read_picture(path)[None])` is `(1, 1 + T, C)`: a vector for the whole
    picture, and then one for each patch. The model standardises the colours itself.
    """
    return _read_vision(source, hub.read_config(source), {"dinov2": DINOV2}, copy=True)


def read_smolvlm(
    source: FilePath,
    llama: Family,
    fields: Settings,
    copy: bool,
    dtype: Dtype,
    marks: dict[str, int],
) -> VisionLanguageModel:
    """SmolVLM, from its language model's fields and its tokenizer's special tokens."""
    settings, processor = hub.read_config(source), hub.read_json(source, _PROCESSOR)
    try:
        sizes = SIGLIP.defaults | settings["vision_config"] | {"model_type": "siglip"}
        side, merge = sizes["image_size"], settings.get("scale_factor", 2)
        across, rest = divmod(side, sizes["patch_size"] * merge)
        require("image_size", side, not rest, "a whole number of merged patches")
        for name, value in _RESIZING.items():
            found = processor.get(name)
            require(f"{name} in {_PROCESSOR}", found, found == value, repr(value))
        edge, whole, placeholder = (marks[marker] for marker in _MARKERS)
        ids = [edge, whole, *[placeholder] * across**2, edge]
    except (TypeError, ValueError, LookupError, ArithmeticError) as error:
        raise ValueError(
            f"{source} does not read pictures as smolvlm does ({error!r}): use that "
            "model, or open this one with transformers"
        ) from None
    vision = _read_vision(source, sizes, {"siglip": SIGLIP}, copy, dtype)
    layers = llama.layers | {"projector": "model.connector.modality_projection.proj"}
    family = replace(llama, layers=layers, prefix="model.text_model.")
    build = partial(VisionLanguageModel, vision_width=sizes["hidden_size"], merge=merge)
    model = read_pretrained(source, family, fields, build, copy, dtype, rearrange=True)
    model.vision, model.picture_ids, model.placeholder = vision, ids, placeholder
    return model


def _read_vision(
    source: FilePath,
    settings: Settings,
    families: dict[str, Family],
    copy: bool,
    dtype: Dtype = None,
) -> VisionTransformer:
    family, fields = read_settings(settings, source, families)
    mean, std = _colour_statistics(source)
    n_class, gelu = (0, "tanh") if family is SIGLIP else (1, "none")

    def build(config: GPTConfig) -> VisionTransformer:
        sizes = family.defaults | settings
        patch, side = sizes["patch_size"], sizes["image_size"]
        check_int("patch_size", patch)
        check_int("image_size", side, least=patch)
        embedding = PatchEmbedding(patch, side // patch, config.emb_dim, n_class)
        return VisionTransformer(config, embedding, mean, std, gelu)

    return read_pretrained(source, family, fields, build, copy, dtype)


def _colour_statistics(source: FilePath) -> tuple[list[float], list[float]]:
    """The mean and spread that turn colours from 0 to 1 into the model's input."""
    if not (settings := hub.read_json(source, _PROCESSOR)):
        raise FileNotFoundError(
            f"{source} has no {_PROCESSOR}, which says how to scale its colours: copy "
            "in that of the model that it was made from"
        )
    try:
        mean, std = [0.0] * 3, [1.0] * 3
        if settings.get("do_normalize", True):
            mean, std = settings["image_mean"], settings["image_std"]
        require("image_mean", mean, len(mean) == 3, "three numbers")
        require("image_std", std, len(std) == 3 and min(std) > 0, "three, all above 0")
        rescales = settings.get("do_rescale", True)
        white = 255 * (settings.get("rescale_factor", 1 / 255) if rescales else 1)
        return [each / white for each in mean], [each / white for each in std]
    except (TypeError, ValueError, LookupError, ArithmeticError) as error:
        raise ValueError(
            f"the {_PROCESSOR} of {source} is damaged ({error!r}); download it again"
        ) from None
