import os
import subprocess
import sys
from pathlib import Path

import hypothesis
import pytest

import coco_jax
from coco_jax.training import backend
from tests.helpers import TINY

hypothesis.settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=25, database=None
)
hypothesis.settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _own_compilation_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    backend.keep_compiled_programs()


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))


@pytest.fixture
def train():
    """Trains a tiny run through the Python API."""
    return lambda algo="coco", **settings: coco_jax.train(coco_jax.preset(algo, **TINY | settings))


@pytest.fixture
def python():
    """Runs Python in a process of its own."""

    def run(*arguments, **variables):
        command = [sys.executable, *map(str, arguments)]
        environment = os.environ | variables
        return subprocess.run(command, capture_output=True, text=True, env=environment, timeout=300)

    return run
