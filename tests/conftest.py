import gc
import os
import subprocess
import sys
from pathlib import Path

import hypothesis
import jax
import pytest

import coco_jax
from coco_jax.reporting.run_folder import RunFolder
from coco_jax.training import backend
from tests.helpers import TINY

hypothesis.settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=25, database=None
)
hypothesis.settings.load_profile("quick")
gc.set_threshold(50_000)  # Tracing makes millions of objects, and little garbage.

# Tiny runs spend their time compiling, which these cut to a third. One test does without them.
os.environ["XLA_FLAGS"] = " ".join(
    [
        "--xla_backend_optimization_level=0",
        "--xla_llvm_disable_expensive_passes=true",
        "--xla_cpu_parallel_codegen_split_count=1",
        "--xla_cpu_use_fusion_emitters=false" * (jax.__version_info__ < (0, 11)),
    ]
)


@pytest.fixture(scope="session", autouse=True)
def _own_compilation_cache(tmp_path_factory):
    root = tmp_path_factory.getbasetemp()
    shared = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root
    os.environ["XDG_CACHE_HOME"] = str(shared / "cache")
    backend.keep_compiled_programs()


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))


@pytest.fixture(autouse=True)
def _pictures_only_if_marked(request, monkeypatch):
    if not request.node.get_closest_marker("pictures"):
        monkeypatch.setattr(RunFolder, "plot", lambda *_, **__: None)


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
