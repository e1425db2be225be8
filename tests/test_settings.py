import dataclasses
import re
from pathlib import Path

import numpy as np
import pytest

import coco_jax
from coco_jax import UsageError, flags
from coco_jax.config import ABOUT


def from_flags(*arguments):
    return coco_jax.preset(**flags.parse_settings(arguments))


@pytest.mark.parametrize(
    ("arguments", "name", "value"),
    [
        (["--steps=1e6"], "steps", 1_000_000),
        (["--steps", "20_000"], "steps", 20_000),
        (["--steps=5", "--steps=7"], "steps", 7),
        (["--first_seed=9007199254740993"], "first_seed", 2**53 + 1),
        (["--hidden=64,32"], "hidden", (64, 32)),
        (["--hidden=[64, 32]"], "hidden", (64, 32)),
        (["--hidden=(64,)"], "hidden", (64,)),
        (["--target_entropy=None"], "target_entropy", None),
        (["--target_entropy", "-3"], "target_entropy", -3.0),
        (["--deterministic"], "deterministic", True),
        (["--deterministic=False"], "deterministic", False),
        (["--algo=acre", "--novelty=None"], "novelty", None),
        (["--subprocesses=None"], "subprocesses", None),
        (["--nosubprocesses"], "subprocesses", False),
        (['--env_kwargs={"a": true, "b": [1]}'], "env_kwargs", {"a": True, "b": [1]}),
        (["--env_kwargs={'a': True}"], "env_kwargs", {"a": True}),
        (["--algo=sac"], "weighting", ()),
        (["--weighting=none"], "weighting", ()),
        (["--algo=sac", "--weighting=['entropy']"], "weighting", ("entropy",)),
    ],
)
def test_flags_as_people_and_programs_write_them(arguments, name, value):
    parsed = getattr(from_flags(*arguments), name)
    assert parsed == value and type(parsed) is type(value)


def test_python_values():
    config = coco_jax.preset(steps=1e4, seeds=np.int64(3), hidden=[8, 8], out=Path("here"))
    assert (config.steps, config.seeds, config.hidden, config.out) == (10_000, 3, (8, 8), "here")


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--algo=cocoa", "Did you mean 'coco'?"),
        ("--env=halfcheetah-v4", "Did you mean 'HalfCheetah-v4'?"),
        ("--env=Hoper-v4", "Did you mean 'Hopper-v4'?"),
        ("--env=CartPole-v1", "needs continuous ones"),
        ("--env=Pong-v5", "needs continuous ones"),
        ("--algo=a2c_sil", "needs discrete ones"),
        ("--env=CarRacing-v3", "observes images"),
        ("--seed=3", "Did you mean '--seeds'?"),
        ("--learning-rate=1", "Did you mean '--learning_rate'?"),
        ("seeds=3", "Unexpected argument 'seeds=3'"),
        ("--seeds", "Missing value"),
        ("--seeds=0", "at least 1"),
        ("--seeds=2.6", "The nearest is 3"),
        ("--steps=1M", "must be a finite number"),
        ("--gamma=1.5", "at most 1"),
        ("--gamma=nan", "must be a finite number"),
        ("--learning_rate=0", "above 0"),
        ("--hidden=64,0", "at least 1"),
        ("--precision=bf16", "Did you mean 'bfloat16'?"),
        ("--weighting=entopy", "Did you mean 'entropy'?"),
        ("--buffer_size=10", "nearest valid value is 50"),
        ("--updates_per_step=1000", "limit of 10000"),
        ("--novelty=mixtur", "Did you mean 'mixture'?"),
        ("--weighting=examples.own_weighting:suprise", "Did you mean 'surprise'?"),
        ("--weighting=nowhere:surprise", "Cannot import 'nowhere'"),
        ("--env=examples.own_env:Reach-v1", "Did you mean 'Reach-v0'?"),
        ("--env_kwargs=g=9.8", "must map names to values"),
        ('--env_kwargs={"ctrl_cost": 1}', "Did you mean 'ctrl_cost_weight'?"),
        ('--env_kwargs={"seed": 1}', "Unknown argument"),
        ("--out=", "out must be a name"),
    ],
)
def test_a_mistake_names_its_remedy_and_writes_nothing(argument, message, tmp_path):
    with pytest.raises(UsageError, match=re.escape(message)):
        coco_jax.train(from_flags("--device=cpu", argument))
    assert not list(tmp_path.iterdir())


def test_mistakes_in_python():
    with pytest.raises(UsageError, match="Did you mean 'gamma'"):
        coco_jax.preset(gama=0.9)
    with pytest.raises(UsageError, match="gamma must be at most 1"):
        coco_jax.train(dataclasses.replace(coco_jax.preset(), gamma=2))
    with pytest.raises(UsageError, match=r"coco_jax\.preset"):
        coco_jax.train("coco")


def test_every_setting_is_in_the_help_and_the_manual():
    manual = (Path(__file__).parents[1] / "docs/settings.md").read_text()
    assert set(re.findall(r"^  --(\w+)=", flags.settings_help(full=True), re.M)) == set(ABOUT)
    assert set(re.findall(r"^\| `--(\w+)`", manual, re.M)) == set(ABOUT)
