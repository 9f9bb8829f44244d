from itertools import islice

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import (
    LlamaForCausalLM,
    PreTrainedTokenizerFast,
    RepetitionPenaltyLogitsProcessor,
)

from dsx_companion import (
    GPT,
    CharTokenizer,
    GPTConfig,
    KVCache,
    chat,
    generate,
    load_model,
    save_model,
    stream_ids,
    train,
    train_bpe,
)
from dsx_companion.generation.chat import Conversation
from dsx_companion.text.chat_template import ChatTemplate
from tests.tiny_hub import save_tiny

TEMPLATE = """{% for m in messages %}{{ m.role[0] }}:{{ m.content }};{% endfor %}\
{% if add_generation_prompt %}a:{% endif %}"""
# Like Qwen3's, it shortens the answers once they are old.
REWRITING = TEMPLATE.replace(
    "m.content", "m.content if loop.revindex < 3 else m.content[1:]"
)
questions = st.lists(st.text("xyz ", min_size=1, max_size=5), min_size=1, max_size=4)


def talker(context=200, template=TEMPLATE):
    """A random model whose every choice hangs on all that it has read."""
    torch.manual_seed(0)
    tokenizer = CharTokenizer("sua:;xyz ")
    tokenizer.chat_template = ChatTemplate(template)
    model = GPT(GPTConfig(tokenizer.vocab_size, context, 16, 2, 2, position="rope"))
    with torch.no_grad():
        for weight in model.parameters():
            weight.normal_(std=0.7)
    return model.eval(), tokenizer


def user(content):
    return {"role": "user", "content": content}


def lengths_read(model):
    lengths = []
    model.register_forward_pre_hook(
        lambda _, inputs: lengths.append(inputs[0].shape[1])
    )
    return lengths


def test_chat_is_greedy_unless_an_option_asks_for_chance():
    model, tokenizer = talker()
    ids = tokenizer.encode("u:x;a:")
    for options, same in [
        ({}, {"temperature": 0}),
        ({"seed": 1}, {"temperature": 0.5, "seed": 1}),
        ({"temperature": 3, "top_k": 4, "seed": 1},) * 2,
    ]:
        [expected] = generate(model, [ids], 30, **same)
        assert chat(model, tokenizer, [user("x")], 30, **options) == tokenizer.decode(
            expected
        )


def test_a_reply_ends_at_the_templates_marker_though_the_config_names_none():
    tokenizer = train_bpe("", 257, ["<|end|>"])
    tokenizer.chat_template = ChatTemplate(TEMPLATE.replace(";", "<|end|>"))
    model = GPT(GPTConfig(257, 32, 8, 1, 1))
    model.head.register_forward_hook(
        lambda *call: call[2].index_fill(-1, torch.tensor(256), 99)
    )
    assert chat(model, tokenizer, [user("x")]) == ""


def test_a_reply_never_slides_the_prompt_out_of_the_context():
    model, tokenizer = talker(context=10)
    assert len(chat(model, tokenizer, [user("x")])) == 10 - len("u:x;a:")
    with pytest.raises(ValueError, match="takes 10 tokens.*holds 10"):
        chat(model, tokenizer, [user("xxxxx")])
    with pytest.raises(ValueError, match="has 10,000,000 characters"):
        chat(model, tokenizer, [user("x" * 10**7)])
    with pytest.raises(ValueError, match="a GPT and its tokenizer"):
        chat(tokenizer, model, [user("x")])


@pytest.mark.parametrize("template", [TEMPLATE, REWRITING], ids=["plain", "rewriting"])
@pytest.mark.parametrize("context", [30, 200])
@settings(max_examples=12)
@given(questions, st.sampled_from([{}, {"seed": 3}]), st.integers(1, 7))
def test_a_conversation_answers_as_if_it_read_all_afresh(
    template, context, questions, options, patience
):
    model, tokenizer = talker(context, template)
    conversation = Conversation(model, tokenizer, "z", 6, **options)
    for question in questions:
        reply = conversation.reply(question)
        heard = "".join(islice(reply, patience))
        reply.close()
        *history, answer = conversation.system + conversation.turns
        assert history[-1] == user(question) and answer["content"] == heard
        assert heard == chat(model, tokenizer, history, 6, **options)[:patience]


def test_a_later_turn_reads_only_what_is_new():
    model, tokenizer = talker()
    conversation, read = Conversation(model, tokenizer, None, 3), lengths_read(model)
    for question in ("xxxxxxxx", "y"):
        list(conversation.reply(question))
    # The last token of an answer is drawn, and not read until the next turn.
    assert read == [len("u:xxxxxxxx;a:"), 1, 1, 1 + len(";u:y;a:"), 1, 1]
    assert conversation.was_cut


@pytest.mark.parametrize("n_passes", [0, 2])
def test_an_interruption_between_two_blocks_spoils_no_later_turn(n_passes):
    model, tokenizer = talker()
    conversation, read = Conversation(model, tokenizer, None, 8), lengths_read(model)
    list(conversation.reply("x"))
    read.clear()

    def interrupt(*_):
        if len(read) > n_passes:
            hook.remove()
            raise KeyboardInterrupt

    hook = model.blocks[1].register_forward_pre_hook(interrupt)
    with pytest.raises(KeyboardInterrupt):
        list(conversation.reply("yy"))
    kept = [len(turn["content"]) for turn in conversation.turns]
    assert kept == ([1, 8, 2, 2] if n_passes else [1, 8])
    expected = chat(model, tokenizer, [*conversation.turns, user("z")], 8)
    assert "".join(conversation.reply("z")) == expected


