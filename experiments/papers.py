"""Every experimental figure and table of the two papers, and two of our own, as data."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from coco_jax.comparison import atari


class Run(NamedTuple):
    algo: str
    env: str
    steps: int
    seeds: int
    settings: Mapping[str, Any]
    paper: float  # Its final return there, mostly as read from a plot; NaN if we have none.


class Figure(NamedTuple):
    shows: str
    kinds: tuple[str, ...]  # What is drawn: "cliff", or names in `paper_figures.KINDS`.
    runs: tuple[Run, ...] = ()
    paper: Mapping[str, float] = {}  # For "iqm", the paper's value by algorithm.


def _runs(
    algos: str,
    tasks: Mapping[str, int],
    paper: Mapping[str, Mapping[str, float]] = {},
    seeds: int = 10,
    **settings: Any,
) -> tuple[Run, ...]:
    return tuple(
        Run(algo, env, steps, seeds, settings, paper.get(algo, {}).get(env, math.nan))
        for env, steps in tasks.items()
        for algo in algos.split()
    )


def _each(tasks: Iterable[str], steps: int) -> dict[str, int]:
    return dict.fromkeys(tasks, steps)


_M = 1_000_000
_SIX = {"HalfCheetah-v3": 2 * _M} | _each(
    ("Ant-v3", "Walker2d-v3", "Humanoid-v3", "Hopper-v3", "Swimmer-v3"), _M
)
_FIG5 = {
    "coco": dict(zip(_SIX, (15300, 5700, 5300, 5700, 3400, 120), strict=True)),
    "sac": dict(zip(_SIX, (13100, 4400, 4300, 4500, 2700, 82), strict=True)),
}
_WEIGHTINGS = "coco remert remern lfiw sac"
_NOISY = _runs("coco remert sac", _each(("Walker2d-v3", "Ant-v3"), _M), reward_noise=0.1)
_NOISY += tuple(
    run for n in (0.001, 0.01, 0.2) for run in _runs("coco", {"Ant-v3": _M}, reward_noise=n)
)
_WALKERS = _each(("Hopper-v3", "Walker2d-v3"), _M)
_AS_IN_THE_TEXT = {
    "confidence_steps": "from_start",
    "entropy_from": "stored",
    "si_return": "discounted",
    "classifier_form": "ratio",
}
_READINGS = _runs("coco sac", _WALKERS, _FIG5)
_READINGS += tuple(
    run
    for name, x in _AS_IN_THE_TEXT.items()
    for run in _runs("coco", _WALKERS, **{name: x})  # type: ignore[arg-type]
)
_TABLE1 = {
    algo: {name: game.scores[index] for name, game in atari.GAMES.items()}
    for index, algo in enumerate(atari.ALGOS)
}


def _atari(games: Iterable[str], millions: int) -> tuple[Run, ...]:
    return _runs(
        " ".join(atari.ALGOS),
        _each(games, millions * _M),
        _TABLE1 if millions == 5 else {},
        seeds=3,
    )


_CAR, _SWIMMER = "MountainCarContinuous-v0", "Swimmer-v3"
_TWO = _each((_CAR, _SWIMMER), _M // 2)
_ABLATED = {
    "acre": {_CAR: 93, _SWIMMER: 320},
    "ppo_gmm": {_CAR: 75, _SWIMMER: 180},
    "acre_rnd": {_CAR: 84, _SWIMMER: 60},
}
_WIDTHS = _runs("acre acre_rnd", _TWO, _ABLATED)
_WIDTHS += tuple(run for n in (32, 64, 256) for run in _runs("acre_rnd", _TWO, rnd_hidden=(n, n)))
_FIELD = "acre a2c ppo trpo ddpg td3 sac_tonic"
_CLASSIC = ("BipedalWalker-v3", "LunarLanderContinuous-v2", _CAR, "Pendulum-v0")
_MUJOCO = ("Ant-v3", "Hopper-v3", _SWIMMER, "Walker2d-v3")
_SUITE = ("BallInCupCatch-v1", "CartpoleTwoPoles-v1", "FingerTurnEasy-v1", "QuadrupedWalk-v1")
_RETURNS = ("returns",)

FIGURES = {
    "coco-fig1": Figure("On-policiness on the Cliff", ("cliff",)),
    "coco-fig4": Figure("CoCo on the Cliff", ("cliff",)),
    "coco-fig5": Figure("CoCo against other weightings", _RETURNS, _runs(_WEIGHTINGS, _SIX, _FIG5)),
    "coco-fig6": Figure(
        "Their IQM, over SAC's score",
        ("iqm",),
        _runs(_WEIGHTINGS, _each(_SIX, _M)),
        {"coco": 1.4, "remert": 1.05, "remern": 1.05, "lfiw": 1.05},
    ),
    "coco-fig7": Figure("CoCo's two halves", _RETURNS, _runs("coco coco_sc coco_im", _SIX, _FIG5)),
    "coco-fig8": Figure("CoCo_im against DisCor", _RETURNS, _runs("coco_im discor", _SIX)),
    "coco-fig9": Figure("Noisy rewards", _RETURNS, _NOISY),
    "coco-table1": Figure("Atari scores", ("games",), _atari(atari.GAMES, 5)),
    "coco-fig10": Figure("Improvement on A2C", ("games",), _atari(atari.GAMES, 5)),
    "coco-table2": Figure("Steps to the human score", ("games",), _atari(atari.GAMES, 50)),
    "coco-fig11": Figure(
        "Hard exploration",
        _RETURNS,
        _atari(("MontezumaRevenge-v5", "Gravitar-v5", "Freeway-v5"), 5),
    ),
    "coco-fig13": Figure("The large myopic grid", ("cliff",)),
    "coco-fig14": Figure("The small myopic grid", ("cliff",)),
    "acre-fig1": Figure("The mixture over time", ("snapshots",), _runs("acre", {_CAR: _M // 2})),
    "acre-fig2": Figure(
        "ACRE against PPO+GMM", ("returns", "bonus"), _runs("acre ppo_gmm", _TWO, _ABLATED)
    ),
    "acre-fig3": Figure("Their visited states", ("coverage",), _runs("acre ppo_gmm", _TWO)),
    "acre-fig4": Figure("The mixture against RND", ("returns", "bonus"), _WIDTHS),
    "acre-fig5": Figure("Their visited states", ("coverage",), _runs("acre acre_rnd", _TWO)),
    "acre-fig6": Figure("Classic control and Box2D", _RETURNS, _runs(_FIELD, _each(_CLASSIC, _M))),
    "acre-fig7": Figure(
        "MuJoCo",
        _RETURNS,
        _runs(_FIELD, _each(_MUJOCO, _M), {"acre": {_SWIMMER: 335}, "ddpg": {_SWIMMER: 140}}),
    ),
    "acre-fig8": Figure(
        "DeepMind Control",
        _RETURNS,
        _runs(_FIELD, _each(_SUITE, 2 * _M), {"acre": {_SUITE[3]: 650}, "ppo": {_SUITE[3]: 470}}),
    ),
    "acre-fig9": Figure(
        "PPO+GMM's beta",
        _RETURNS,
        tuple(run for x in (0.01, 0.05, 0.1) for run in _runs("ppo_gmm", {_CAR: _M // 2}, beta=x)),
    ),
    "acre-fig10": Figure("Mean log pi", ("log_pi",), _WIDTHS),
    "coco-readings": Figure("CoCo as its text has it, point by point", _RETURNS, _READINGS),
    "mountain-car": Figure(
        "ACRE's ablations on one task, with SAC",
        ("returns", "bonus", "coverage", "log_pi"),
        _runs("acre sac_tonic acre_rnd ppo_gmm", {_CAR: _M // 2}, _ABLATED),
    ),
}
