"""Conversations in the formats in which they are published."""

import csv
import io
import json
import sys

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsx_companion import read_text, set_language

Q, A = "When does the shop open?", "At nine."
USER, ANSWER = {"role": "user", "content": Q}, {"role": "assistant", "content": A}
SYSTEM = {"role": "system", "content": "Be brief."}
BAD = ANSWER | {"weight": 0}
FUNCTION = {"name": "hours", "arguments": {"day": "周一"}}
CALL = {"type": "function", "function": FUNCTION}


def shared(*turns):
    return [{"from": role, "value": value} for role, value in turns]


def write(path, records):
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), path)
    elif path.suffix == ".csv":
        with path.open("w", newline="", encoding="utf-8") as file:
            rows = csv.writer(file)
            rows.writerow(records[0])
            for record in records:
                cells = record.values()
                rows.writerow(json.dumps(c) if type(c) is list else c for c in cells)
    else:
        path.write_text("\n".join(map(json.dumps, records)))
    return path


@pytest.mark.parametrize("name", ["a.jsonl", "a.txt", "a.csv", "a.parquet"])
@pytest.mark.parametrize(
    ("record", "messages"),
    [
        ({"instruction": Q, "input": "", "output": A}, [USER, ANSWER]),
        (
            {"instruction": "Answer.", "input": Q, "output": A},
            [USER | {"content": f"Answer.\n\n{Q}"}, ANSWER],
        ),
        ({"input": Q, "output": 9}, [USER, ANSWER | {"content": "9"}]),
        ({"prompt": Q, "completion": A}, [USER, ANSWER]),
        ({"问题": Q, "答案": A}, [USER, ANSWER]),
        ({"question": Q, "answer": A, "system": "Be brief."}, [SYSTEM, USER, ANSWER]),
        ({"query": Q, "response": A, "history": [[Q, A]]}, [USER, ANSWER] * 2),
        ({"conversations": shared(("human", Q), ("gpt", A))}, [USER, ANSWER]),
        ({"messages": [USER, ANSWER], "system": "Be brief."}, [SYSTEM, USER, ANSWER]),
        ({"messages": [SYSTEM | {"role": "developer"}, USER]}, [SYSTEM, USER]),
        ({"messages": [USER | {"content": [{"type": "text", "value": Q}]}]}, [USER]),
        ({"messages": [USER, ANSWER], "label": True}, [USER, ANSWER]),
        ({"messages": [USER, ANSWER], "label": False}, [USER, BAD]),
        ({"messages": [USER, BAD, USER, ANSWER]}, [USER, BAD, USER, ANSWER]),
        ({"messages": [USER, ANSWER | {"loss_weight": 0.0}]}, [USER, BAD]),
        ({"question": "", "answer": A}, [BAD]),
    ],
)
def test_each_format_in_each_kind_of_file(tmp_path, name, record, messages):
    file = read_text(write(tmp_path / name, [record]))
    assert file.documents[0].messages == messages
    assert not file.skipped or not record.get("question", Q)


def test_a_prompts_own_answers_are_not_learned(tmp_path):
    record = {"prompt": [USER, ANSWER, USER], "completion": [ANSWER]}
    [document] = read_text(write(tmp_path / "a.jsonl", [record])).documents
    assert document.messages == [USER, BAD, USER, ANSWER]


def test_a_text_wins_over_other_fields_but_not_over_alpacas(tmp_path):
    records = [{"question": Q, "answer": A}, {"instruction": Q, "output": A}]
    path = write(tmp_path / "a.jsonl", [r | {"text": "x"} for r in records])
    assert [d.messages for d in read_text(path).documents] == [None, [USER, ANSWER]]


