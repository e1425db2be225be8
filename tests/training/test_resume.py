"""A run that stops and goes on gives what a run that never stopped gives."""

import json
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import coco_jax
from coco_jax import RunError, UsageError
from coco_jax.replay import buffer
from coco_jax.reporting.run_folder import RunFolder
from coco_jax.training import learners
from coco_jax.training.checkpoints import manager, storage
from coco_jax.training.collector import Collector
from tests.envs.tasks import Counter
from tests.helpers import (
    SPEC,
    TABLES,
    as_flags,
    assert_trees_equal,
    in_chunks,
    numbered,
    table,
    table_bytes,
    tiny,
)

WRAPPING = {"steps": 600, "buffer_size": 170, "si_buffer_size": 60, "checkpoint_every": 100}


def outcome(folder):
    """The tables, the stored policies and the learners' final state."""
    folder = Path(folder)
    newest = max(int(path.name) for path in folder.glob("checkpoints/[0-9]*"))
    arrays, _ = storage.load(folder / f"checkpoints/{newest}")
    learned = {name: x for name, x in arrays.items() if name.startswith("learners.state.learned")}
    assert len(learned) > 30
    return table_bytes(folder), dict(np.load(folder / "policies.npz")), learned


def resumptions(folder):
    return json.loads(Path(folder, "config.json").read_text())["resumptions"]


@pytest.fixture
def crash(train, monkeypatch):
    """Trains until the chunk that starts at step `at`, and fails there without saving."""

    def run(at, algo="coco", **settings):
        collect = Collector.collect

        def collect_or_fail(self, policy, segment):
            if segment.start >= at:
                raise ZeroDivisionError
            return collect(self, policy, segment)

        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(Collector, "collect", collect_or_fail)
            train(algo, **settings)

    return run


