"""What the manual links to and names must exist."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from fastspeech.config.conf_files import SCHEMAS, documented_keys
from fastspeech.config.plain import leaf_types

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / name for name in ("README.md", "CHANGELOG.md", "data/README.md")]
PAGES += sorted(ROOT.glob("docs/*.md"))
KEYS = {
    command: {*leaf_types(schema), *(key.name for key in documented_keys(schema))}
    for command, schema in SCHEMAS.items()
}
COMMAND = re.compile(
    r"(?:\b(train|infer)\.py|(?<![\w/])fastspeech (?!fastspeech|make)([a-z]+))(.*)"
)
SECTION_KEY = re.compile(r"(?:data|train|model|precision)\.(?!(?:py|txt|onnx)\b)\w+")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def tokens(page):
    blocks = MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def anchors(page):
    """As GitHub makes them."""
    found = tokens(page)
    titles = [found[i + 1].content for i, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def broken_links(page):
    for token in tokens(page):
        link = token.attrGet("href") or token.attrGet("src")
        if link and "://" not in link:
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                yield link


def unknown_keys(page):
    """In our commands, and wherever a key of a section, such as `data.path`, is mentioned."""
    for token in tokens(page):
        if token.type not in ("code_inline", "code_block", "fence") or token.info == "python":
            continue
        for script, name, rest in COMMAND.findall(token.content.replace("\\\n", "")):
            if (command := script or name) not in KEYS:
                yield command
                continue
            for word in shlex.split(rest, comments=True):
                if (key := re.match(r"([\w.]+)=", word)) and key[1] not in KEYS[command]:
                    yield key[1]
        if token.type == "code_inline" and (key := SECTION_KEY.match(token.content)):
            yield from {key[0]}.difference(*KEYS.values())


@each_page
def test_links_lead_to_files_and_headings(page):
    assert not list(broken_links(page))


@each_page
def test_commands_and_keys_exist(page):
    assert not list(unknown_keys(page))


def test_mistakes_in_a_page_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `title`\n\n[Right](#a-title), [wrong](#title), ![gone](a.png), `data.pth=x`.\n\n"
        "    python train.py seed=1 \\\n        text='a b=c'  # not=a_key\n"
        "    python -m fastspeech speak\n"
    )
    assert list(broken_links(page)) == ["#title", "a.png"]
    assert list(unknown_keys(page)) == ["data.pth", "text", "speak"]


def test_the_readme_links_to_every_page():
    links = {token.attrGet("href") for token in tokens(PAGES[0])}
    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} <= links


def test_every_dependency_has_its_licence_listed():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"].values()
    wanted = [*project["dependencies"], *(each for extra in extras for each in extra)]
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    listed = re.findall(r"[\w-]+", page.partition("## Dependencies and their licences")[2])
    assert not {re.match(r"[\w-]+", each)[0] for each in wanted} - {"fastspeech", *listed}
