import os

import pytest

from coco_jax.training import backend
from tests.helpers import as_flags

FIND = "from coco_jax.training import backend; print(backend.find_devices({!r})[0].platform)"


@pytest.fixture
def unusable_gpu(tmp_path_factory, monkeypatch):
    if backend.find_devices("cpu") != backend.jax.devices():
        pytest.skip("JAX can use this machine's accelerator")
    tool = tmp_path_factory.mktemp("bin") / "nvidia-smi"
    tool.write_text("#!/bin/sh\necho 'GPU 0: NVIDIA H100 (UUID: GPU-0)'\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tool.parent}:{os.environ['PATH']}")
    for name in ("JAX_PLATFORMS", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("device", "variables"), [("auto", {}), ("gpu", {}), ("auto", {"JAX_PLATFORMS": "cuda"})]
)
def test_a_gpu_machine_never_trains_on_the_cpu(unusable_gpu, python, tmp_path, device, variables):
    done = python("-m", "experiments.mujoco", *as_flags(device=device), **variables)
    assert done.returncode == 2
    assert 'pip install "jax[cuda12]"' in done.stderr and "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("device", "variables"),
    [("cpu", {}), ("auto", {"JAX_PLATFORMS": "cpu"}), ("auto", {"CUDA_VISIBLE_DEVICES": ""})],
)
def test_unless_asked_to(unusable_gpu, python, device, variables):
    assert python("-c", FIND.format(device), **variables).stdout == "cpu\n"


def test_this_xla_knows_every_tuned_flag(monkeypatch):
    monkeypatch.delenv("XLA_FLAGS", raising=False)
    for platform, options in backend._TUNED.items():
        assert backend.compiler_options(platform, deterministic=False, seeds=0) == options
    assert backend.compiler_options("gpu", deterministic=True)["xla_gpu_deterministic_ops"]
    assert backend._is_known("xla_gpu_deterministic_ops", True)


def test_the_users_flags_win_and_unknown_ones_are_left_out(monkeypatch):
    backend.host()  # XLA reads the variable once, when it starts.
    monkeypatch.setenv("XLA_FLAGS", "--xla_gpu_graph_min_graph_size=5")
    monkeypatch.setitem(backend._TUNED["gpu"], "xla_gpu_flag_of_the_past", True)
    assert set(backend.compiler_options("gpu", deterministic=False)) == {
        "xla_gpu_enable_command_buffer",
        "xla_gpu_command_buffer_scheduling_mode",
    }


def test_importing_the_package_changes_nothing_global(python):
    script = """
import os, sys, jax
from absl import flags
from jax._src import xla_bridge
import chex, flax.linen, optax
state = lambda: (dict(os.environ), dict(jax.config.values), set(flags.FLAGS))
before = state()
import coco_jax, coco_jax.cli
assert state() == before and not xla_bridge.backends_are_initialized()
assert not {"envpool", "matplotlib"} & set(sys.modules)
"""
    assert python("-c", script).stderr == ""


def test_a_second_process_takes_its_programs_from_the_cache(python, tmp_path):
    logged = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "JAX_LOG_COMPILES": "1"}
    first, second = (
        python("-m", "experiments.mujoco", *as_flags(out=out), **logged).stderr for out in "ab"
    )
    hit = "Persistent compilation cache hit for 'jit_learn'"
    assert (first.count(hit), second.count(hit)) == (0, 2)
