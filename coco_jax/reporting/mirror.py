"""A process that follows a run folder's tables, and logs them to wandb, until its input ends."""

import csv
import fcntl
import os
import secrets
import shutil
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from coco_jax.comparison.statistics import iqm, mean_interval
from coco_jax.config import ABOUT, points, spelled
from coco_jax.reporting import files, identity
from coco_jax.reporting.result import Result
from coco_jax.reporting.tracking import SECONDS_TO_FINISH, in_sweep

_MOST_RUNS = 32  # Of single seeds. Past this, the aggregates' runs alone hold the seeds' curves.
_SECONDS_BETWEEN_READS = 5
_FIRST_PATIENCE, _MOST_PATIENCE = 10, 160  # Seconds to wait for wandb. It doubles with each try.
_PREFIXES = {"eval": "eval", "metrics": "train"}


class Tail:
    """A table that is being written: `size` rows for each step."""

    def __init__(self, path: Path, size: int) -> None:
        self._path, self._size, self._offset = path, size, 0

    def new_steps(self) -> Iterator[dict[str, np.ndarray]]:
        """The columns of each step that has become whole since the last call."""
        with self._path.open("rb") as file:
            (names,) = csv.reader([file.readline().decode()])
            file.seek(self._offset or file.tell())
            while (lines := [file.readline() for _ in range(self._size)])[-1].endswith(b"\n"):
                self._offset = file.tell()
                yield dict(zip(names, np.loadtxt(lines, delimiter=",", ndmin=2).T, strict=True))


class Mirror:
    """Each point of the grid is a group of runs: one for its aggregate, and one for each seed."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._stored = folder, identity.read(folder)
        first, self._points = self._stored["first_seed"], points(self._stored["grid"])
        self._seeds = range(first, first + self._stored["seeds"])
        size = len(self._seeds) * len(self._points)
        self._tails = {table: Tail(folder / f"{table}.csv", size) for table in _PREFIXES}
        apart = size <= _MOST_RUNS and not in_sweep()
        seeds = [None, *(self._seeds if apart else ())]
        self._wanted = [(point, seed) for point in range(len(self._points)) for seed in seeds]
        self._runs: dict[tuple[int, int | None], Any] = {}
        self._logged: dict[Any, int] = {}  # The last step that wandb has, by run and table.

    def catch_up(self, patience: float) -> None:
        for key in self._wanted[len(self._runs) :]:
            self._runs[key] = run = self._open(*key, patience)
            for table in _PREFIXES:
                self._logged[key, table] = run.summary.get(f"logged/{table}", 0)
        for table, tail in self._tails.items():
            for columns in tail.new_steps():
                step = int(columns["step"][0])
                for key, run in self._runs.items():
                    if step > self._logged[key, table]:
                        values = self._values(table, columns, *key)
                        run.log({"step": step, f"logged/{table}": step} | values)

    def finish(self) -> None:
        summary = Result.read(self._folder)
        assert summary
        finals = np.array(list(summary.final_returns.values()), float)
        for (point, seed), run in self._runs.items():
            if seed is None and summary.status in ("finished", "failed"):
                its = finals.reshape(len(self._points), -1)[point]
                run.summary["objective"] = its.mean() if its.size else np.nan
                run.summary["steps_per_second"] = summary.steps_per_second
            if summary.status == "interrupted" and in_sweep():
                run.mark_preempting()
            run.finish(exit_code=int(summary.status != "finished"))

    def _open(self, point: int, seed: int | None, patience: float) -> Any:
        import wandb

        stored, home = self._stored, self._folder / "wandb"
        if not (home / "id").exists():
            files.replace(home / "id", secrets.token_hex(4).encode())
        token = (home / "id").read_text()
        run_id = f"{token}-{point}-{'all' if seed is None else seed}"
        label = f"{stored['name'] or stored['algo']} {spelled(self._points[point])}".strip()
        config = {name: stored[name] for name in ABOUT if name != "grid"} | self._points[point]
        digest = identity.method_digest(stored | self._points[point])
        offline = os.environ["WANDB_MODE"] == "offline"
        # An offline run cannot go on, so it is written anew, whole.
        for earlier in home.glob(f"offline-run-*-{run_id}") if offline else ():
            shutil.rmtree(earlier)
        own: Any = {"id": run_id, "resume": None if offline else "allow"}
        run = wandb.init(
            dir=self._folder,
            name=label if seed is None else f"{label} seed {seed}",
            group=f"{label} on {stored['env']}"[:110] + f" {digest}",
            job_type="aggregate" if seed is None else "seed",
            config=config | ({} if seed is None else {"seed": seed}),
            reinit="create_new",
            settings=wandb.Settings(
                init_timeout=patience,
                silent=True,
                console="off",
                disable_code=True,
                disable_git=True,
                x_disable_meta=True,
                x_disable_stats=True,
                x_save_requirements=False,
            ),
            **({} if in_sweep() else own),
        )
        run.define_metric("*", step_metric="step")
        run.define_metric("logged/*", hidden=True)
        if seed is None and not offline:
            print(f"wandb: {run.url}", file=sys.stderr)
        return run

    def _values(
        self, table: str, columns: dict[str, np.ndarray], point: int, seed: int | None
    ) -> dict[str, float]:
        names = columns.keys() - {"seed", "step", *self._points[point]}
        its = {name: columns[name].reshape(len(self._points), -1)[point] for name in names}
        if seed is not None:
            return {f"{_PREFIXES[table]}/{k}": x[self._seeds.index(seed)] for k, x in its.items()}
        values = {f"mean/{name}": x.mean() for name, x in its.items()}
        if table == "eval":
            returns = its["return"]
            values |= {f"seeds/{seed}": x for seed, x in zip(self._seeds, returns, strict=True)}
            values["aggregate/iqm"] = float(iqm(returns))
            if len(returns) > 1:
                values["aggregate/low"], values["aggregate/high"] = mean_interval(returns)
        return values


def follow(folder: Path) -> None:
    ended = threading.Event()

    def wait_for_the_end() -> None:
        os.read(sys.stdin.fileno(), 1)
        ended.set()
        signal.alarm(max(SECONDS_TO_FINISH.values()))  # A killed run cannot end this process.

    threading.Thread(target=wait_for_the_end, daemon=True).start()
    mirror, patience = Mirror(folder), _FIRST_PATIENCE
    while True:
        last = ended.is_set()
        try:
            mirror.catch_up(patience)
        except Exception as error:
            if patience == _FIRST_PATIENCE:
                print(
                    f"Cannot log to wandb: {str(error).strip().splitlines()[0]}\n"
                    "Training is not affected. The same command later sends what wandb lacks.",
                    file=sys.stderr,
                )
            if ended.wait(patience := min(2 * patience, _MOST_PATIENCE)):
                return
            continue
        if last:
            return mirror.finish()
        ended.wait(_SECONDS_BETWEEN_READS)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # The run saves first, and then ends this.
    (home := Path(sys.argv[1], "wandb")).mkdir(exist_ok=True)
    with (home / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # A killed run's mirror may still be finishing.
        follow(home.parent)
