import io
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from prompt_toolkit.application import create_app_session
from prompt_toolkit.input import create_pipe_input

from dsx_companion import chat, load_model, save_model, set_language
from dsx_companion.checkpoints import hub
from dsx_companion.cli import chat as command
from dsx_companion.cli import main, terminal_input
from tests.generation.test_chat import TEMPLATE, talker, user
from tests.tiny_hub import save_tiny


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Give `dsx chat` bytes to read, or what a person types and presses."""
    save_model(*talker(context=60), tmp_path)

    def run(*arguments, piped=b"", typed=None):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped), "cp1252"))
        if typed is not None:
            keys = iter([*typed, EOFError])

            def ask(*_):
                if isinstance(key := next(keys), str):
                    return key
                raise key

            monkeypatch.setattr(command, "is_terminal", lambda s: s is sys.stdin)
            monkeypatch.setattr(command, "line_editor", lambda: ask)
        brief = ["--max-new-tokens", "5", "--temperature", "0"]
        brief += ["--repetition-penalty", "1"]
        main(["chat", "--model", str(tmp_path), *brief, *arguments])
        out, err = capsys.readouterr()
        return out.splitlines(), err

    return run


def replies(*questions, system=None, heard=5, **sampling):
    """What `chat` answers to each in turn. Only `heard` letters of the first count."""
    messages = [] if system is None else [{"role": "system", "content": system}]
    answers = []
    for question in questions:
        messages.append(user(question))
        length = 5 if answers else heard
        answers.append(chat(*talker(context=60), messages, length, **sampling))
        messages.append({"role": "assistant", "content": answers[-1]})
    return answers


def press_ctrl_c(monkeypatch, *moments):
    """While these letters, counted over all the replies, are being printed."""
    letters, write = [], command.write

    def interrupted(text, end="\n"):
        write(text, end)
        letters.extend(text)
        if text and len(letters) in moments:
            raise KeyboardInterrupt

    monkeypatch.setattr(command, "write", interrupted)


def test_one_prompt_with_a_system_prompt_and_sampling(run):
    options = "--system zz --temperature 2 --top-k 5 --top-p 0.95 --seed 4"
    out, err = run("xy", *options.split())
    sampling = {"temperature": 2, "top_k": 5, "top_p": 0.95, "seed": 4}
    assert out == replies("xy", system="zz", **sampling)
    assert "cut off by --max-new-tokens" in err


@pytest.mark.parametrize(
    "piped", [b"x\ny z\n", b"x\ny z", b"\xef\xbb\xbfx\r\n\r\ny z\r\n", b"x\ry z\r"]
)
def test_each_piped_line_is_a_turn(run, piped):
    assert run(piped=piped)[0] == replies("x", "y z")


def test_a_dash_reads_one_prompt_and_no_input_gets_no_answer(run):
    assert run("-", piped=b"x y\r\n")[0] == replies("x y")
    assert run() == ([], "")


def test_a_prompt_says_that_it_leaves_stdin_unread(tmp_path, monkeypatch, capsys):
    save_model(*talker(context=60), tmp_path)
    (notes := tmp_path / "notes.txt").write_text("y")
    for path, rest in [(notes, "y"), (os.devnull, "")]:
        with open(path) as stdin:
            monkeypatch.setattr(sys, "stdin", stdin)
            main(["chat", "x", "--model", str(tmp_path), "--max-new-tokens", "1"])
            assert stdin.read() == rest
        assert ("does not see stdin" in capsys.readouterr().err) == bool(rest)


@pytest.mark.parametrize(
    ("arguments", "piped", "words"),
    [
        ([" "], b"", "the prompt is empty"),
        (["-"], b"\n", "the prompt is empty"),
        ([], "x".encode("utf-16"), "not UTF-8"),
        ([], "x".encode("utf-16-le"), "not UTF-8"),
        (["-"], "你好".encode("gbk"), "not UTF-8"),
        (["x" * 60], b"", "holds 60 with the reply: shorten it"),
        (["x", "--top-p", "2"], b"", "top_p"),
    ],
)
def test_a_mistake_gets_one_line(run, arguments, piped, words):
    with pytest.raises(SystemExit, match=f"^dsx: .*{words}.*$"):
        run(*arguments, piped=piped)


def test_a_model_with_no_template_is_refused_before_its_weights(
    gpt2_folder, monkeypatch
):
    monkeypatch.delattr(hub, "weight_files")
    with pytest.raises(SystemExit, match="no chat template.*dsx generate"):
        main(["chat", "Hi", "--model", "gpt2"])


@pytest.mark.parametrize("source", [{"typed": ["x", "y"]}, {"piped": b"x\ny\n"}])
def test_ctrl_c_stops_a_reply_and_what_was_said_counts(run, monkeypatch, source):
    press_ctrl_c(monkeypatch, 2)
    assert run(**source)[0] == replies("x", "y", heard=2)


def test_ctrl_c_ends_one_prompt_and_twice_ends_a_conversation(run, monkeypatch):
    for arguments, piped in [(["x"], b""), ([], b"x\ny\nz\n")]:
        with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):
            press_ctrl_c(patch, 1, 2)
            run(*arguments, piped=piped)
    with pytest.raises(SystemExit, match="130"):
        run(typed=[KeyboardInterrupt] * 2)


def test_a_person_loses_nothing_by_a_mistake(run):
    out, err = run(typed=["x", KeyboardInterrupt, "", "x" * 60, "y", KeyboardInterrupt])
    assert out == replies("x", "y")
    assert "shorten it" in err and err.count("Ctrl-C again leaves") == 2


@pytest.mark.parametrize(
    ("language", "words"),
    [("en", "forgets the oldest 2 exchanges"), ("zh", "最早的 2 轮")],
)
def test_it_says_when_old_turns_no_longer_fit(run, language, words):
    set_language(language)
    out, err = run("--system", "z", piped=b"x\n" * 4 + b"y\n")
    assert len(out) == 5 and err.count(words) == 1


def test_smollm2_is_the_default(smollm2_folder, capsys):
    main(["chat", "What is the capital of France?", "--top-k", "1"])
    assert capsys.readouterr() == ("The capital of France is Paris.\n", "")


def test_a_models_own_sampling_is_the_default(tmp_path, capsys):
    model, tokenizer = load_model(save_tiny(tmp_path))
    own = {"temperature": 2.0, "top_k": 5, "top_p": 0.9, "repetition_penalty": 3.0}
    ours = {"temperature": 0.5, "repetition_penalty": 1.1, "penalize_prompt": False}
    for config, flags, expected in [
        ({}, [], ours),
        (own, [], {"temperature": 0.5, "repetition_penalty": 3.0}),
        (own | {"do_sample": True}, [], own),
        (own | {"do_sample": True}, ["--top-k", "2"], own | {"top_k": 2}),
    ]:
        (tmp_path / "generation_config.json").write_text(json.dumps(config))
        main(["chat", "x", "--model", str(tmp_path), "--seed", "1", *flags])
        reply = chat(model, tokenizer, [user("x")], seed=1, **expected)
        assert capsys.readouterr().out == reply + "\n"


def test_the_switch_for_thinking(run, tmp_path):
    assert run("x", "--no-think")[0] == replies("x")
    with pytest.raises(SystemExit, match="no switch for thinking: leave out --think"):
        run("x", "--think")
    thinker = talker(60, TEMPLATE + "{{ 'zy' if enable_thinking is false }}")
    save_model(*thinker, folder := tmp_path / "thinker")
    for flag, thinks in [("--think", True), ("--no-think", False)]:
        expected = chat(*thinker, [user("x")], 5, enable_thinking=thinks)
        assert run("x", "--model", str(folder), flag)[0] == [expected]


@pytest.mark.parametrize("arguments", [[], ["-"]])
def test_endless_input_is_refused(run, monkeypatch, arguments):
    monkeypatch.setattr(terminal_input, "MAX_CHARACTERS", 9)
    with pytest.raises(SystemExit, match="over 9 characters"):
        run(*arguments, piped=b"x" * 20)


@pytest.mark.parametrize("keys", ["\x1b[200~a\rb\rc\x1b[201~\r", "a\rb\rc\r"])
def test_a_paste_is_one_message(keys):
    def paste():
        with create_pipe_input() as keyboard, create_app_session(keyboard):
            ask = terminal_input.line_editor()
            keyboard.send_text(keys)
            return ask()

    # The browser tests leave an event loop running in this thread.
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(paste).result() == "a\nb\nc"


def test_an_argument_cannot_clear_the_screen(capsys):
    with pytest.raises(SystemExit):
        main(["chat", "x", "\x1b[2J"])
    assert "\x1b" not in capsys.readouterr().err
