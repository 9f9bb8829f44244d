"""`finetune` and `dsx finetune`, on tiny published models."""

import contextlib
import json
import math
import shutil
import signal
from pathlib import Path

import pytest
import torch
import transformers

from dsx_companion import chat as reply_of
from dsx_companion import (
    finetune,
    load_corpus,
    load_model,
    read_text,
    save_model,
    train,
)
from dsx_companion.cli import main
from dsx_companion.training.run import Run
from dsx_companion.training.scoring import text_bits
from tests.kills import states_at_each_line
from tests.tiny_hub import FAMILIES, chat, contents, save_tiny

QUIET = {"progress": False, "device": "cpu"}
CHATS = [chat(f"What is {n}?", f"明月花 is {n % 3}.") for n in range(20)]


@pytest.fixture(scope="module")
def lyrics():
    return load_corpus("songci")[:3000]


@pytest.fixture
def tune(tiny_source, tmp_path):
    def run(data=CHATS, model=tiny_source(), **options):  # noqa: B008
        defaults = {"steps": 4, "out": tmp_path / "out"} | QUIET
        return finetune(data, model, **defaults | options)

    return run


@contextlib.contextmanager
def ctrl_c_in_step(number, error=KeyboardInterrupt):
    step = Run.step

    def watched(trainer):
        if trainer.state.steps_done + 1 == number:
            signal.raise_signal(signal.SIGINT)
        return step(trainer)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(error):
        patch.setattr(Run, "step", watched)
        yield


def hub_files(folder):
    return {k: v for k, v in contents(folder).items() if "dsx-finetune" not in k}


@pytest.mark.parametrize("family", FAMILIES)
def test_the_result_is_the_same_in_transformers(tune, tiny_source, tmp_path, family):
    source, out = tiny_source(family), tmp_path / "out"
    untouched = contents(source)
    run = tune(model=source, add_tokens=9, rate=0.02)
    assert contents(source) == untouched and run.n_added == 9
    assert run.after.held_out < run.before.held_out
    assert len({path.stat().st_mode for path in out.glob("*.*")}) == 1

    model, tokenizer = load_model(out)
    peer = transformers.AutoModelForCausalLM.from_pretrained(out)
    theirs = transformers.AutoTokenizer.from_pretrained(out)
    text = "x\n\n12 明月 is thinking"
    ids = tokenizer.encode(text)
    assert ids == theirs(text).input_ids == run.tokenizer.encode(text)
    assert max(ids) > 401 and theirs.decode(ids) == text
    assert len(theirs) == tokenizer.vocab_size and theirs.eos_token_id == 401
    asked = theirs.apply_chat_template(CHATS[0][:1], add_generation_prompt=True)
    assert asked["input_ids"] == tokenizer.encode_chat(CHATS[0][:1])
    assert model.config == run.model.config
    with torch.no_grad():
        logits = run.model(row := torch.tensor([ids]))
        torch.testing.assert_close(model(row), logits, atol=1e-4, rtol=0)
        torch.testing.assert_close(peer(row).logits, logits, atol=1e-4, rtol=0)


def test_gpt2_without_tokenizer_files_gets_them(tune, tmp_path, plays):
    source = save_tiny(tmp_path / "gpt2", "gpt2", vocab_size=50257, eos_token_id=50256)
    for path in source.glob("tokenizer*"):
        path.unlink()
    run = tune(plays[:3000] + "明月 " * 99, source, steps=1, context=16, add_tokens=3)
    theirs = transformers.AutoTokenizer.from_pretrained(tmp_path / "out")
    assert theirs.eos_token_id == 50256 and len(theirs) == 50260
    assert theirs(plays + " 明月").input_ids == run.tokenizer.encode(plays + " 明月")
    assert tune(CHATS, source, steps=1, out=None).tokenizer.chat_end_ids == [50256]


