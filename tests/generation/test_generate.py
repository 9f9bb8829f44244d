"""`generate` and `stream_ids` against a loop that reads every window from scratch."""

import copy
import random

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from dsx_companion import GPT, GPTConfig, KVCache, PositionScheme, generate, stream_ids
from dsx_companion.embeddings.registry import BUILT_IN_POSITIONS, POSITION_SCHEMES

VOCAB, CONTEXT = 13, 8
SCHEMES = (*BUILT_IN_POSITIONS, "seventh")
PROMPTS = [[1, 2, 3], [4], [5, 6, 7, 8, 9, 10, 11]]
id_lists = st.lists(st.integers(0, VOCAB - 1), min_size=1, max_size=CONTEXT + 3)


class Seventh(PositionScheme):
    """Uses absolute positions in all three places, and hides far keys."""

    def add(self, x, positions):
        return x + positions[..., None].cos()

    def turn(self, x, positions):
        return x * (1 + positions[:, None, :, None] / 7)

    def bias(self, query_positions, key_positions):
        queries, keys = query_positions[:, :, None], key_positions[:, None, :]
        return (keys / 3).masked_fill(queries - keys > 4, -torch.inf)[:, None]


@pytest.fixture(autouse=True, scope="module")
def seventh_scheme():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(POSITION_SCHEMES, "seventh", Seventh)
        yield


def lively_gpt(position="learned", context=CONTEXT, **options):
    """Large weights, so that context matters; float64, so that no choice is a tie."""
    torch.manual_seed(0)
    model = GPT(GPTConfig(VOCAB, context, 16, 2, 2, position=position, **options))
    for parameter in model.parameters():
        if parameter.ndim == 2:
            torch.nn.init.normal_(parameter, std=0.5)
    return model.double()


@torch.no_grad()
def plain_greedy(model, prompt, n, stop_id=None):
    ids = list(prompt)
    for _ in range(n):
        window = torch.tensor([ids[-model.config.context_length :]])
        token = model(window)[0, -1].argmax().item()
        if token == stop_id:
            break
        ids.append(token)
    return ids[len(prompt) :]


@pytest.mark.parametrize("position", SCHEMES)
@settings(max_examples=12)
@given(st.lists(id_lists, max_size=4), st.none() | st.integers(0, VOCAB - 1))
def test_a_cached_batch_equals_plain_rows(position, prompts, stop_id):
    model = lively_gpt(position)
    expected = [plain_greedy(model, prompt, 10, stop_id) for prompt in prompts]
    assert generate(model, prompts, 10, temperature=0, stop_id=stop_id) == expected


@pytest.mark.parametrize("position", SCHEMES)
@settings(max_examples=5)
@given(
    st.lists(st.lists(st.integers(0, VOCAB - 1), max_size=30), min_size=5, max_size=7)
)
def test_prompts_with_a_shared_start_equal_plain_rows(position, endings):
    model = lively_gpt(position, context=48, n_kv_heads=1)
    prompts = [[7 * i % VOCAB for i in range(17)] + ending for ending in endings]
    expected = [plain_greedy(model, prompt, 3) for prompt in prompts]
    assert generate(model, prompts, 3, temperature=0) == expected


def test_a_shared_start_is_not_read_at_the_wrong_dynamic_frequencies():
    scaling = {"kind": "dynamic", "factor": 8, "trained_length": 4}
    model = lively_gpt("rope", 64, position_options={"scaling": scaling})
    rng = random.Random(0)
    start = rng.choices(range(VOCAB), k=12)
    prompts = [start + rng.choices(range(VOCAB), k=n) for n in range(10, 50)]
    expected = [plain_greedy(model, prompt, 1) for prompt in prompts]
    assert generate(model, prompts, 1, temperature=0) == expected