def test_tools_and_calls_take_the_form_of_transformers(tmp_path):
    written = FUNCTION | {"arguments": json.dumps(FUNCTION["arguments"])}
    calling = {"role": "assistant", "tool_calls": [CALL | {"function": written}]}
    result, tool = {"role": "tool", "content": "9"}, {"name": "hours"}
    tools = [{"type": "function", "function": tool}]
    turns = ("function_call", json.dumps(FUNCTION)), ("observation", "9")
    older = {"role": "assistant", "content": None, "function_call": written}
    records = [
        {"messages": [calling, result], "tools": tools},
        {"conversations": shared(*turns), "tools": json.dumps([tool])},
        {"messages": [older, result | {"role": "function"}], "functions": [tool]},
    ]
    file = read_text(write(tmp_path / "a.jsonl", records))
    expected = [calling | {"content": "", "tool_calls": [CALL]}, result], tools
    assert [(d.messages, d.tools) for d in file.documents] == [expected] * 3
    assert "周一" in file.text and not file.skipped


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
@pytest.mark.parametrize("label", [-1, -0.5])
def test_an_answer_with_a_negative_label_is_not_learned(tmp_path, name, label):
    record = {"question": Q, "answer": A, "label": label}
    [document] = read_text(write(tmp_path / name, [record])).documents
    assert document.messages == [USER, BAD]


def test_what_is_not_read_is_named(tmp_path):
    answer = ANSWER | {"reasoning_content": "Hm.", "mood": 1, "weight": 0.5}
    file = read_text(write(tmp_path / "a.jsonl", [{"messages": [answer], "id": 0}]))
    assert file.documents[0].messages == [ANSWER | {"reasoning_content": "Hm."}]
    assert "weights other than 0 and 1, 'mood', 'id'" in str(file)
    set_language("zh")
    assert "仅跳过这些内容" in str(file) and "'mood', 'id'" in str(file)


@given(
    st.lists(st.tuples(*[st.text('a猫,;\t"\n ').map("x{}".format)] * 2), min_size=1),
    st.sampled_from(",;\t"),
)
def test_any_pairs_come_back_from_csv(tmp_path_factory, pairs, delimiter):
    table = io.StringIO()
    csv.writer(table, delimiter=delimiter).writerows([("Question", " answer"), *pairs])
    (path := tmp_path_factory.mktemp("csv") / "a.csv").write_bytes(
        table.getvalue().encode("utf-8-sig")
    )
    documents = read_text(path).documents
    assert [tuple(m["content"] for m in d.messages) for d in documents] == pairs
    assert documents[-1].line == 2 + sum((q + a).count("\n") + 1 for q, a in pairs[:-1])


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.csv", "question,answer\na,b\nWell, when?,c", "line 3 .*3 cells for 2"),
        ("a.csv", 'question,answer\na,"b\nc,d', "line 2 is not valid CSV"),
        ("a.csv", "question,answer,answer\na,b,c", "two columns 'answer'"),
        ("a.parquet", "PAR1", "damaged or not Parquet"),
        ("a.jsonl", '[{"role": "user", "content": [{"words": "a"}]}]', "'words'"),
        ("a.jsonl", '{"messages": [], "tools": "none"}', "line 1 .*must be lists"),
        ("a.json", json.dumps(["a", "b", {"text": 1}, "c"]), "line 1, record 3 "),
    ],
)
def test_a_fault_gets_its_line(tmp_path, name, content, words):
    (tmp_path / name).write_text(content)
    with pytest.raises(ValueError, match=f"{name}.*{words}"):
        read_text(tmp_path / name)


def test_other_tables_in_a_folder_stop_nothing(tmp_path, monkeypatch):
    tables = {"a.csv": 'x,y\n1,"2,3', "b.csv": "day,messages\nMonday,5"}
    for name, content in tables.items():
        (tmp_path / name).write_text(content)
    write(tmp_path / "c.parquet", [{"x": 1}])
    write(tmp_path / "d.parquet", [{"messages": 5}])
    (tmp_path / "e.parquet").write_bytes(b"PAR1\0")
    write(tmp_path / "f.parquet", [{"question": Q, "answer": A}])
    file = read_text(tmp_path)
    texts = [*tables.values(), f"user: {Q}\nassistant: {A}"]
    assert [d.text for d in file.documents] == texts and len(file.skipped) == 3
    with pytest.raises(ValueError, match="c.parquet has the columns 'x'"):
        read_text(tmp_path / "c.parquet")

    monkeypatch.setitem(sys.modules, "pyarrow", None)
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    assert len(read_text(tmp_path).documents) == 2
    with pytest.raises(ValueError, match="pip install pyarrow"):
        read_text(tmp_path / "f.parquet")


def test_parquet_is_measured_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr("dsx_companion.files.read.MAX_MEGABYTES", 1)
    with pytest.raises(ValueError, match="too large once unpacked"):
        read_text(write(tmp_path / "a.parquet", [{"text": "a" * 9999}] * 200))
