"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from coco_jax import flags
from coco_jax.comparison import runs
from coco_jax.studies import division
from experiments.papers import FIGURES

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
    links = re.findall(r'(?:\]\(|src=")([^):"]+)[)"]', PAGES[page])
    for target, _, anchor in (link.partition("#") for link in links):
        path = (page.parent / target).resolve() if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings]


def test_the_results_page_names_real_figures():
    text = PAGES[ROOT / "docs/results.md"]
    named = re.findall(r"(?:`|--figure=)((?:coco|acre|mountain)-(?!jax)\w+)", text)
    assert len(named) > 20 and set(named) <= set(FIGURES)


def test_every_kept_score_opens_for_a_report():
    for folder in (x for x in (ROOT / "results").iterdir() if x.is_dir()):
        curves, notes = runs.load([folder])
        assert len(curves) == len(list(folder.iterdir())) and not notes
