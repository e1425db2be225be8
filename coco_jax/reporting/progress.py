"""Progress on stderr: a bar on a terminal, and occasional lines anywhere else."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from coco_jax.config import Config

_SECONDS_BETWEEN_LINES = 30


def say(message: str) -> None:
    """Prints a line, above the bar if there is one."""
    tqdm.write(message, file=sys.stderr)


def announce(config: Config, device: str, folder: Path) -> None:
    seeds = f"{config.seeds} seed{'s' * (config.seeds > 1)}"
    seeds += f" at each of {config.size // config.seeds} settings" * bool(config.grid)
    steps = f"{config.last_step:,} steps each"
    say(f"{config.algo} on {config.env_name}: {seeds}, {steps}, on the {device}")
    say(f"Writing to {folder}")


class Progress:
    def __init__(self, config: Config) -> None:
        self._seeds, self._total = config.size, config.last_step
        self._bar = tqdm(
            total=self._total,
            bar_format="{percentage:3.0f}%|{bar}| {desc}",
            disable=None,
            dynamic_ncols=True,
            miniters=0,
        )
        self._text = ""
        self._last_line = time.monotonic()

    def show(self, step: int, steps_per_second: float | None, returns: Sequence[float]) -> None:
        parts = [f"{step:,}/{self._total:,}"]
        if steps_per_second:
            left = tqdm.format_interval((self._total - step) * self._seeds / steps_per_second)
            parts += [f"{steps_per_second:,.0f} steps/s", f"{left} left"]
        if returns:
            spread = f" ({min(returns):.0f} to {max(returns):.0f})" * (len(returns) > 1)
            parts.append(f"return {sum(returns) / len(returns):.1f}{spread}")
        self._text = ", ".join(parts)
        if not self._bar.disable:
            self._bar.set_description_str(self._text, refresh=False)
            self._bar.update(step - self._bar.n)
        elif time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            say(self._text)
            self._last_line = time.monotonic()

    def close(self) -> None:
        if self._bar.disable and self._text:
            say(self._text)
        self._bar.close()