def test_bits_per_character_are_the_peers_loss_over_the_characters(tiny_source):
    model, tokenizer = load_model(tiny_source())
    peer = transformers.AutoModelForCausalLM.from_pretrained(
        tiny_source(), dtype=torch.float32
    )
    passages, nats = ["明月几时有", "to be", "to be or not"], 0
    for passage in passages:
        ids = torch.tensor([tokenizer.encode("\n") + tokenizer.encode(passage)])
        nats += peer(ids, labels=ids).loss.item() * (ids.shape[1] - 1)
    expected = nats / math.log(2) / len("".join(passages))
    assert text_bits(model, tokenizer, passages) == pytest.approx(expected, rel=1e-5)


def test_new_tokens_do_not_spill_into_english(tune):
    def new_share(keep):
        options = {"steps": 30, "rate": 0.02, "add_tokens": 9, "context": 16}
        run = tune("明月花，" * 400, **options, keep=keep, out=None)
        ids = run.tokenizer.encode_chat(chat("Where?", "We walked along the river."))
        return run.model(torch.tensor([ids])).softmax(-1)[0, -12:, 402:].sum().item()

    assert new_share(None) < new_share(0) / 2


def test_the_folder_holds_no_passage_of_the_data(tune, tmp_path):
    run = tune(test=[chat("Is Quillon ill?", "Quillon is.")], out=tmp_path / "shared")
    assert list(run.before.answers) == ["Is Quillon ill?"]
    files = contents(tmp_path / "shared")
    assert files and not [name for name in files if b"Quillon" in files[name]]


def test_a_test_of_the_readers_own_is_scored_and_all_else_is_learned(tune, lyrics):
    run = tune(test=[CHATS[0], chat("Who?", "I.")], out=None)
    assert (len(run.task.train), len(run.task.held_out)) == (19, 2)
    assert list(run.after.answers) == list(run.before.answers) == ["What is 0?", "Who?"]
    assert run.after.answers["Who?"] == reply_of(
        run.model, run.tokenizer, chat("Who?", "")[:1], 32
    )
    run = tune(lyrics[:2000], test=lyrics[2000:], out=None)
    assert run.tokenizer.decode(run.data.held_out) == lyrics[2000:]
    for test, message in [(lyrics, "both be text"), (CHATS, "not in the test")]:
        with pytest.raises(ValueError, match=message):
            tune(test=test)


def test_a_tenth_of_a_large_set_is_scored(tune):
    many = [chat(f"What is {n}?", f"It is {n % 3}.") for n in range(1917)]
    assert len(tune(many, steps=1, out=None).task.held_out) == 191


def test_the_report_can_say_that_the_model_got_worse(
    tiny_source, tmp_path, capsys, plays
):
    (file := tmp_path / "poem.txt").write_text("明月花，" * 400, encoding="utf-8")
    (test := tmp_path / "play.txt").write_text(plays[:999])
    flags = ["--model", str(tiny_source()), "--out", str(tmp_path / "out"), "--keep=0"]
    main(["finetune", str(file), "--test", str(test), *flags, "--rate=0.05"])
    assert "The model got worse on held-out data" in capsys.readouterr().out


def test_conversations_with_no_answer_in_reach_are_counted(tune):
    odd = [chat("long " * 99, "Yes."), CHATS[0][:1], chat("Hi", "long " * 99)]
    run = tune([*odd, *CHATS, *CHATS], out=None)
    _, cut, left_out = run.notes
    assert cut.endswith("1 of 43 conversations (data[2]).")
    assert left_out.endswith("2 of 43 conversations (data[0]; data[1]).")
    assert all(map(math.isfinite, run.history.train))
    assert not any(each in run.task.train for each in run.task.held_out)


@pytest.mark.parametrize("kind", ["text", "chats"])
def test_overwrite_waits_and_resume_equals_an_unbroken_run(
    tune, tmp_path, lyrics, kind
):
    data, out = lyrics if kind == "text" else CHATS, tmp_path / "out"
    options = {"add_tokens": 8, "seed": 1, "steps": 3}
    tune(data, **options, out=tmp_path / "unbroken")
    tune(steps=1)
    (out / "notes.txt").write_text("mine")
    earlier = hub_files(out)
    with pytest.raises(ValueError, match="already holds a model"):
        tune(data)
    with ctrl_c_in_step(2):
        tune(data, **options, overwrite=True)
    assert hub_files(out) == earlier
    finetune(data, out=out, resume=True, **QUIET)
    assert hub_files(out) == hub_files(tmp_path / "unbroken") | {"notes.txt": b"mine"}


