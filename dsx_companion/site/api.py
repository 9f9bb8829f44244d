"""The API reference, which autodoc makes from the public names.

In a Markdown page, `<!-- api: text -->` stands for every public name under `text`.
"""

import ast
import inspect
import re
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.util import logging

from dsx_companion.language import tr
from dsx_companion.site.book import PACKAGE, module_code, read_notebook
from dsx_companion.site.cells import source_anchor
from dsx_companion.site.imports import imports_of
from dsx_companion.site.landmarks import code_anchor
from dsx_companion.site.source_cells import definitions, syntax_tree

logger = logging.getLogger(__name__)

_PLACEHOLDER = re.compile(r"^<!-- api: (\w+) -->$", re.MULTILINE)
# Public names whose plain form, in `core`, is called something else.
_PLAIN_FORMS = {
    "Tokenizer": "BPETokenizer",
    "apply_rope": "rotate_pairs",
    "attention": "masked_attention",
    "generate": "generate_ids",
    "load_gpt2": "copy_gpt2_weights",
    "next_token_probs": "sampling_probs",
    "relative_buckets": "distance_buckets",
    "sinusoidal_table": "sinusoids",
    "train": "fit",
    "train_bpe": "learn_merges",
}


def setup(app: Sphinx) -> None:
    app.setup_extension("sphinx.ext.autodoc")
    app.add_css_file("api.css")
    app.connect("config-inited", _add_styles)
    app.connect("source-read", _expand)
    app.connect("autodoc-process-signature", _tidy_signature)
    app.connect("doctree-resolved", _link_names)


def _add_styles(app: Sphinx, config: Config) -> None:
    folder = str(Path(__file__).with_name("static"))
    config.html_static_path = [*config.html_static_path, folder]


def _expand(app: Sphinx, page: str, source: list[str]) -> None:
    placed = _PLACEHOLDER.findall(source[0])
    if not placed:
        return
    public = imports_of((PACKAGE / "__init__.pyi").read_text(encoding="utf-8"))
    areas: dict[str, list[str]] = {}
    built, used = _lessons(app.srcdir)
    for name, origin in public.items():
        description = _description(name, origin.module)
        lessons = [built[each] for each in _lineage(name) if each in built]
        lesson = lessons[0] if lessons else used.get(name, "")
        entry = f"### `{name}`\n\n{lesson}\n\n{description}"
        areas.setdefault(origin.module.partition(".")[0], []).append(entry)
    for area in sorted(areas.keys() - placed):
        logger.warning(f"add <!-- api: {area} --> for its public names", location=page)
    source[0] = _PLACEHOLDER.sub(lambda m: "\n\n".join(areas.get(m[1], [])), source[0])


def _lineage(name: str) -> list[str]:
    """What a chapter may call a public name: its plain form, or a base class."""
    parents = getattr(resolve_name(f"{PACKAGE.name}:{name}"), "__mro__", ())
    ours = (each for each in parents if each.__module__.startswith(PACKAGE.name))
    return [_PLAIN_FORMS.get(name, name), *(each.__name__ for each in ours)]


def _lessons(folder: Path) -> tuple[dict[str, str], dict[str, str]]:
    """Sentences by name: on the chapter that builds it, and the first that uses it."""
    built: dict[str, str] = {}
    used: dict[str, str] = {}
    for path in sorted(folder.glob("[0-9]*.ipynb")):
        n = int(path.stem.partition("_")[0])
        cells = [c for c in read_notebook(path)["cells"] if c["cell_type"] == "code"]
        imported: set[str] = set()
        for number, cell in enumerate(cells, start=1):
            if spec := cell["metadata"].get("source"):
                to = f"{path.name}#{source_anchor(spec)}"
                line = tr(
                    f"Built in [chapter {n}]({to}).", f"实现见[第 {n} 章]({to})。"
                )
                built = (
                    dict.fromkeys(re.findall(r"\w+", spec.split(":")[1]), line) | built
                )
            else:
                imported.update(_imported(cell["source"]))
                # As HTML, since the cell gets this id after MyST has resolved links.
                link = f'<a href="{path.stem}.html#{code_anchor(number)}">'
                line = tr(
                    f"First used in {link}chapter {n}</a>.",
                    f"首次用于{link}第 {n} 章</a>。",
                )
                used = dict.fromkeys(imported & _names_in(cell["source"]), line) | used
    return built, used