def test_a_long_prompt_pads_no_short_ones_and_batches_are_bounded():
    model, shapes = lively_gpt("alibi", context=1024), []
    model.register_forward_pre_hook(lambda _, args: shapes.append(args[0].shape))
    prompts = [[1, 2], [2, 1]] * 150 + [[3] * 1000] + [[1, 2], [2, 1]] * 150
    new_ids = generate(model, prompts, 2, temperature=0)
    n_read = sum(shape.numel() for shape in shapes)
    assert n_read == sum(len(prompt) + 1 for prompt in prompts)
    assert max(rows for rows, _ in shapes) == 256
    for row in (0, 300, 600):
        assert new_ids[row] == plain_greedy(model, prompts[row], 2)


def test_prompts_of_like_length_share_a_batch_and_the_head_sees_one_token():
    model, shapes = lively_gpt(), set()
    model.head.register_forward_hook(lambda _, __, out: shapes.add(out.shape))
    generate(model, PROMPTS, 2)
    assert shapes == {(3, 1, VOCAB)}


def test_the_models_own_stop_ids_are_the_default():
    [ids] = generate(lively_gpt(), [[1]], 9, seed=1)
    model = lively_gpt(stop_ids=[ids[-1], ids[4]])
    end = min(map(ids.index, model.config.stop_ids))
    assert generate(model, [[1]], 9, seed=1) == [ids[:end]]
    assert generate(model, [[1]], 9, seed=1, stop_id=[]) == [ids]


@settings(max_examples=15)
@given(st.lists(id_lists, min_size=1, max_size=4, unique_by=tuple), st.integers())
def test_a_seeded_sample_ignores_its_neighbours(prompts, seed):
    model, options = lively_gpt("rope"), {"top_p": 0.9, "stop_id": 2, "seed": seed}
    alone = [list(stream_ids(model, prompt, 9, **options)) for prompt in prompts]
    assert generate(model, prompts, 9, **options) == alone


def test_copies_seeds_and_unseeded_calls_differ():
    model = lively_gpt()
    samples = generate(model, [[1], [1]], 30, 5, seed=0)
    for seed in (1, None, None):
        samples += generate(model, [[1]], 30, 5, seed=seed)
    assert len(set(map(tuple, samples))) == 5


def test_samples_follow_the_probabilities():
    model = lively_gpt()
    top = (model(torch.tensor([[1]]))[0, -1] / 2).topk(4)
    expected = (
        torch.zeros(VOCAB).double().scatter(0, top.indices, top.values.softmax(0))
    )
    drawn = torch.tensor(generate(model, [[1]] * 2000, 1, 2, top_k=4, seed=0))
    shares = drawn.flatten().bincount(minlength=VOCAB) / 2000
    assert (shares - expected).abs().max() < 0.04
    assert shares.count_nonzero() == 4


@pytest.mark.parametrize("seed", [None, 3])
def test_global_generators_are_left_alone(seed):
    def states():
        numpy_state = np.random.get_state()
        numpy_state = numpy_state[1].tolist(), numpy_state[2]
        return torch.get_rng_state().tolist(), numpy_state, random.getstate()

    model = lively_gpt(drop_rate=0.5)
    before = states()
    generate(model, PROMPTS, 3, seed=seed)
    assert states() == before


