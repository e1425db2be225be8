import json
from pathlib import Path

import jax
import pytest

from benchmarks import limit, results, throughput
from coco_jax import preset
from coco_jax.agents.actor_critic import ActorCritic
from coco_jax.agents.update import update
from coco_jax.replay import buffer
from coco_jax.types import Spec


def test_an_updates_arithmetic_is_what_xla_counts_less_the_elementwise_part():
    config, spec, key = preset("sac", steps=100), Spec(17, 6), jax.random.key(0)
    model, replay = ActorCritic(config, spec), buffer.init(spec, 128, 1)
    learned = model.init(key)
    lowered = jax.jit(lambda *x: update(model, *x)).lower(
        learned, replay, model.draw(learned, replay, key)
    )
    assert limit.update_flops(config, spec) == 581_566_464
    assert lowered.cost_analysis()["flops"] == pytest.approx(581_566_464, rel=0.03)


def row(library, seeds, rate, work="sac"):
    facts = {
        "library": library,
        "algo": "sac",
        "env": "A-v0",
        "seeds": seeds,
        "how": "",
        "work": work,
    }
    return facts | {"steps_per_second": rate}


def test_the_best_peer_does_the_same_work_with_no_more_seeds():
    rows = [row("sbx", 1, 50), row("sb3", 1, 20), row("sbx", 2, 90), row("sbx", 1, 999, "td3")]
    assert [results.best_peer(row(results.OURS, n, 1), rows) for n in (1, 10)] == [50, 90]


def test_repeats_give_their_median():
    first, second = results.medians(
        [row("sbx", 1, 9), row("sb3", 1, 4), row("sbx", 1, 1), row("sbx", 1, 3)]
    )
    assert (first["steps_per_second"], first["rates"], second["rates"]) == (3, [1, 3, 9], [4])


@pytest.mark.more
def test_the_command_writes_results_that_can_be_compared(python, capsys):
    small = ["--seeds=2", "--hidden=16", "--seconds=1", "--buffer_size=2000", "--env=Hopper-v4"]
    done = python(
        "-m",
        "benchmarks.throughput",
        "--peers=none",
        "--nostrict",
        "--algo=ddpg",
        "--out=out",
        *small,
        "--trace=trace",
    )
    assert done.returncode == 0 and "| coco-jax ddpg, Hopper-v4, 2 seeds | " in done.stdout, (
        done.stderr
    )
    result = json.loads(Path("out/result.json").read_text())
    assert all(share > 0 for share in result["rows"][0]["time"].values())
    assert Path("out/result.png").exists() and any(Path("trace").rglob("*.xplane.pb"))

    result["rows"][0]["steps_per_second"] *= 2
    Path("faster.json").write_text(json.dumps(result))
    throughput.main(["--compare=out/result.json,faster.json"])
    assert "| 2.000 |" in capsys.readouterr().out
