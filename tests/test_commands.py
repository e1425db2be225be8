import contextlib
import os
import pty
import re
import shutil
import subprocess
import sys
import termios
from pathlib import Path

import pytest

from tests.helpers import as_flags, table


def test_the_main_job_reports_on_stderr_and_ends_with_a_table(python):
    done = python("-m", "experiments.mujoco", *as_flags(env="Hopper-v4", seeds=3, out="run"))
    first, second, *progress = done.stderr.splitlines()
    assert first.startswith("coco on Hopper-v4: 3 seeds, 300 steps each, on the CPU")
    assert second == "Writing to run" and all("steps/s" in line for line in progress)
    for seed, value in enumerate(table("run", "eval")["return"][-3:]):
        assert re.search(rf"^ +{seed} +{value:.1f}$", done.stdout, re.M)


def test_a_reader_that_has_gone_ends_a_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "coco_jax"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_terminal_gets_a_bar():
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    process = subprocess.Popen(
        [sys.executable, "-m", "coco_jax", "train", *as_flags()], stderr=theirs
    )
    os.close(theirs)
    screen = b""
    with contextlib.suppress(OSError):  # How a terminal tells of its end.
        while text := os.read(ours, 4096):
            screen += text
    assert process.wait() == 0
    assert re.search(r"100%\|.*\| 300/300, [\d,]+ steps/s, 00:00 left, return", screen.decode())


@pytest.mark.parametrize(
    "arguments", [("experiments.mujoco", "--env=CartPole-v1"), ("coco_jax", "trian")]
)
def test_a_mistake_gets_one_line_and_no_traceback(python, arguments, tmp_path):
    done = python("-m", *arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert done.stderr.startswith("error: ") and not list(tmp_path.iterdir())


def test_help_is_short(python):
    done = python("-m", "experiments.mujoco", "--help")
    assert done.returncode == 0 and "--seeds=1" in done.stdout and done.stdout.count("\n") < 40


def test_the_main_job_runs_from_the_wheel(python, tmp_path):
    ignored = shutil.ignore_patterns(".*", "runs", "build", "*.egg-info")
    source = shutil.copytree(Path(__file__).parents[1], tmp_path / "source", ignore=ignored)
    build = (
        "import os; from setuptools import build_meta as b; os.chdir('source'); b.build_wheel('..')"
    )
    assert python("-c", build).returncode == 0
    shutil.rmtree(source)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), "site", format="zip")
    installed = {path.name for path in Path("site").iterdir() if "." not in path.name}
    assert installed == {"coco_jax", "experiments", "benchmarks"}
    done = python("-m", "experiments.mujoco", *as_flags(out="run"), PYTHONPATH="site")
    assert done.returncode == 0 and '"git_commit": null' in Path("run/config.json").read_text()
