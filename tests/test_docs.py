"""The manual's examples must run, and what it links to and names must exist."""

import re
import shlex
import shutil
import sys
import tomllib
from pathlib import Path
from unittest.mock import create_autospec

import pytest
from markdown_it import MarkdownIt

from fastspeech import evaluation
from fastspeech.cli import main
from fastspeech.config.conf_files import SCHEMAS, documented_keys
from fastspeech.config.plain import leaf_types

from .helpers import ROOT, serving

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
MODULE = re.compile(r"(?<![\w./])(?:benchmarks|tools)(?:\.\w+)+")
SCRIPT = re.compile(r"(?<![\w./])(?:benchmarks|tools|data|tests)/[\w/]+\.(?:py|sh|tsv|txt)\b")
DEFAULT_SERVER = "http://127.0.0.1:8000"
SLOW_PAGES = {"configuration.md", "serving.md"}  # one trains a voice, and one starts a server


def page_id(page):
    return str(page.relative_to(ROOT))


each_page = pytest.mark.parametrize("page", PAGES, ids=page_id)


def tokens(page):
    blocks = MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def anchors(page):
    """Return the anchors that GitHub makes from the page's headings."""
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
    """Yield the commands and keys, such as `data.path`, that the page names and we lack."""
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


def missing_programs(page):
    """Yield the benchmarks, tools and their files that the page names and the repository lacks."""
    for token in tokens(page):
        if token.type not in ("code_inline", "code_block", "fence"):
            continue
        for module in MODULE.findall(token.content):
            path = ROOT.joinpath(*module.split("."))
            if not (path.with_suffix(".py").is_file() or (path / "__main__.py").is_file()):
                yield module
        yield from (name for name in SCRIPT.findall(token.content) if not (ROOT / name).is_file())


def examples(page):
    """Return the page's Python blocks, padded so that a traceback gives the page's line numbers."""
    blocks = [token for token in tokens(page) if token.info == "python"]
    return ["\n" * (block.map[0] + 1) + block.content for block in blocks]


@pytest.fixture
def server_url(own_data):
    """The address of a `serve` command that runs on a free port."""
    with serving(sys.executable, "-m", "fastspeech", cwd=ROOT) as (_, url):
        yield url


@pytest.fixture
def run_examples(request, tmp_path, monkeypatch, own_data):
    """A function that runs a page's examples in order, in a folder that has what they name."""
    monkeypatch.chdir(tmp_path)
    Path("runs/mine").mkdir(parents=True)
    shutil.copy(ROOT / "data/starter.safetensors", "runs/mine/voice.safetensors")
    listener = create_autospec(evaluation.Listener)  # the real one downloads a model
    listener.return_value.hear.return_value = "the boat moved slowly"
    monkeypatch.setattr(evaluation, "Listener", listener)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def run(page):
        namespace = {"__name__": "__main__"}
        for code in examples(page):
            if "voice.onnx" in code and not Path("voice.onnx").exists():
                assert main(["export", "ckpt=runs/mine", "out=voice.onnx"]) == 0
            if "me.m4a" in code:  # a file is read by its contents, whatever its name
                shutil.copy(request.getfixturevalue("reference"), "me.m4a")
            if DEFAULT_SERVER in code:
                code = code.replace(DEFAULT_SERVER, request.getfixturevalue("server_url"))
            exec(compile(code, page, "exec"), namespace)

    return run


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.slow] if page.name in SLOW_PAGES else [])
        for page in PAGES
        if examples(page)
    ],
    ids=page_id,
)
def test_examples_run(page, run_examples):
    run_examples(page)


def test_a_broken_example_fails_at_its_line(run_examples, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "```python\nfrom fastspeech import Voice\n```\n\n"
        "- In a list:\n\n  ```python\n  Voice.open('runs/mine')\n  ```\n"
    )
    with pytest.raises(AttributeError, match="'Voice' has no attribute 'open'") as failure:
        run_examples(page)
    last = failure.traceback[-1]
    assert (last.path, last.lineno + 1) == (page, 8)


@each_page
def test_no_example_is_hidden_from_the_tests(page):
    """Only a block that is marked as Python is run."""
    blocks = [token for token in tokens(page) if token.type in ("code_block", "fence")]
    others = "".join(block.content for block in blocks if block.info != "python")
    assert not re.findall(r"(?m)^(?:import \w|from \S+ import |>>> ).*", others)


@each_page
def test_benchmarks_and_tools_exist(page):
    assert not list(missing_programs(page))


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
        "    python -m tools.simulated_cuda tests/conftest.py\n"
        "    python -m benchmarks.gone tools/gone.py\n"
    )
    assert list(broken_links(page)) == ["#title", "a.png"]
    assert list(unknown_keys(page)) == ["data.pth", "text", "speak"]
    assert list(missing_programs(page)) == ["benchmarks.gone", "tools/gone.py"]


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
