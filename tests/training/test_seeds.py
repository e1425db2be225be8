"""A seed's result depends on its number and the settings alone."""

import pandas as pd
import pytest

from coco_jax.training import learners
from tests.helpers import TABLES, TINY, as_flags, table, table_bytes


def rows_of(result, name, query):
    return table(result.folder, name).query(query).reset_index(drop=True)


def test_the_command_repeats_bit_for_bit_and_python_gives_the_same(python, tmp_path):
    wide = {"hidden": "256,256", "batch_size": 256}  # Products large enough to be threaded.
    done = python("-m", "experiments.mujoco", *as_flags(out="first", **wide), XLA_FLAGS="")
    assert done.returncode == 0
    call = f"coco_jax.train(coco_jax.preset(out=out, **{TINY | wide}))"
    python("-c", f"import coco_jax\nfor out in ('second', 'third'): {call}", XLA_FLAGS="")
    for out in ("second", "third"):
        assert table_bytes(tmp_path / out) == table_bytes(tmp_path / "first")


def test_a_seed_alone_gives_what_it_gives_among_others(train):
    alone, among = train(first_seed=3, seeds=1, steps=200), train(seeds=5, steps=200)
    for name in TABLES:
        pd.testing.assert_frame_equal(
            table(alone.folder, name), rows_of(among, name, "seed == 3"), rtol=1e-4
        )
    assert table(among.folder, "metrics").critic_loss.nunique() == 5


@pytest.mark.parametrize(("algo", "seeds"), [("sac", 1), ("coco_acre", 3)])
def test_the_accelerators_mapping_gives_what_the_cpus_gives(train, monkeypatch, algo, seeds):
    one_by_one = train(algo, out="one_by_one", steps=200, seeds=seeds)
    monkeypatch.setattr(learners, "is_vmapped", lambda device: True)
    vmapped = train(algo, out="vmapped", steps=200, seeds=seeds)
    for name in TABLES:
        pd.testing.assert_frame_equal(
            table(vmapped.folder, name), table(one_by_one.folder, name), rtol=1e-4
        )


def test_evaluating_more_often_changes_nothing_else(train):
    seldom, often = train(eval_every=1000), train(eval_every=70, eval_episodes=2)
    assert table(often.folder, "eval").step.unique().tolist() == [100, 150, 250, 300]
    for name in TABLES:
        query = "step == 300" if name == "eval" else "step > 0"
        assert rows_of(often, name, query).equals(rows_of(seldom, name, query))