def test_old_turns_go_and_the_system_prompt_stays():
    model, tokenizer = talker(context=60)
    conversation = Conversation(model, tokenizer, "zz", 4)
    forgotten = []
    for n in range(1, 8):
        forgotten.append(conversation.make_room("x" * n))
        assert len("".join(conversation.reply("x" * n))) == 4
    assert forgotten == [0, 0, 0, 0, 2, 2, 0]
    assert [len(turn["content"]) for turn in conversation.turns[::2]] == [5, 6, 7]

    before = list(conversation.turns)
    with pytest.raises(ValueError, match="shorten it"):
        list(conversation.reply("x" * 51))  # it would fit without the system's words
    assert conversation.turns == before


def test_stream_ids_goes_on_from_a_cache():
    model, _ = talker()
    ids, cache = [1, 2, 3, 4, 5], KVCache()
    with torch.no_grad():
        model(torch.tensor([ids[:3]]), cache)
    assert [list(stream_ids(model, ids, 5, 0, cache=cache))] == generate(
        model, [ids], 5, 0
    )
    with pytest.raises(ValueError, match="has read 9 ids, and the prompt has 5"):
        stream_ids(model, ids, 5, cache=cache)


def test_saving_and_training_keep_the_template(tmp_path):
    model, tokenizer = talker(context=16)
    save_model(model, tokenizer, tmp_path / "saved")
    train("xyz " * 200, model=tmp_path / "saved", steps=1, out=tmp_path / "trained")
    for name in ("saved", "trained"):
        assert load_model(tmp_path / name)[1].chat_template == ChatTemplate(TEMPLATE)


def test_smollm2_answers_as_transformers_does_over_several_turns(smollm2_folder):
    model, tokenizer = load_model(smollm2_folder)
    peer = LlamaForCausalLM.from_pretrained(smollm2_folder, dtype="float32")
    theirs = PreTrainedTokenizerFast.from_pretrained(smollm2_folder)
    conversation, messages = Conversation(model, tokenizer, max_new_tokens=10), []
    for question in ("What is the capital of France?", "And of Italy?", "Thanks!"):
        messages.append(user(question))
        inputs = theirs.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt", return_dict=True
        )
        [ids] = inputs["input_ids"].tolist()
        [written] = peer.generate(**inputs, max_new_tokens=10, do_sample=False)
        answer = theirs.decode(written[len(ids) :], skip_special_tokens=True)
        assert tokenizer.encode_chat(messages) == ids
        assert "".join(conversation.reply(question)) == answer
        messages.append({"role": "assistant", "content": answer})
    assert chat(model, tokenizer, messages[:1]) == "The capital of France is Paris."


@pytest.mark.parametrize("penalty", [0.7, 2.0, 5.0])
def test_the_repetition_penalty_is_that_of_transformers(tmp_path, penalty):
    model, tokenizer = load_model(save_tiny(tmp_path))
    peer = LlamaForCausalLM.from_pretrained(tmp_path, dtype=torch.float32)
    ids = torch.tensor([tokenizer.encode_chat([user("to be")])])
    options = {"max_new_tokens": 30, "repetition_penalty": penalty}
    theirs = peer.generate(ids, suppress_tokens=[*range(402, 408)], **options)
    expected = tokenizer.decode(theirs[0, ids.shape[1] :]).removesuffix("<|im_end|>")
    assert chat(model, tokenizer, [user("to be")], **options) == expected
    assert chat(model, tokenizer, [user("to be")], 30) != expected

    spared = RepetitionPenaltyLogitsProcessor(penalty, ids.shape[1])
    theirs = peer.generate(
        ids,
        max_new_tokens=30,
        suppress_tokens=[*range(402, 408)],
        logits_processor=[spared],
    )
    expected = tokenizer.decode(theirs[0, ids.shape[1] :]).removesuffix("<|im_end|>")
    options["penalize_prompt"] = False
    assert chat(model, tokenizer, [user("to be")], **options) == expected


def test_a_thinking_model_gets_room_and_its_switch():
    source = TEMPLATE + "{# <think> #}{{ 'z' if enable_thinking is false }}"
    model, tokenizer = talker(300, source)
    assert len(chat(model, tokenizer, [user("x")])) == 300 - len("u:x;a:")
    [expected] = generate(model, [tokenizer.encode("u:x;a:z")], 256, 0)
    with pytest.warns(UserWarning, match="cut off at 256 tokens"):
        reply = chat(model, tokenizer, [user("x")], enable_thinking=False)
    assert reply == tokenizer.decode(expected)


@pytest.mark.parametrize("opening", ["", "<think>\n"])
@pytest.mark.parametrize("rest", ["x", "x</think>y"])
def test_unfinished_reasoning_is_not_kept(monkeypatch, opening, rest):
    tokenizer = train_bpe("", 256, [])
    tokenizer.chat_template = ChatTemplate(TEMPLATE.replace("a:", "a:" + opening))
    ids = tokenizer.encode(rest if opening else "<think>" + rest)
    monkeypatch.setattr("dsx_companion.generation.chat._reply_ids", lambda *_: ids)
    model = GPT(GPTConfig(256, 99, 8, 1, 1))
    conversation = Conversation(model, tokenizer, max_new_tokens=len(ids))
    list(conversation.reply("What is <think>"))
    assert len(conversation.turns) == (2 if "</think>" in rest else 0)
