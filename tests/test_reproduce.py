from pathlib import Path

import numpy as np
import pytest
from matplotlib import image

from coco_jax import UsageError
from coco_jax.reporting import identity
from experiments import paper_figures, reproduce
from experiments.papers import FIGURES
from tests.helpers import TINY, table

SMALL = [f"--{k}={x}" for k, x in TINY.items() if k not in ("env", "seeds", "steps", "eval_every")]
CAR = "--env=MountainCarContinuous-v0"
TRIALS = {
    "acre-fig1": [],
    "acre-fig2": [CAR],
    "acre-fig3": ["--env=Swimmer-v3", "--algo=acre"],
    "acre-fig10": [CAR, "--algo=acre"],
    "mountain-car": ["--algo=acre,ppo_gmm"],
    "coco-fig4": [],
    "coco-fig6": ["--env=Hopper-v3", "--algo=sac,coco"],
    "coco-fig10": [
        "--env=Boxing-v5",
        "--algo=a2c",
        "--envs_per_seed=1",
        "--eval_episodes=1",
        "--seeds=1",
    ],
}


def test_every_run_of_every_figure_is_valid_and_figures_share_theirs():
    choice = reproduce.Choice(1, {}, {})
    folders = {
        name: {
            identity.folder_of(choice.config(run)) for run in figure.runs if "-v5" not in run.env
        }
        for name, figure in FIGURES.items()
    }
    assert len(folders["coco-fig5"]) == 30 and folders["coco-fig5"] == folders["coco-fig6"]
    assert folders["acre-fig1"] < folders["acre-fig2"] and len(folders["acre-fig9"]) == 3
    assert len(folders["coco-readings"] - folders["coco-fig5"]) == 4 * 2
    assert {kind for name in TRIALS for kind in FIGURES[name].kinds} == {
        "cliff",
        *paper_figures.KINDS,
    }


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("papers")


@pytest.mark.parametrize("name", TRIALS)
def test_every_kind_of_figure_at_a_tiny_scale(home, capsys, name):
    sizes = ["--scale=0.01", "--steps=200", f"--out={home}"]
    reproduce.main([f"--figure={name}", *SMALL, *sizes, *TRIALS[name]])
    *_, note, place = capsys.readouterr().out.splitlines()
    assert note.startswith("Not the paper's budget or settings: scale=0.01")
    pictures = list(Path(place.split()[-1]).glob("*.png"))
    assert len(pictures) == len(FIGURES[name].kinds) and all(
        image.imread(x).std() > 0 for x in pictures
    )


def test_a_figure_of_novelty_takes_a_method_that_has_none(home, capsys):
    sizes = ["--scale=0.01", "--steps=200", f"--out={home}"]
    reproduce.main(["--figure=mountain-car", "--algo=sac_tonic", *SMALL, *sizes])
    assert len(list(Path(capsys.readouterr().out.split()[-1]).glob("*.png"))) == 4


def test_the_visited_share_by_hand():
    states = np.array([[[-1.19, 0], [-1.19, 0.001], [0.5, 0]], [[0, 0]] * 3])  # 2 cells, and 1.
    assert paper_figures._visited_share(states) == "0.1% of cells (-0.2% to 0.3%)"


def test_a_shorter_figure_reads_the_start_of_a_longer_ones_run(capsys):
    chosen = [*SMALL, "--figure=coco-fig5", "--algo=sac", "--env=Hopper-v3", "--scale=0.005"]
    for steps in (300, 200):
        reproduce.main([*chosen, f"--steps={steps}"])
    said = capsys.readouterr()
    assert said.err.count("Writing to") == 1
    assert table(f"{said.out.split()[-1]}/report", "scores")[
        ["step", "seeds"]
    ].to_numpy().tolist() == [[200, 2]]


@pytest.mark.more
def test_the_list_has_every_figure_with_a_time(python):
    done = python(
        "-m", "experiments.reproduce", "--list", "--hidden=8", "--batch_size=8", "--seeds=2"
    )
    hours = {
        line.split()[0]: float(line.split()[-1].replace(",", ""))
        for line in done.stdout.splitlines()[2:]
    }
    assert list(hours) == list(FIGURES) and hours["coco-table2"] > hours["coco-table1"] > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--figure=coco-fig50"], "Did you mean 'coco-fig5'"),
        (["--figure=coco-fig5", "--scale=2"], "at most 1"),
        (["--figure=coco-fig5", "--algo=td3"], "no run with that --algo"),
    ],
)
def test_mistakes(arguments, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        reproduce.main(arguments)
    assert not list(tmp_path.iterdir())
