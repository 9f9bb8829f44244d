import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsx_companion.files.read import read_text
from dsx_companion.text.splitting import END_OF_TEXT

TEXTS = ["第一篇\nline two", "a\u2028b\x85c 🐈"]
RECORDS = [{"id": 1, "text": text} for text in TEXTS]
CHAT = [{"role": "user", "content": "你好"}, {"role": "assistant", "content": "Hi"}]


def lines(records, newline="\n", **options):
    return "".join(json.dumps(record, **options) + newline for record in records)


@pytest.fixture
def read(tmp_path):
    def read(content, name="a.jsonl", encoding=None):
        (path := tmp_path / name).write_bytes(content.encode())
        return read_text(path, encoding)

    return read


@pytest.mark.parametrize("name", ["a.jsonl", "a.JSON", "a.txt"])
@pytest.mark.parametrize(
    ("content", "first_lines"),
    [
        (lines(RECORDS), [1, 2]),
        (lines(RECORDS, ensure_ascii=False).rstrip(), [1, 2]),
        ("\ufeff\r\n" + lines(RECORDS, "\r\n \r\n"), [2, 4]),
        (lines(RECORDS, "\n\ufeff"), [1, 2]),
        (lines(RECORDS, indent=2), [1, 5]),
        (json.dumps(RECORDS), [1, 1]),
        (json.dumps(RECORDS, indent=2), [2, 6]),
        (lines([{"text": None}, {"text": " "}, *RECORDS]), [3, 4]),
        (lines({"text": t.replace("\n", "\r\n") + END_OF_TEXT} for t in TEXTS), [1, 2]),
    ],
    ids=range(9),
)
def test_texts_however_the_json_was_written(read, content, first_lines, name):
    file = read(content, name)
    assert file.text == END_OF_TEXT.join(TEXTS)
    assert [document.text for document in file.documents] == TEXTS
    assert [document.line for document in file.documents] == first_lines
    assert file.documents[0].line_at(9) == first_lines[0]


def test_bare_strings_are_texts(read):
    assert read(json.dumps(TEXTS), "a.json").text == END_OF_TEXT.join(TEXTS)


@pytest.mark.parametrize("name", ["a.jsonl", "a.txt"])
@pytest.mark.parametrize(
    "content",
    [
        lines([{"messages": CHAT}]),
        lines([{"text": "<s>...", "messages": CHAT}]),
        json.dumps([{"messages": CHAT}], indent=1),
        json.dumps(CHAT, indent=1),
        json.dumps([CHAT]),
        json.dumps(CHAT).replace("user", " User"),
    ],
    ids=range(6),
)
def test_a_conversation(read, content, name):
    [document] = read(content, name).documents
    assert (document.messages, document.text) == (CHAT, "user: 你好\nassistant: Hi")


@pytest.mark.parametrize("name", ["a.jsonl", "a.log"])
def test_a_log_with_a_line_for_each_message(read, name):
    log = lines([{"time": 1} | each for each in CHAT], ensure_ascii=False)
    found = [(d.line, d.text, d.messages) for d in read(log, name).documents]
    assert found == [(1, "user: 你好", CHAT[:1]), (2, "assistant: Hi", CHAT[1:])]


def test_a_conversation_that_spells_the_marker_stays_one_document(read):
    asking = [{"role": "user", "content": f"What is {END_OF_TEXT} for?"}]
    file = read(lines([asking, CHAT]))
    assert file.documents[0].messages == asking
    first, _ = file.text.split(END_OF_TEXT)  # as training does
    assert first.replace("\u2060", "") == file.documents[0].text


def test_images_and_empty_messages_are_left_out_and_that_is_said(read):
    parts = [{"type": "text", "text": "a"}, {"type": "image_url", "image_url": {}}, "b"]
    messages = [
        {"role": "user", "content": parts},
        {"role": "assistant", "content": None},
        {"role": "assistant", "tool_calls": []},
    ]
    file = read(lines([{"messages": messages}]))
    assert file.documents[0].messages == [{"role": "user", "content": "a\nb"}]
    assert "'image_url', empty messages" in str(file)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ('{"prompt": "a", "reply": "b"}', "has the fields 'prompt', 'reply'"),
        (
            '{"messages": [{"from": "a", "words": "b"}]}',
            "has the fields 'from', 'words'",
        ),
        ('{"text": 7}', "has the value 7"),
        ("null", "has the value null"),
        ('[{"role": null, "content": "a"}]', 'has the value null: a "role" must'),
        ('{"text": "cut sho', "is not valid JSON"),
        ('{"text": "a"', "is not valid JSON"),
        ("{'text': 'a'}", "is not valid JSON"),
        (r'{"text": "\ud83d"}', "has .* half of a character"),
    ],
    ids=range(9),
)
@pytest.mark.parametrize("rest", ["", "\n", '\n{"text": "c"}\n'], ids=range(3))
def test_a_bad_record_is_named_by_its_line(read, second, message, rest):
    with pytest.raises(ValueError, match=f"a.jsonl, line 2 {message}") as error:
        read('{"text": "a"}\n' + second + rest)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    "content", ["[", '[{"text": "a"}', "[" * 100_000], ids=range(3)
)
def test_an_unfinished_list_is_refused(read, content):
    with pytest.raises(ValueError, match="not valid JSON|too deeply"):
        read(content, "a.json")


def test_half_a_character_can_be_replaced(read):
    with pytest.raises(ValueError, match="--encoding utf-8:replace"):
        read(content := r'{"text": "a\ud83d"}')
    assert read(content, encoding="utf-8:replace").text == "a\ufffd"


@pytest.mark.parametrize(
    "text",
    ['{"text": "a"}\nis a record.', "[1] A note.", '{"x" marks it}', '{"x": "猫"}\n'],
    ids=range(4),
)
def test_a_text_file_that_only_looks_like_records_stays_as_it_is(read, text):
    assert read(text, "a.txt").text == text


def test_escapes_of_another_shape_are_not_taken_for_text(read):
    with pytest.raises(ValueError, match="line 1 has the fields 'q'"):
        read(lines([{"q": "第"}]), "a.txt")


def test_another_shape_is_told_to_be_renamed_only_if_that_helps(read):
    with pytest.raises(ValueError, match="'q'.*; to read the file as it stands"):
        read(content := lines([{"q": "第"}], ensure_ascii=False))
    assert read(content, "a.txt").text == content
    for hopeless in ({"q": "第"}, {"messages": [{"from": "a"}]}):
        with pytest.raises(ValueError, match='has the fields .*"$'):
            read(lines([hopeless]))


def test_only_a_json_file_with_no_texts_at_all_is_skipped_in_a_folder(read, tmp_path):
    read("words", "a.txt")
    (tmp_path / "b.json").write_text('[{"text": "a"}, {"txt": "b"}]')
    with pytest.raises(ValueError, match="b.json, line 1, record 2 has .* 'txt'"):
        read_text(tmp_path)


@given(
    st.lists(
        st.text(
            st.characters(exclude_categories=["Cs"], exclude_characters="\r")
        ).filter(str.strip),
        min_size=1,
    ),
    st.booleans(),
)
def test_any_texts_come_back(tmp_path_factory, texts, escaped):
    path = tmp_path_factory.mktemp("json") / "a.jsonl"
    path.write_bytes(lines([{"text": t} for t in texts], ensure_ascii=escaped).encode())
    found = [(document.line, document.text) for document in read_text(path).documents]
    assert found == list(enumerate(texts, 1))
