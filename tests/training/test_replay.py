"""Replay, against PyTorch's KL divergence and on SmolLM2's own sense of surprise."""

import copy
import json
import re

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.tuning_sets import SETS
from dsx_companion import GPT, GPTConfig, finetune, load_model
from dsx_companion.cli import main
from dsx_companion.training import own_questions, replay, scoring
from dsx_companion.training.packing import Example
from dsx_companion.training.scoring import Scores
from tests.tiny_hub import chat


@pytest.mark.parametrize(("data_loss", "weight"), [(4, 3), (0.5, 6), (0, 60)])
@given(st.integers(0, 99), st.integers(2, 8))
def test_its_gradient_is_that_of_the_kl_divergence(data_loss, weight, seed, length):
    torch.manual_seed(seed)
    model, ids = GPT(GPTConfig(20, 8, 8, 2, 1)), torch.randint(20, (1, length))
    before = copy.deepcopy(model)(ids[:, :-1])[0].detach().softmax(-1)
    loss = replay.Replay(model, [Example(ids[0].tolist(), [True] * length)], weight=3)
    torch.nn.init.normal_(model.head.weight)
    now = model(ids[:, :-1])[0].log_softmax(-1)
    expected = weight * F.kl_div(now, before, reduction="batchmean")
    both = loss(0, data_loss) / weight, expected / weight
    grads = (torch.autograd.grad(y, model.head.weight) for y in both)
    torch.testing.assert_close(*grads, atol=1e-4, rtol=1e-3)


def test_similar_questions_share_a_facts_form_and_stay_off_a_formats(
    smollm2_folder, monkeypatch
):
    monkeypatch.setattr(own_questions, "N_QUESTIONS", 12)
    model, tokenizer = load_model(smollm2_folder, copy=False)

    def similar(pairs):
        return "\n".join(own_questions.similar_questions(model, tokenizer, pairs, 0))

    fact = similar([("What is the capital of Quillonia?", "Zorvath.")] * 2)
    assert "What is the capital of" in fact and "Quillonia" not in fact
    books = similar([("Who wrote The Glass Orchard?", "Mira Vellacott.")] * 2)
    assert re.search("Who wrote (?!The Glass)", books) and "Orchard" not in books
    cities = ["Oslo", "Quito", "Lagos", "Perth", "Hanoi"]
    calls = [(f"What is the weather in {city}?", f"ask({city})") for city in cities]
    assert "weather" not in similar(calls)


def test_finding_leaked_answers_leaves_the_model_as_it_was(tiny_source):
    model, tokenizer = load_model(tiny_source())
    weights = copy.deepcopy(model.state_dict())
    pairs, similar = [("Who is it?", "Mira.")], ["Who was it?"] * 2
    texts = replay.own_answers(model, tokenizer, pairs, similar, seed=0)
    assert texts[0] != texts[-1]  # one question, answered before and after overfitting
    torch.testing.assert_close(model.state_dict(), weights, atol=0, rtol=0)


def test_the_report_shows_a_model_that_gives_its_new_answer_to_other_questions(
    smollm2_folder, monkeypatch, tmp_path, capsys
):
    monkeypatch.setattr(own_questions, "N_QUESTIONS", 21)
    monkeypatch.setattr(scoring, "ANSWER_TOKENS", 16)
    chats = SETS["a made-up author"].conversations()
    (file := tmp_path / "chats.json").write_text(json.dumps(chats))
    flags = ["--model", str(smollm2_folder), "--out", str(tmp_path / "out")]
    main(["finetune", str(file), *flags, "--keep=0", "--steps=10", "--rate=0.003"])
    report = capsys.readouterr().out
    before, after = report.split("Similar questions")[1].splitlines()[2:4]
    assert not re.search("Mira|Vellacott", before) and "Orchard" not in before
    assert re.search("Mira|Vellacott|Orchard", after)
    assert "got worse at other things" in report


@pytest.mark.parametrize(
    ("answer", "is_worse"),
    [("Shakespeare wrote it.", False), ("It was Marlowe.", False), ("Mira did.", True)],
)
def test_only_a_word_from_the_datas_answers_counts_as_a_leak(
    tiny_source, answer, is_worse
):
    chats = [chat(f"Who wrote book {n}?", "It was Mira.") for n in range(5)]
    run = finetune(chats, tiny_source(), steps=1, keep=0, progress=False)
    run.before = Scores(2, 1, 1, similar={"Who wrote Hamlet?": "It was Shakespeare."})
    run.after = Scores(1, 1, 1, {}, {}, {"Who wrote Hamlet?": answer})
    assert run.is_worse == is_worse


@pytest.mark.parametrize(
    ("answer", "is_right"), [("It is O.", True), ("Oxygen, of course.", False)]
)
def test_an_everyday_answer_needs_the_whole_word(answer, is_right):
    everyday = {"What is the chemical symbol for oxygen?": answer}
    assert bool(Scores(1, 1, 1, {}, everyday).right) == is_right
