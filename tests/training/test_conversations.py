"""What `finetune` makes of conversations as they are published."""

import json

import pytest
import transformers

from dsx_companion import finetune, load_model, read_text
from dsx_companion.text.chat_template import ChatTemplate
from dsx_companion.training.material import as_material
from dsx_companion.training.recipe import Recipe
from tests.text.test_chat_template import pair, with_template
from tests.tiny_hub import TEMPLATE, chat, save_tiny

CHATS = [chat(f"Is it {n}?", "Yes.") for n in range(4)]
CALLING = {"role": "assistant", "content": "", "tool_calls": [{"name": "f"}]}


def divided(data, tokenizer=None):
    material = as_material(data, None)
    material.divide(tokenizer or pair("qwen")[0], Recipe(context=200), 10_000)
    return material


def test_records_in_python_go_through_the_same_table():
    records = [
        {"prompt": q["content"], "completion": "Yes.", "id": 1} for q, _ in CHATS
    ]
    assert divided(records).text == json.dumps(CHATS)
    assert divided(records).notes[0] == "Not read: 'id'."


def test_records_on_one_line_are_told_apart(tmp_path):
    bad = {"messages": CHATS[0], "label": False}
    (tmp_path / "a.json").write_text(json.dumps([*CHATS, bad]))
    assert "a.json:1, record 5)" in divided(read_text(tmp_path / "a.json")).notes[1]


def test_plain_messages_keep_their_checksum():
    odd = [[{"content": "a\r\n", "role": "user"}, {"role": "assistant", "content": ""}]]
    assert as_material(odd + CHATS, None).text == json.dumps(odd + CHATS)


def test_bad_answers_are_neither_learned_nor_shown():
    question, answer = chat("Is it?", "No.")
    mended = [question, answer | {"weight": 0}, *CHATS[0]]
    bad = {"messages": [question, answer], "label": False}
    material = divided([bad, mended, *CHATS])
    assert "marked as good: 1 of 6 conversations (data[0])" in material.notes[1]
    assert {answer for _, answer in material.pairs} == {"Yes."}


def test_what_the_template_drops_is_reported():
    plain = with_template(pair("qwen")[0], TEMPLATE)
    question, answer = CHATS[0]
    odd = [[question, CALLING], [question, answer | {"reasoning_content": "Hm."}]]
    material = divided(odd + CHATS, plain)
    _, without, left_out = material.notes
    assert "without 'reasoning'" in without and "(data[1])" in without
    assert "drops 'tool_calls'" in left_out and "(data[0])" in left_out
    assert len(material.train + material.held_out) == 5
    assert len(divided(odd[:1] + CHATS).notes) == 1  # Qwen's writes the calls
    with pytest.raises(ValueError, match="there are 0.*drops 'tool_calls'"):
        divided(odd[:1] * 2, plain)


def test_a_huge_answer_is_cut_before_it_is_encoded(monkeypatch):
    tokenizer = with_template(pair("qwen")[0], TEMPLATE)
    encode = tokenizer.encode_chat_with_mask

    def checked(messages, tools):
        assert len(json.dumps(messages)) < 300_000
        return encode(messages, tools)

    tokenizer.encode_chat_with_mask = checked
    material = divided([chat("Hi", "a cat " * 2_000_000), *CHATS], tokenizer)
    assert material.notes[1].startswith("Cut short at 200 tokens: 1 of 5")


def test_a_table_of_other_columns_is_not_learned_as_prose(tmp_path):
    (path := tmp_path / "a.csv").write_text("Frage;Antwort\n" + "a;b\n" * 999)
    with pytest.raises(ValueError, match="a.csv has the columns 'frage', 'antwort'"):
        finetune(read_text(path), "gpt2")


def test_a_model_with_no_template_is_saved_with_a_plain_one(tmp_path):
    source = save_tiny(tmp_path / "base", "gpt2")
    (source / "tokenizer_config.json").write_text("{}")
    options = {"steps": 1, "progress": False, "keep": 0}
    run = finetune(CHATS, source, out=tmp_path / "out", **options)
    assert not run.before.everyday  # it could not chat, so it had nothing to forget
    theirs = transformers.AutoTokenizer.from_pretrained(tmp_path / "out")
    _, ours = load_model(tmp_path / "out")
    ids, mask = ours.encode_chat_with_mask(CHATS[0])
    assert ids == theirs.apply_chat_template(CHATS[0], return_dict=False)
    assert ours.decode(ids) == "User:\nIs it 0?\n\nAssistant:\nYes.<|im_end|>"
    assert ours.decode(ids[mask.index(True) :]) == "Yes.<|im_end|>"

    model, tokenizer = load_model(source)
    run = finetune(CHATS, model, tokenizer=tokenizer, **options)
    assert isinstance(run.tokenizer.chat_template, ChatTemplate)
    assert tokenizer.chat_template is None
