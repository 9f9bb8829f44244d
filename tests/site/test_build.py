"""Real builds of a tiny book. Each costs seconds, so a test checks several things."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import dsx_companion
from dsx_companion import draw_pipeline
from dsx_companion.site.book import PACKAGE, notebook_text, read_notebook
from dsx_companion.site.outputs import with_outputs
from dsx_companion.site.stills import stored_form
from dsx_companion.site.sync import sync

pytest.importorskip("jupyter_book", reason="needs the site extra")

DSX = ("-m", "dsx_companion", "build")
ENGLISH = (*DSX, "--edition", "en")
JUPYTER_BOOK = ("-c", "from jupyter_book.cli.main import main; main()", "build", ".")


def run(book, command, **env):
    """Build. Returns the exit status and all that was printed."""
    done = subprocess.run(
        [sys.executable, *command],
        env={**os.environ, "PYTHONUTF8": "1", **env},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    return done.returncode, done.stdout


def succeed(book, command, **env):
    status, output = run(book, command, **env)
    assert status == 0 and "WARNING" not in output, output
    return output


def page(name):
    return Path("_build/html", f"{name}.html").read_text(encoding="utf-8")


def test_a_page_runs_only_if_its_outputs_are_stale_or_all_are_to(book, tmp_path):
    log = tmp_path / "runs.txt"
    figure = draw_pipeline()._repr_html_()
    data = {"text/html": stored_form(figure, "en", bytes), "text/plain": "old" * 2}
    shown = {"output_type": "display_data", "data": data, "metadata": {}}
    for name in ("index", "a"):
        code = f"open({str(log)!r}, 'a').write({name!r} + ' ')\nprint(6 * 707)"
        path = book.write(f"en/{name}", "# Page", (code, {}))
        path.write_text(notebook_text(with_outputs(read_notebook(path), [[shown]])))

    def pages_run(command):
        log.write_text("")
        succeed(book, command)
        return sorted(log.read_text().split())

    book.set_contents("a")
    path.write_text(path.read_text().replace("707", "505"))
    assert pages_run(JUPYTER_BOOK) == ["a"]
    assert figure in page("index") and "4242" not in page("index")
    assert "3030" in page("a") and figure not in page("a")
    assert "oldold" in Path("_build/html/_sources/index.ipynb").read_text()
    assert "oldold" not in Path("_build/html/_sources/a.ipynb").read_text()
    assert "language-switch" not in page("a")

    assert pages_run((*ENGLISH, "--run")) == ["a", "index"]
    assert "4242" in page("index") and figure not in page("index")


def test_a_stored_page_needs_no_model_even_under_ci(book, no_network):
    book.set_contents("10_inside_gpt2")
    book.write("en/index", "# Home")
    path = book.write("en/10_inside_gpt2", "# GPT-2", ("1 / 0", {}))
    shown = {"output_type": "stream", "name": "stdout", "text": "4242"}
    path.write_text(notebook_text(with_outputs(read_notebook(path), [[shown]])))
    assert "was not run" not in succeed(book, ENGLISH, CI="true")
    assert "4242" in page("10_inside_gpt2")


def test_a_failing_cell_fails_jupyter_book(book):
    book.set_contents("a")
    book.write("en/index", "# Home")
    book.write("en/a", "# A", ("1 / 0", {}))
    status, output = run(book, JUPYTER_BOOK)
    assert status != 0 and "ZeroDivisionError" in output


def test_a_failed_build_fails_again_and_publishes_nothing(book, tmp_path):
    flag = tmp_path / "noisy"
    flag.touch()
    noisy = f"if os.path.exists({str(flag)!r}): print('noise', 7, file=sys.stderr)"
    book.set_contents("a")
    book.write("en/index", "# Home\n[x](a.ipynb#absent)", ("1 / 0", {}))
    book.write("en/a", "# A", (f"import os, sys\n{noisy}", {}))

    status, output = run(book, ENGLISH)
    assert status == 1 and "noise 7" in output

    flag.unlink()
    status, output = run(book, ENGLISH)
    assert status == 1 and "ZeroDivisionError" in output and "'absent'" in output
    assert "noise 7" not in output
    assert output.splitlines()[-1].startswith("dsx: book/en did not build")
    assert not Path("_build/html").exists()


def test_both_editions_stamped_and_offline(book, no_network):
    book.set_contents("10_inside_gpt2")
    for edition in ("en", "zh"):
        book.write(f"{edition}/index", "# Home\n[x](10_inside_gpt2.ipynb#proof)")
        cells = "# GPT-2", ("1 / 0", {"anchor": "proof"}), "[back](#proof)"
        book.write(f"{edition}/10_inside_gpt2", *cells)
    sync(book.root, url="git@github.com:owner/name.git")
    output = succeed(book, DSX)
    assert output.count("10_inside_gpt2 was not run") == 1
    assert "HF_ENDPOINT" in output.splitlines()[-2]

    colab = "https://colab.research.google.com/github/owner/name/blob/main/book"
    english, chinese = page("10_inside_gpt2"), page("zh/10_inside_gpt2")
    assert f'href="{colab}/en/10_inside_gpt2.ipynb"' in english
    assert f'href="{colab}/zh/10_inside_gpt2.ipynb"' in chinese
    assert "shows no outputs" in english and "没有运行结果" in chinese
    assert 'href="zh/10_inside_gpt2.html"' in english
    assert 'href="../10_inside_gpt2.html"' in chinese
    assert "从文字到向量" in chinese and "从文字到 GPT" in chinese
    assert 'id="proof"' in chinese and 'gpt2.html#proof"' in page("zh/index")

    sync(book.root, url="file:///srv/book")
    succeed(book, ENGLISH, HF_HUB_OFFLINE="1")
    assert "colab.research" not in page("index")
    assert page("zh/10_inside_gpt2") == chinese


@pytest.mark.parametrize("command", [ENGLISH, JUPYTER_BOOK])
def test_under_ci_a_page_left_out_is_a_failure(book, no_network, command):
    book.set_contents("10_inside_gpt2")
    book.write("en/index", "# Home")
    book.write("en/10_inside_gpt2", "# GPT-2", ("1", {}))
    status, output = run(book, command, CI="true")
    assert status != 0 and "CI is set" in output and "could not download" in output


@pytest.mark.parametrize("command", [ENGLISH, JUPYTER_BOOK])
def test_a_build_removes_only_what_it_made(book, no_network, command):
    book.set_contents("10_inside_gpt2", "gone")
    book.write("en/index", "# Home", ("print(6 * 707)", {}), kernel="my-own-env")
    book.write("en/10_inside_gpt2", "# GPT-2", ("1 / 0", {}))
    book.write("en/gone", "# Gone")
    names = ["CNAME", "mine.html", ".git/HEAD", "_static/mine.css", "../outputs/a/b"]
    mine = [Path("_build/html", name) for name in names]
    for path in mine:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    assert "10_inside_gpt2 was not run" in succeed(book, command)
    assert "4242" in page("index")

    Path("_build/html/_sources/index.ipynb").write_text("edited")
    book.set_contents("10_inside_gpt2")
    Path("book/en/gone.ipynb").unlink()
    assert ".dsx-kept" in succeed(book, command)
    assert [path.read_text() for path in mine] == ["mine"] * len(mine)
    assert not list(Path("_build/html").rglob("gone*"))
    [copy] = Path(".dsx-kept").glob("*/*")
    assert copy.read_text() == "edited"


def test_the_api_page_has_every_public_name_or_fails(book):
    from bs4 import BeautifulSoup

    stub = (PACKAGE / "__init__.pyi").read_text(encoding="utf-8")
    areas = sorted(set(re.findall(r"^from \.(\w+)", stub, re.MULTILINE)))
    book.set_contents("api")
    book.write("en/index", "# Home")

    def write_api(areas):
        placeholders = (f"## Part\n\n<!-- api: {area} -->\n\n" for area in areas)
        Path("book/en/api.md").write_text("# API\n\n" + "".join(placeholders))

    write_api(areas)
    succeed(book, ENGLISH)
    soup = BeautifulSoup(page("api"), "html.parser")
    headings = [code.text for code in soup.select("article h3 code")]
    assert sorted(headings) == sorted(dsx_companion.__all__)
    described = {term["id"] for term in soup.select("dt[id]")}
    for name in dsx_companion.__all__:
        is_constant = not callable(getattr(dsx_companion, name))
        assert is_constant or f"dsx_companion.{name}" in described
    assert "dsx_companion.CharTokenizer.encode" in described
    assert "dsx_companion.GPT.state_dict" not in described
    assert soup.select('dt a[href="#dsx_companion.GPT"]')
    arguments = [argument.text for argument in soup.select("dt .sig-param")]
    assert "position_options: dict[str, Any] = ..." in arguments
    assert not [argument for argument in arguments if argument.startswith("_")]

    write_api(areas[1:])
    status, output = run(book, ENGLISH)
    assert status == 1 and f"add <!-- api: {areas[0]} -->" in output


def test_a_public_name_links_to_the_chapter_that_builds_its_plain_form(book):
    from dsx_companion.site.api import _lessons, _lineage

    code = "from dsx_companion import accelerate\naccelerate(model)"
    book.write("en/01_first", (code, {}))
    path = book.write("en/02_second", ("", {"source": "model.dummy:DummyGPT"}))
    built, used = _lessons(path.parent)
    assert _lineage("DummyGPTModel")[-1] in built
    assert "02_second.ipynb#source-dummygpt" in built["DummyGPT"]
    assert "01_first.html#" in used["accelerate"]


def test_every_plain_form_is_a_definition_in_core():
    from dsx_companion.site.api import _PLAIN_FORMS

    code = "".join(path.read_text("utf-8") for path in (PACKAGE / "core").glob("*.py"))
    assert {*_PLAIN_FORMS.values()} <= {*re.findall(r"(?m)^(?:def|class) (\w+)", code)}
    assert {*_PLAIN_FORMS} <= {*dsx_companion.__all__}


def test_the_api_page_lists_methods_inherited_within_the_package():
    from dsx_companion.site.api import _documented_members

    class Base(dict):
        __module__ = "dsx_companion.base"

        def stream(self):
            """Documented."""

    class Child(Base):
        __module__ = "dsx_companion.child"

        @property
        def size(self):
            """Documented."""

    assert _documented_members(Child) == ["size", "stream"]