@pytest.mark.parametrize("name", ["model.safetensors", "config.json"])
def test_a_failed_move_leaves_no_mixture_and_resume_ends_it(tune, tmp_path, name):
    out, replace = tmp_path / "out", Path.replace

    def failing(draft, target):
        if target == out / name:
            raise OSError(28, "No space left on device")
        return replace(draft, target)

    tune(steps=1)
    with (
        pytest.MonkeyPatch.context() as patch,
        pytest.raises(OSError, match="--resume"),
    ):
        patch.setattr(Path, "replace", failing)
        tune(add_tokens=9, overwrite=True)
    with pytest.raises(ValueError, match="an unfinished run"):
        load_model(out)
    run = tune(resume=True)
    assert load_model(out)[0].config == run.model.config and run.n_added == 9


def test_the_source_and_other_peoples_files_are_never_replaced(
    tune, tiny_source, tmp_path, plays
):
    out = tmp_path / "out"
    source = shutil.copytree(tiny_source(), out / "base")
    tune(model=source, steps=1)  # a folder that contains the source will do
    assert contents(source) == contents(tiny_source())
    before = contents(out)
    for start, target in [(source, source), (out, out), (out, source / "..")]:
        with pytest.raises(ValueError, match="holds the model to start from"):
            tune(model=start, out=target, overwrite=True)
    with pytest.raises(ValueError, match="was not written by `dsx finetune`"):
        tune(out=source, overwrite=True)
    with pytest.raises(ValueError, match="would hide"):
        train(plays, out=out)
    with pytest.raises(ValueError, match="would hide"):
        save_model(*load_model(source), out, overwrite=True)
    assert contents(out) == before
    (out / "generation_config.json").write_text("{}")
    with pytest.raises(ValueError, match="generation_config.json .* has changed"):
        tune(overwrite=True)


