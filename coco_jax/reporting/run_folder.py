"""The run folder: plain files, written as the run goes."""

import csv
import hashlib
import io
import itertools
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from coco_jax import parts
from coco_jax.config import Config
from coco_jax.errors import UsageError
from coco_jax.reporting import curves, exploration, provenance
from coco_jax.reporting.result import Result

FORMAT_VERSION = 1

_COLUMNS = {
    "eval": ["seed", "step", "return", "return_std", "length"],
    "episodes": ["seed", "step", "return", "length"],
    "metrics": ["seed", "step"],
    "timing": ["step", "seconds"],
}


class RunFolder:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._opaque: list[Any] = []  # Python objects, which the folder can only name.
        self._settings = json.loads(json.dumps(vars(config), default=self._written))
        self.path = Path(config.out).expanduser() if config.out else self._default_path()

    def finished_result(self) -> Result | None:
        """The result of this run, if it is here. Refuses a folder that holds anything else."""
        if not self.path.exists() or (self.path.is_dir() and not any(self.path.iterdir())):
            return None
        remedy = "Pass another --out, or remove it."
        try:
            stored = self._read_json("config.json")
            stored["format_version"]
        except (OSError, ValueError, LookupError, TypeError):
            raise UsageError(f"{self.path} exists and is not a run folder. {remedy}") from None
        differences = [
            f"{name}={stored.get(name)}, not {value}"
            for name, value in self._identity().items()
            if stored.get(name) != value
        ]
        if differences:
            raise UsageError(f"{self.path} holds a run with {'; '.join(differences)}. {remedy}")
        summary = self._read_json("summary.json") if (self.path / "summary.json").exists() else {}
        if summary.get("status") != "finished":
            raise UsageError(f"{self.path} holds this run, unfinished. {remedy}")
        return Result.from_json(self.path, summary)

    def create(self, device: str, metric_names: list[str]) -> None:
        about = {
            "format_version": FORMAT_VERSION,
            "versions": provenance.versions(),
            "devices": [device],
            "git_commit": provenance.git_commit(),
        }
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with (self.path / "config.json").open("x", encoding="utf-8") as file:
                json.dump(self._settings | about, file, indent=2)
        except OSError as error:
            message = f"Cannot write to {self.path}: {error.strerror}. Pass another --out."
            raise UsageError(message) from error
        for table, columns in _COLUMNS.items():
            self.append(table, [columns + metric_names * (table == "metrics")])

    def append(self, table: str, rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            with (self.path / f"{table}.csv").open("a", encoding="utf-8", newline="") as file:
                csv.writer(file, lineterminator="\n").writerows(rows)

    def write_summary(self, result: Result) -> None:
        self._replace("summary.json", json.dumps(result.to_json(), indent=2).encode())

    def keep_view(self, step: int, view: dict[str, Any]) -> None:
        """Stores what a novelty round saw, as `exploration/<step>.npz`."""
        (self.path / "exploration").mkdir(exist_ok=True)
        content = io.BytesIO()
        np.savez(content, seed=self._config.seed_numbers, **view)
        self._replace(f"exploration/{step}.npz", content.getvalue())

    def plot(self, last: bool) -> None:
        """Draws the curves so far and, the `last` time, the picture of exploration."""
        config, title = self._config, f"{self._config.algo} on {self._config.env_name}"
        _, *lines = (self.path / "eval.csv").read_text(encoding="utf-8").splitlines()
        if lines:
            rows = np.loadtxt(lines, delimiter=",", usecols=(1, 2)).reshape(-1, config.seeds, 2)
            self._replace("curves.png", curves.draw(title, rows[:, 0, 0], rows[:, :, 1]))
        if last and (views := exploration.load(self.path)):
            self._replace("exploration.png", exploration.draw(title, views))

    def _written(self, value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        self._opaque.append(value)
        return parts.name_of(value)

    def _identity(self) -> dict[str, Any]:
        """The settings that make one run differ from another."""
        return {name: value for name, value in self._settings.items() if name != "out"}

    def _default_path(self) -> Path:
        """A folder that no run with other settings, or other code of the user's, would choose."""
        config = self._config
        digest = hashlib.sha256(json.dumps(self._identity(), sort_keys=True).encode())
        for part in (config.env, config.novelty, *config.weighting):
            digest.update(parts.source(part) if isinstance(part, str) else b"")
        name = re.sub(r"[^\w.-]+", "_", f"{config.algo}-{config.env_name}-{digest.hexdigest()[:8]}")
        if not self._opaque:
            return Path("runs", name)
        numbered = (Path("runs", f"{name}-{number}") for number in itertools.count(1))
        return next(path for path in numbered if not path.exists())

    def _read_json(self, name: str) -> Any:
        return json.loads((self.path / name).read_bytes())

    def _replace(self, name: str, content: bytes) -> None:
        """Writes a file so that a reader never sees half of it."""
        draft = self.path / f"{name}.tmp"
        draft.write_bytes(content)
        draft.replace(self.path / name)