def launch(**settings):
    command = [sys.executable, "-m", "experiments.mujoco", *as_flags(**settings)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.communicate()
        time.sleep(0.001)


def saved_step(folder):
    return max([0, *RunFolder(tiny(out=folder)).checkpoint_steps()])


@pytest.mark.parametrize("algo", ["coco_acre", "sac"])
def test_runs_killed_at_random_moments_and_in_a_save(train, algo):
    settings = WRAPPING | {"algo": algo, "env": "Hopper-v4", "steps": 1500, "normalise_obs": True}
    expected = outcome(train(**settings, out="whole").folder)
    rng, drafts = np.random.default_rng(0), 0
    for moment in ("the first save", "any", "a save"):
        process, before = launch(**settings, out="killed"), saved_step("killed")
        if moment != "the first save":
            wait_for(lambda before=before: saved_step("killed") > before, process)
        if moment == "any":
            time.sleep(rng.uniform(0, 0.5))
        else:
            wait_for(lambda: any(Path("killed/checkpoints").glob("[0-9]*.*")), process)
        process.kill()
        process.communicate()
        drafts += any(Path("killed/checkpoints").glob("[0-9]*.*"))
    assert drafts, "no kill fell within a save"
    assert_trees_equal(outcome(train(**settings, out="killed").folder), expected)
    assert not any(x["restarted_episodes"] for x in resumptions("killed"))


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_saves_and_exits_non_zero_and_a_second_writer_is_refused(train, number, status):
    settings = {"algo": "sac", "steps": 10**6, "out": "run"}
    process = launch(**settings)
    try:
        wait_for(Path("run/policies.npz").exists, process)
        with pytest.raises(UsageError, match="Another process is writing"):
            train(**settings)
        process.send_signal(number)
        _, said = process.communicate(timeout=60)
    finally:
        process.kill()
    step = saved_step("run")
    assert process.returncode == status and f"Saved at step {step:,}" in said
    summary = json.loads(Path("run/summary.json").read_text())
    assert (summary["status"], summary["steps"]) == (
        "interrupted",
        step,
    ) and "Traceback" not in said
    resumed, whole = (train("sac", steps=step + 100, out=out).folder for out in ("run", "whole"))
    assert table_bytes(resumed) == table_bytes(whole)


@pytest.mark.parametrize(
    "settings",
    [
        {"env": "CartpoleBalance-v1", "env_kwargs": {"max_episode_steps": 70}, "chunk": 1},
        {"env": "examples.own_env:Reach-v0", "subprocesses": True, "envs_per_seed": 3},
        {"algo": "acre_rnd", "weighting": "entropy", "entropy_from": "stored", "log_every": 250},
    ],
    ids=["DeepMind Control, strictly", "Gymnasium, several each", "RND"],
)
def test_every_kind_of_state_comes_back(train, crash, settings):
    settings = WRAPPING | {"steps": 400} | settings
    crash(at=350, out="run", **settings)
    resumed, whole = (train(out=out, **settings).folder for out in ("run", "whole"))
    assert_trees_equal(outcome(resumed), outcome(whole))
    assert [x["restarted_episodes"] for x in resumptions(resumed)] == [[]]


def test_a_larger_steps_extends_a_moved_run_and_grows_its_buffers(train):
    first = train(steps=250)
    assert RunFolder(tiny(steps=700)).path == first.folder
    shutil.move(first.folder, "moved")
    extended, whole = train(steps=700, out="moved"), train(steps=700, out="whole")
    assert table_bytes(extended.folder) == table_bytes(whole.folder)
    assert extended.wall_seconds > first.wall_seconds
    assert json.loads(Path("moved/config.json").read_text())["steps"] == 700
    with pytest.raises(UsageError, match="at step 700 already"):
        train(steps=500, out="moved")


def test_a_run_that_ended_within_a_chunk_can_be_extended(train):
    train("sac", steps=130, out="run")
    assert table(train("sac", out="run").folder, "eval").step.unique().tolist() == [100, 200, 300]


def test_a_run_saved_under_an_accelerators_mapping_goes_on_under_the_cpus(train, monkeypatch):
    whole = train(steps=200, out="whole")
    with monkeypatch.context() as patch:
        patch.setattr(learners, "is_vmapped", lambda device: True)
        train(steps=100, out="run")
        train(steps=150, out="run")
    resumed = train(steps=200, out="run")
    np.testing.assert_allclose(
        table(resumed.folder, "metrics"), table(whole.folder, "metrics"), 1e-4
    )


def test_an_episode_that_cannot_be_replayed_starts_afresh_and_is_recorded(train):
    settings = {"env": "LunarLanderContinuous-v3", "out": "run"}
    train(steps=250, **settings)
    assert not train(steps=500, **settings).diverged_seeds
    (resumed,) = resumptions("run")
    assert resumed["restarted_episodes"] == [{"seed": 0, "env": 0}, {"seed": 1, "env": 0}]
    after = table("run", "episodes").query("step > 250").groupby("seed").first()
    assert (after.step - after.length).tolist() == [250, 250]


def test_a_cut_episode_is_not_joined_to_the_next():
    (chunk,) = in_chunks(numbered([[0, 0], [0, 0]]), 2)
    replay = buffer.cut_episodes(
        buffer.add(buffer.init(SPEC, 8, 2), chunk), np.array([True, False])
    )
    replay, slots = buffer.add(replay, chunk), np.arange(8).reshape(4, 2).T
    assert buffer.steps_to_end(replay, slots).tolist() == [[1, 0, 1, 0], [3, 2, 1, 0]]
    assert buffer.transitions(replay, slots).ended.tolist() == [[0, 1, 0, 0], [0, 0, 0, 0]]


def flip_a_bit(folder):
    file = max((x for x in folder.rglob("*") if x.is_file()), key=lambda x: x.stat().st_size)
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


def test_damage_falls_back_on_the_checkpoint_before_and_is_never_trained_on(train, crash, capsys):
    settings = WRAPPING | {"hidden": 64}
    expected = outcome(train(out="whole", **settings).folder)
    crash(at=450, out="stopped", **settings)
    for out, damage in {
        "bit": lambda path: flip_a_bit(path / "400"),
        "rows": lambda path: shutil.rmtree(path / "rows/400-0"),
    }.items():
        damage(shutil.copytree("stopped", Path(out)) / "checkpoints")
        assert_trees_equal(outcome(train(out=out, **settings).folder), expected)
        assert "step 400 is damaged" in capsys.readouterr().err
        assert resumptions(out)[0]["step"] == 300

    before = table_bytes(Path("stopped"))
    shutil.rmtree("stopped/checkpoints/rows/300-0")
    with pytest.raises(RunError, match="No checkpoint can be read"):
        train(out="stopped", **settings)
    assert table_bytes(Path("stopped")) == before and saved_step("stopped") == 400


def test_a_full_disk_gives_a_clear_error_and_leaves_the_last_checkpoint_good(train):
    settings = WRAPPING | {"algo": "sac", "hidden": "64,64", "out": "run"}
    train(**settings | {"steps": 200})
    process = launch(**settings)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (200_000, 200_000))
    _, said = process.communicate(timeout=120)
    assert process.returncode == 1 and "Traceback" not in said
    assert "Cannot go on writing to run" in said and "checkpoint of step 200" in said
    whole = train(**settings | {"out": "whole"})
    assert_trees_equal(outcome(train(**settings).folder), outcome(whole.folder))


