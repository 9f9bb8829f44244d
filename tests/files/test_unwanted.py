"""A folder gives only what its owner meant, and the rest is named."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsx_companion import read_text
from dsx_companion.files.documents import END_OF_TEXT

KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nFAKE\n-----END OPENSSH PRIVATE KEY-----\n"
TREE = ["a.md", "b.log", "src/a.md", "src/b.log", "src/venv/a.md", "venv/x/c.md"]
RULES = [
    "venv/",
    "/venv",
    "*.log",
    "!b.log",
    "src/*.md",
    "**/x",
    "!a.md",
    "*.md",
    "!",
    "#",
]
posix = pytest.mark.skipif(os.name == "nt", reason="links and paths as POSIX has them")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def names(source, folder):
    return {
        Path(name).relative_to(folder).as_posix()
        for name in read_text(source).encodings
    }


@pytest.mark.skipif(not shutil.which("git"), reason="Git is the reference")
@settings(max_examples=40, derandomize=True, deadline=None)
@given(*[st.lists(st.sampled_from(RULES), max_size=4).map("\n".join)] * 2)
def test_what_is_ignored_is_what_git_ignores(tmp_path_factory, outer, inner):
    top = tmp_path_factory.mktemp("repository")
    write(top, dict.fromkeys([*TREE, "src/kept"], "text"))
    write(top, {".gitignore": outer, "src/.gitignore": inner})
    subprocess.run(["git", "init", "-q", top], check=True)
    command = ["git", "ls-files", "-o", "--exclude-per-directory=.gitignore"]
    listed = subprocess.check_output(command, cwd=top, text=True).split()
    kept = {name for name in listed if not name.endswith(".gitignore")}
    assert names(top, top) == names(top / "**/*", top) == kept
    assert names(top / "src", top) == {name for name in kept if name.startswith("src")}


def test_an_ignored_folder_is_named_and_can_be_asked_for(tmp_path):
    write(
        tmp_path, {".git/x": "", ".gitignore": "venv/", "a.md": "a", "venv/b.md": "b"}
    )
    assert "venv (in .gitignore)" in str(read_text(tmp_path))
    assert read_text(tmp_path / "venv").text == "b"


@pytest.mark.parametrize("pattern", ["", "**/*"])
def test_every_secret_is_left_out_and_named_unless_it_is_alone(tmp_path, pattern):
    secrets = {
        **dict.fromkeys(
            [".env", "prod.env", "a.env.local", "server.PEM", "id_rsa"], "A=1"
        ),
        "deploy": KEY.replace("\n", "\r\n"),
        "notes.md": f"My key:\n\n{KEY}",
        "account.jsonl": '{"text": "' + KEY.replace("\n", "\\n") + '"}',
    }
    kept = {
        "env.md": "A key starts with -----BEGIN PRIVATE KEY----- here.",
        "a.env.js": "1",
    }
    write(tmp_path, secrets | kept)
    expanded_by_a_shell = sorted(tmp_path.iterdir())
    for source in (tmp_path / pattern, expanded_by_a_shell):
        assert names(source, tmp_path) == set(kept)
        summary = str(read_text(source))
        assert all(f"{name} (may hold a secret)" in summary for name in secrets)
    for name in secrets:
        assert names([tmp_path / name], tmp_path) == {name}


@posix
@pytest.mark.parametrize("pattern", ["", "*", "**/*"])
def test_no_link_leads_outside_or_to_what_is_left_out(tmp_path, pattern):
    hidden = [".ssh/config", "b.md", "n/.env", "n/.old/a.md", "n/venv/a.md", "n/x.pem"]
    write(tmp_path, dict.fromkeys(hidden, "secret"))
    write(tmp_path, {"n/a.md": "mine", "n/.gitignore": "venv"})
    targets = [
        "../.ssh",
        "..",
        "../b.md",
        ".env",
        ".old/a.md",
        "venv",
        "x.pem",
        "link3",
    ]
    for i, target in enumerate(targets):
        (tmp_path / f"n/link{i}").symlink_to(target)
    file = read_text(tmp_path / "n" / pattern)
    assert file.text == "mine"
    assert all(f"link{i} (a link " in str(file) for i in range(len(targets)))


@posix
def test_a_folder_600_deep(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folders = [Path(*"d" * depth) for depth in range(1, 601)]
    try:
        for folder in folders:
            folder.mkdir()
    except OSError:
        pytest.skip("this system's paths are shorter")
    (folders[-1] / "a.md").write_text("deep")
    assert read_text("d").text == "deep"


@pytest.mark.parametrize("name", ["a.py", "a.md"])
def test_a_marker_in_source_code_ends_no_document(tmp_path, name):
    write(tmp_path, {name: (code := f'END = "{END_OF_TEXT}"\n')})
    file = read_text(tmp_path)
    assert [document.text for document in file.documents] == [code]
    assert END_OF_TEXT not in file.text  # at which training would split


def test_lines_are_those_of_grep(tmp_path):
    write(tmp_path, {"a.txt": "one\n10%\r50%\r99%\ntwo\r\r\nthe word\n"})
    [document] = read_text(tmp_path).documents
    assert document.line_at(document.text.index("word")) == 4
