"""Several devices and several hosts give what one gives."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from coco_jax.training import learners
from tests.helpers import TABLES, as_flags, table


@pytest.mark.parametrize(("seeds", "used"), [(1, 1), (8, 8), (10, 5), (17, 6), (24, 8)])
def test_no_device_is_used_for_copies_alone(seeds, used):
    assert len(learners.needed(range(8), seeds)) == used


def test_seeds_shard_unevenly_over_devices_and_go_on_on_one(python, train):
    flags = as_flags(seeds=5, steps=150, out="sharded")
    devices = "--xla_force_host_platform_device_count=3"
    done = python(
        "-m", "experiments.mujoco", *flags, XLA_FLAGS=f"{os.environ['XLA_FLAGS']} {devices}"
    )
    assert done.returncode == 0 and ", 3 devices" in done.stderr, done.stderr
    for out in ("sharded", "plain"):
        train(seeds=5, steps=200, out=out)
    for name in TABLES:
        pd.testing.assert_frame_equal(table("sharded", name), table("plain", name), rtol=1e-3)


def test_two_hosts_make_one_study(train):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    flags = as_flags(algo="sac", seeds=3, out="study", coordinator=address, hosts=2)
    hosts = [
        subprocess.Popen(
            [sys.executable, "-m", "experiments.mujoco", *flags, f"--host={host}"],
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"JAX_COORDINATOR_BIND_ADDRESS": address},
        )
        for host in range(2)
    ]
    try:
        printed = [host.communicate(timeout=200)[0] for host in hosts]
    finally:
        for host in hosts:
            host.kill()
    assert [host.returncode for host in hosts] == [0, 0]
    assert ["Results are in study" in text for text in printed] == [True, False]
    one = train("sac", seeds=3).folder
    for name in TABLES:
        both = pd.concat(table(f"study/{part}", name) for part in ("0_seeds=0-1", "1_seeds=2-2"))
        ours, theirs = (
            x.sort_values(["seed", "step"]).to_numpy() for x in (both, table(one, name))
        )
        assert ours == pytest.approx(theirs, rel=1e-4)
    assert table("study", "ranking").seeds.item() == 3


@pytest.mark.parametrize(("status", "requeued"), [(143, True), (0, False), (2, False)])
def test_the_slurm_script_requeues_a_job_that_was_stopped(status, requeued):
    for name, body in {"srun": f'echo "$@"; exit {status}', "scontrol": 'echo "$@"'}.items():
        Path(name).write_text(f"#!/bin/sh\n{body}\n")
        Path(name).chmod(0o755)
    script = Path(__file__).parents[2] / "experiments/slurm.sh"
    variables = {"PATH": f"{Path.cwd()}:{os.environ['PATH']}", "SLURM_JOB_ID": "7"}
    done = subprocess.run([script, "--seeds=4"], capture_output=True, text=True, env=variables)
    assert done.returncode == status and "--distributed --seeds=4" in done.stdout
    assert ("requeue 7" in done.stdout) == requeued