def test_the_other_writes_of_a_failed_save_stay_quiet(python):
    done = python(
        "-c",
        """
import pathlib, resource, numpy, orbax.checkpoint
from coco_jax import cli
from coco_jax.training.checkpoints import storage

def fail_often(_):
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
    arrays = {f"a{k}": numpy.ones(9_000, "float32") for k in range(30)}
    for index in range(30):
        try:
            storage.save(pathlib.Path(f"save{index}"), arrays)
        except OSError:
            print("failed")

cli.run(fail_often)
""",
    )
    assert done.stdout.count("failed") == 30 and "Traceback" not in done.stderr


def test_only_new_rows_are_stored_and_old_ones_are_pruned(train):
    folder = train("sac", **WRAPPING).folder / "checkpoints"
    assert {path.name for path in folder.iterdir()} == {"500", "600", "rows", "tables"}
    assert {path.name for path in folder.glob("rows/*")} == {"400-0", "500-0", "600-0"}
    assert storage.load(folder / "rows/600-0")[0]["transition.reward"].shape == (2 * 100,)
    assert not any(".rows." in name for name in storage.load(folder / "600")[0])


def test_by_default_it_saves_by_the_clock(train, crash, monkeypatch):
    monkeypatch.setattr(manager, "_SECONDS_BETWEEN", 0)
    crash(at=200, algo="sac", out="run")
    assert saved_step("run") > 0


def test_a_table_saved_by_a_spreadsheet_is_restored_and_kept(train):
    train("sac", steps=200, out="run")
    edited = b"\xef\xbb\xbf" + Path("run/eval.csv").read_bytes().replace(b",", b";")
    Path("run/eval.csv").write_bytes(edited)
    Path("run/episodes.csv").unlink()
    assert table_bytes(train("sac", out="run").folder) == table_bytes(train("sac").folder)
    assert Path("run/eval-edited-1.csv").read_bytes() == edited


def test_a_finished_run_without_checkpoints_is_not_started_over(train):
    train("sac", steps=100, out="run", checkpoints=False)
    assert not Path("run/checkpoints").exists()
    with pytest.raises(UsageError, match="no checkpoint to go on from"):
        train("sac", out="run", checkpoints=False)


def test_a_task_that_has_changed_its_spaces_is_refused(train, monkeypatch):
    train("sac", env=Counter, steps=100, out="run")
    monkeypatch.setattr(Counter, "action_space", type(Counter.action_space)(-40, 40, (2, 2)))
    with pytest.raises(UsageError, match="other observations or actions"):
        train("sac", env=Counter, out="run")


def test_a_run_of_format_1_opens_whole(train):
    shutil.unpack_archive(Path(__file__).parent / "format-1.tar.xz", filter="data")
    folder = Path("run")
    stored = json.loads((folder / "config.json").read_text())
    settings = {name: stored[name] for name in vars(tiny()) if name in stored} | {"out": folder}
    probe = json.loads((folder / "expected.json").read_text())
    np.testing.assert_allclose(coco_jax.load_policy(folder, 1)(probe["obs"]), probe["action"], 1e-5)
    assert train(**settings).steps == 200

    before = {name: table(folder, name) for name in TABLES}
    train(**settings | {"steps": 250})
    for name, rows in before.items():
        np.testing.assert_allclose(table(folder, name)[: len(rows)], rows, rtol=1e-4)
    np.testing.assert_allclose(table(folder, "metrics").q[-2:], probe["next_q"], rtol=1e-3)


def test_a_run_of_a_newer_format_is_refused(train):
    Path("run").mkdir()
    Path("run/config.json").write_text('{"format_version": 2}')
    with pytest.raises(UsageError, match="newer coco-jax"):
        train(out="run")
