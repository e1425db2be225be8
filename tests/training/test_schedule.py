import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coco_jax import preset
from coco_jax.training import learners
from coco_jax.training.collector import Collector
from coco_jax.training.schedule import Schedule
from coco_jax.training.streams import Role, env_seeds, stream
from tests.helpers import tiny


def test_a_schedule_by_hand():
    schedule = Schedule(tiny(steps=180, random_steps=70, updates_per_step=0.5))
    assert [segment[:4] for segment in schedule.after(0)] == [
        (0, 50, True, 0),
        (50, 70, True, 0),
        (70, 120, False, 25),
        (120, 170, False, 25),
        (170, 180, False, 5),
    ]


@settings(max_examples=200)
@given(
    steps=st.integers(1, 500),
    random_steps=st.integers(0, 200),
    chunk=st.integers(1, 70),
    envs_per_seed=st.integers(1, 5),
    rate=st.sampled_from(["1", "3", "0.5", "0.1", "1.7"]),
)
def test_segments_cover_the_run_and_make_the_updates_asked_for(rate, **sizes):
    schedule, envs = Schedule(tiny(updates_per_step=rate, **sizes)), sizes["envs_per_seed"]
    segments = list(schedule.after(0))
    assert [s.start for s in segments] == [0] + [s.stop for s in segments[:-1]]
    assert 0 <= segments[-1].stop - sizes["steps"] < envs
    learning = sum(s.stop - s.start for s in segments if not s.random)
    assert sum(s.updates for s in segments) == math.floor(learning * Fraction(rate))
    assert schedule.shapes() == {s.shape for s in segments}


def test_steps_past_the_range_of_an_int32():
    schedule = Schedule(tiny(steps=2**32 + 7, random_steps=0))
    assert schedule.shapes() == {(50, 50), (3, 3)}
    assert stream(0, Role.ACTING, 2**32).generate_state(1) != stream(0, Role.ACTING).generate_state(
        1
    )


def test_no_two_streams_start_alike():
    seeds = np.array([env_seeds(range(30), role, 10, step) for role in Role for step in (0, 1)])
    assert len(np.unique(seeds)) == seeds.size


@pytest.mark.parametrize(("chunk", "expected"), [(1, [0, 1, 2, 3]), (2, [0, 0, 1, 2])])
def test_the_acting_policy_lags_by_a_fixed_count(train, monkeypatch, chunk, expected):
    made, acted = [], []
    gather, collect = learners.Learners._gather, Collector.collect

    def spy_on_gather(*arguments):
        made.append(gather(*arguments))
        return made[-1]

    def spy_on_collect(self, policy, segment):
        acted.append([report.policy is policy for report in made].index(True))
        return collect(self, policy, segment)

    monkeypatch.setattr(learners.Learners, "_gather", spy_on_gather)
    monkeypatch.setattr(Collector, "collect", spy_on_collect)
    train("sac", chunk=chunk, steps=4 * chunk, random_steps=0)
    assert acted == expected


def test_acre_updates_after_its_first_round_while_it_still_acts_at_random():
    segments = list(Schedule(preset("acre", steps=12_000)).after(0))
    assert [s.stop for s in segments if s.ends_round] == list(range(1_000, 12_001, 1_000))
    assert next(s.start for s in segments if s.updates) == 1_000
    assert next(s.start for s in segments if not s.random) == 10_000
