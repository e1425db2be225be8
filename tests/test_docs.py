"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from coco_jax import flags
from coco_jax.studies import division

ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def found(pattern):
    return [
        pytest.param(match, id=page.stem)
        for page, text in PAGES.items()
        for match in re.findall(pattern, text, re.S | re.M)
    ]


@pytest.mark.parametrize("code", found(r"^```python\n(.*?)^```"))
def test_python_examples_run(code, capsys):
    exec(code, {})
    assert re.search(r"\d", capsys.readouterr().out)


@pytest.mark.parametrize("line", found(r"^python -m experiments\.(?:mujoco|atari) ([^\n]*)"))
def test_training_commands_are_valid(line):
    assert division.programs(flags.parse_settings(shlex.split(line, comments=True)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    for target, _, anchor in (x.partition("#") for x in re.findall(r"\]\(([^):]+)\)", PAGES[page])):
        path = (page.parent / target).resolve() if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings]