def test_dropout_is_off_and_no_mode_leaks():
    model = lively_gpt(drop_rate=0.5)
    expected = plain_greedy(copy.deepcopy(model).eval(), [1], 6)
    model.blocks[1].eval()
    modes = [module.training for module in model.modules()]
    stream = stream_ids(model, [1], 10**15, temperature=0)
    for token in expected:
        assert next(stream) == token
        assert torch.is_grad_enabled()
        assert [module.training for module in model.modules()] == modes

    model.norm.register_forward_hook(lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        next(stream)
    assert torch.is_grad_enabled()
    assert [module.training for module in model.modules()] == modes


@pytest.mark.parametrize("layer", ["", "embedding", "blocks.0.attention.out", "head"])
def test_hooks_are_honoured(layer):
    model = lively_gpt()
    before = generate(model, PROMPTS, 8, temperature=0)
    model.get_submodule(layer).register_forward_hook(lambda _, __, out: -out)
    expected = [plain_greedy(model, prompt, 8) for prompt in PROMPTS]
    assert generate(model, PROMPTS, 8, temperature=0) == expected != before


def test_a_subclass_has_its_forward_called():
    class OnlySevens(GPT):
        def forward(self, ids):
            return super().forward(ids).index_fill(-1, torch.tensor(7), 1e9)

    class WithCache(OnlySevens):
        def forward(self, ids, cache=None):
            return GPT.forward(self, ids, cache).index_fill(-1, torch.tensor(7), 1e9)

    for kind in (OnlySevens, WithCache):
        assert generate(kind(lively_gpt().config), PROMPTS, 3) == [[7, 7, 7]] * 3


@pytest.mark.parametrize("passes_on", [True, False])
def test_a_subclass_that_takes_any_keyword_gets_the_cache(passes_on):
    class Open(GPT):
        def forward(self, ids, **options):
            return super().forward(ids, **options if passes_on else {})

    model, cache = lively_gpt(), KVCache()
    expected = generate(model, PROMPTS, 3, temperature=0)
    model.__class__ = Open
    assert generate(model, PROMPTS, 3, temperature=0) == expected
    assert len([*stream_ids(model, [1, 2], 3, cache=cache)]) == 3
    assert cache.length == (4 if passes_on else 0)


@pytest.mark.parametrize("position", SCHEMES[:-1])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_runs(position, dtype):
    new_ids = generate(lively_gpt(position).to(dtype), PROMPTS, 3, seed=0)
    assert [len(ids) for ids in new_ids] == [3, 3, 3]


def test_prompts_may_be_tensors_and_are_not_changed():
    model, prompts = lively_gpt(), [[1, 2], [3, 4]]
    expected = generate(model, prompts, 3, seed=1)
    assert prompts == [[1, 2], [3, 4]]
    assert generate(model, torch.tensor(prompts), 3, seed=1) == expected
    assert generate(model, prompts, 0) == [[], []]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prompts": [1, 2]}, r"list of ids, not 1; write generate\(model, \[ids\]"),
        ({"prompts": "hello"}, "tokenizer.encode"),
        ({"prompts": ["hello"]}, "tokenizer.encode"),
        ({"prompts": [[1], []]}, r"prompts\[1\] is empty"),
        ({"prompts": [[13] + [1] * 20]}, r"prompts\[0\]: id 13 .*13 ids"),
        ({"prompts": [[-1]]}, "id -1 is outside"),
        ({"prompts": [[1.5]]}, "whole number, not 1.5"),
        ({"max_new_tokens": -1}, "max_new_tokens"),
        ({"temperature": -1, "max_new_tokens": 0}, "temperature"),
        ({"top_p": 0}, "top_p"),
        ({"stop_id": "end"}, "stop_id: .*'end'"),
        ({"seed": 0.5}, "seed"),
        ({"model": torch.nn.Identity()}, "one tensor of logits"),
        ({"model": "gpt2"}, "must be a GPT"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    defaults = {"model": lively_gpt(), "prompts": [[1]], "max_new_tokens": 2}
    with pytest.raises(ValueError, match=message):
        generate(**defaults | arguments)


def test_a_stream_checks_its_arguments_before_it_is_read():
    with pytest.raises(ValueError, match="empty"):
        stream_ids(lively_gpt(), [], 2)


@pytest.mark.parametrize("number", [np.int64, torch.tensor])
def test_ids_and_counts_may_be_any_librarys_numbers(number):
    model = lively_gpt()
    stop_id = generate(model, [[1, 2]], 9, seed=1)[0][-1]
    expected = generate(model, [[1, 2]], 9, stop_id=stop_id, seed=1)
    options = {"stop_id": number(stop_id), "seed": number(1)}
    assert generate(model, [[1, number(2)]], number(9), **options) == expected