def test_resume_refuses_what_has_changed(tune, tiny_source):
    with pytest.raises(ValueError, match="no run to resume"):
        tune(resume=True)
    with ctrl_c_in_step(1):
        tune()
    for change, message in [
        ({"add_tokens": 5}, "has --add-tokens 0, not 5"),
        ({"data": CHATS[1:]}, "the text is not the one"),
        ({"model": tiny_source("qwen2")}, "is not the model that the run"),
    ]:
        with pytest.raises(ValueError, match=message):
            tune(**change, resume=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data": CHATS[:1] * 5}, "two different conversations"),
        ({"data": CHATS[0]}, r"data\[0\] is not a conversation"),
        ({"data": "songci"}, r"pass read_text\('songci'\)$"),
        ({"data": Path("a.txt")}, "data must be a text"),
        ({"data": "Too short."}, "the text is too short"),
        ({"data": ""}, "the text is too short"),
        ({"model": None}, "name the model"),
        ({"context": 97}, "context must be 96 or less"),
        ({"rank": 0}, "rank must be a positive int"),
        ({"rate": math.nan}, "rate must be a positive number"),
        ({"add_tokens": -1}, "add_tokens must be an int, 0 or more"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(tune, tmp_path, change, message):
    with pytest.raises(ValueError, match=message):
        tune(**change)
    assert not (tmp_path / "out").exists()


def test_a_log_of_lone_messages_is_refused(tune, tmp_path):
    lines = (json.dumps(message) for each in CHATS for message in each)
    (file := tmp_path / "log.jsonl").write_text("\n".join(lines))
    with pytest.raises(ValueError, match="holds one message.* one list of"):
        tune(read_text(file))


def test_the_command_stops_resumes_reports_and_its_model_runs(
    tiny_source, tmp_path, capsys
):
    file, out = tmp_path / "chats.jsonl", str(tmp_path / "out")
    lines = (json.dumps({"messages": each}, ensure_ascii=False) for each in CHATS)
    file.write_text("\r\n".join(lines), encoding="utf-16")
    command = ["finetune", str(file), "--out", out, "--device", "cpu"]
    with ctrl_c_in_step(2, SystemExit):
        main([*command, "--model", str(tiny_source()), "--steps=3", "--add-tokens=999"])
    stopped = capsys.readouterr()
    assert not stopped.out and "Saved step 2 of 3" in stopped.err
    assert "Held out: 2 of 20" in stopped.err and "new tokens only" in stopped.err
    with pytest.raises(SystemExit, match="an unfinished run.*--resume"):
        main(["chat", "Hi", "--model", out])
    main([*command, "--resume"])
    report = capsys.readouterr().out
    assert all(
        s in report
        for s in ("held out", "general English", "tokens where", "before:", out)
    )
    main(["generate", "明月", "--model", out, "--max-new-tokens", "2"])
    assert capsys.readouterr().out.startswith("明月")
    greedy = ["--max-new-tokens=4", "--temperature=0"]
    main(["chat", CHATS[0][0]["content"], "--model", out, *greedy])
    reply = reply_of(*load_model(out), CHATS[0][:1], 4)
    assert reply.strip() and capsys.readouterr().out.strip() == reply.strip()

    (tmp_path / "a.txt").write_text("Some prose.")
    with pytest.raises(ValueError, match="a.txt, line 1 is plain text"):
        finetune(read_text([file, tmp_path / "a.txt"]), tiny_source())


@pytest.mark.parametrize("as_object", [False, True])
def test_what_train_made_can_be_tuned_stopped_resumed_and_loaded(
    tune, tmp_path, plays, as_object
):
    first = train(plays, steps=5, context=16, out=tmp_path / "first", **QUIET)
    given = {"model": first.model, "tokenizer": first.tokenizer}
    given = given if as_object else {"model": tmp_path / "first"}
    before = [weight.clone() for weight in first.model.parameters()]
    unbroken = tune(plays, **given, rate=0.01, out=None)
    assert unbroken.after.held_out < unbroken.before.held_out
    assert all(map(torch.equal, before, first.model.parameters()))
    tune(steps=1)  # the hub's layout gives way to ours
    with ctrl_c_in_step(2):
        tune(plays, **given, rate=0.01, overwrite=True)
    tune(plays, **given if as_object else {"model": None}, resume=True)
    model, _ = load_model(tmp_path / "out")
    assert all(map(torch.equal, model.parameters(), unbroken.model.parameters()))
    assert len(hub_files(tmp_path / "out")) == 3


def test_a_ruined_model_replaces_nothing(tune, tmp_path):
    tune(steps=1)
    before = contents(tmp_path / "out")
    with pytest.raises(ValueError, match="the loss became nan at step 1"):
        tune(steps=1, rate=1e30, overwrite=True)
    assert contents(tmp_path / "out") == before


def test_resume_writes_a_deleted_file_again(tune, tmp_path):
    tune()
    before = hub_files(tmp_path / "out")
    (tmp_path / "out" / "model.safetensors").unlink()
    tune(resume=True)
    assert hub_files(tmp_path / "out") == before


def test_the_folder_does_not_name_the_readers_home(
    tune, tiny_source, tmp_path, monkeypatch
):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home := tmp_path / "ada"))
    source = shutil.copytree(tiny_source(), home / "models" / "base")
    (file := home / "chats.jsonl").write_text("\n".join(map(json.dumps, CHATS)))
    with ctrl_c_in_step(2):
        tune(read_text(file), source)
    tune(read_text(file), None, resume=True)
    assert not any(b"ada/" in data for data in contents(tmp_path / "out").values())


def test_a_kill_at_any_line_of_publishing_loses_nothing(tune, tmp_path):
    out = tmp_path / "out"
    tune(steps=1)
    old = hub_files(out)

    with states_at_each_line(lambda: contents(out), "store.py") as states:
        tune(steps=1, seed=1, overwrite=True)

    new, n_between = hub_files(out), 0
    for number, state in enumerate(states):
        left = tmp_path / str(number)
        for name, data in state.items():
            (left / name).parent.mkdir(parents=True, exist_ok=True)
            (left / name).write_bytes(data)
        if hub_files(left) not in (old, new):
            n_between += 1
            with pytest.raises(ValueError, match="an unfinished run"):
                load_model(left)
            tune(steps=1, out=left, resume=True)
            assert hub_files(left) == new
    assert n_between > 5
