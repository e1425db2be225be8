import types
from pathlib import Path

import pytest

import coco_jax
from coco_jax import UsageError, envs
from coco_jax.reporting.run_folder import RunFolder
from coco_jax.training import free, planning
from coco_jax.training.programs import Programs
from tests.helpers import as_flags, tiny


def on_a_card_of_80_gb(seeds):
    config = coco_jax.preset("coco_acre", env="Humanoid-v4", seeds=seeds)
    spec, stats = envs.find(config).spec, {"bytes_limit": 0.75 * 80e9}
    card = types.SimpleNamespace(platform="gpu", device_kind="H100", memory_stats=lambda: stats)
    plan = planning.make(config, spec, Programs(config, spec).shapes, [card], RunFolder(config))
    return plan._replace(needs=plan.needs[:1])


def test_humanoid_with_ten_seeds_fits_a_card_and_the_refusal_says_how_many_do():
    (need,) = on_a_card_of_80_gb(10).needs
    buffers = 1e6 * (4 * (2 * 376 + 17 + 1) + 2 + 8 + 8) + 2e5 * 4 * (376 + 17)
    assert buffers < need.per_seed < 1.2 * buffers and 10 * need.per_seed < 0.7 * need.available
    fitting = int(need.available // need.per_seed)
    on_a_card_of_80_gb(fitting).check()
    with pytest.raises(UsageError, match=f"of device memory.*--seeds={fitting} would fit"):
        on_a_card_of_80_gb(fitting + 1).check()


def test_what_cannot_fit_is_refused_before_anything_is_written(train, tmp_path, monkeypatch):
    with pytest.raises(UsageError, match="would fit"):
        train(env="Humanoid-v4", seeds=50_000, steps=1e6)
    monkeypatch.setattr(free.shutil, "disk_usage", lambda _: types.SimpleNamespace(free=100))
    with pytest.raises(UsageError, match=r"of disk.*No seed fits"):
        train()
    assert not list(tmp_path.iterdir())


def test_a_jobs_memory_limit_counts(tmp_path, monkeypatch):
    controllers = Path("/proc/self/cgroup").read_text().split(":")[1]
    (tmp_path / controllers).mkdir(exist_ok=True)
    (tmp_path / controllers / "memory.max").write_text("1000\n")
    monkeypatch.setattr(free, "_CGROUPS", tmp_path)
    assert free.host_bytes() < 1000


def test_the_planned_disk_covers_what_a_run_writes(train):
    settings = {"env": "Ant-v3", "steps": 2000, "random_steps": 2000, "checkpoint_every": 500}
    settings |= {"eval_every": 2000, "eval_episodes": 1, "hidden": 64}
    folder = train("sac", **settings).folder
    written = sum(x.stat().st_size for x in folder.rglob("*") if x.is_file())
    planned = 2 * coco_jax.plan(tiny("sac", **settings)).needs[-1].per_seed
    assert written < planned < 2 * written


def test_a_dry_run_prints_the_plan_and_writes_nothing(python, tmp_path):
    done = python("-m", "experiments.mujoco", "--dry_run", *as_flags())
    assert done.returncode == 0 and not list(tmp_path.iterdir())
    assert all(x in done.stdout for x in ("--gamma=0.99", "Device: CPU", "host memory", "disk"))