def _imported(code: str) -> list[str]:
    """The names that a cell imports from the package."""
    statements = re.findall(rf"from {PACKAGE.name}\S* import (\([^)]*|.*)", code)
    return re.findall(r"\w+", " ".join(statements))


def _names_in(code: str) -> set[str]:
    """The names that a cell uses. To import one is not to use it."""
    tree = syntax_tree(code)
    walked = ast.walk(tree) if tree else ()
    return {node.id for node in walked if isinstance(node, ast.Name)}


def _tidy_signature(*event: Any) -> tuple[str, str]:
    """Drop private arguments, and write a dataclass's `<factory>` as valid Python.

    Sphinx cuts a signature that it cannot parse at every comma, even inside a type.
    """
    *_, arguments, returned = event
    arguments = re.sub(r", _\w+: .*(?=\)$)", "", arguments or "")
    return arguments.replace("<factory>", "..."), returned


def _link_names(app: Sphinx, doctree: nodes.document, page: str) -> None:
    """In a description, link code such as `train_bpe(...)` to that name's entry."""
    described = {
        anchor.removeprefix(f"{PACKAGE.name}."): anchor
        for signature in doctree.findall(addnodes.desc_signature)
        for anchor in signature["ids"]
    }
    headed = {  # a constant has a heading and no signature
        section[0].astext(): section["ids"][0]
        for section in doctree.findall(nodes.section)
    }
    for signature in list(doctree.findall(addnodes.desc_signature)):
        own, owner = signature["fullname"], signature["fullname"].partition(".")[0]
        arguments = {
            name.astext()
            for parameter in signature.findall(addnodes.desc_parameter)
            for name in parameter.findall(addnodes.desc_sig_name)
            if name.parent is parameter
        }
        body = signature.parent[-1].children
        prose = (part for part in body if not isinstance(part, addnodes.desc))
        for code in [code for part in prose for code in part.findall(nodes.literal)]:
            name = code.astext().partition("(")[0]
            if name in arguments or own in (name, f"{owner}.{name}"):
                continue
            method = described.get(f"{owner}.{name}")
            if anchor := method or described.get(name) or headed.get(name):
                link = nodes.reference("", "", code.deepcopy(), refid=anchor)
                code.parent.replace(code, link)


def _description(name: str, module: str) -> str:
    value = resolve_name(f"{PACKAGE.name}:{name}")
    if inspect.isclass(value):
        directive = f"autoclass:: {PACKAGE.name}.{name}"
        if members := _documented_members(value):
            directive += f"\n   :members: {', '.join(members)}"
    elif inspect.isroutine(inspect.unwrap(value)):
        directive = f"autofunction:: {PACKAGE.name}.{name}"
    else:  # autodoc would give a constant the docstring of its type
        return f"```python\n{definitions(module_code(module))[name].text}\n```"
    # Docstrings mark code as Markdown does, with one backtick.
    return f"```{{eval-rst}}\n.. default-role:: code\n.. {directive}\n```"


def _documented_members(cls: type) -> list[str]:
    """Public methods and properties, inherited ones too, but none of PyTorch's."""
    names = (
        name
        for owner in cls.__mro__
        if owner.__module__.startswith(PACKAGE.name)
        for name, member in vars(owner).items()
        if inspect.isroutine(member) or isinstance(member, property | cached_property)
        if member.__doc__ and not name.startswith("_")
    )
    return list(dict.fromkeys(names))
