import jax
import pytest

from benchmarks import limit, throughput
from coco_jax import preset
from coco_jax.agents.actor_critic import ActorCritic
from coco_jax.replay import buffer
from coco_jax.types import Spec


def test_an_updates_arithmetic_is_what_xla_counts_less_the_elementwise_part():
    config, spec, key = preset("sac", steps=100), Spec(17, 6), jax.random.key(0)
    rule, replay = ActorCritic(config, spec), buffer.init(spec, 128, 1)
    learned = rule.init(key)
    lowered = jax.jit(rule.update).lower(learned, replay, rule.draw(learned, replay, key))
    assert limit.update_flops(config, spec) == 581_566_464
    assert lowered.cost_analysis()["flops"] == pytest.approx(581_566_464, rel=0.03)


def test_ratios_are_of_medians_and_against_the_best_peer():
    rates = {throughput._LIMIT: [400], "ours": [100, 300, 310], "SBX a": [50], "SBX b": [200]}
    assert "| ours | 300 | 100 to 310 | 1.50 | 75% |" in throughput.table(rates)


def test_the_command(python):
    small = ["--seeds=2", "--hidden=16", "--timed_steps=100", "--repeats=1", "--env=Hopper-v4"]
    done = python("-m", "benchmarks.throughput", "--peers=none", "--algos=sac", *small)
    assert done.returncode == 0 and "| coco-jax sac, 2 seeds | " in done.stdout
