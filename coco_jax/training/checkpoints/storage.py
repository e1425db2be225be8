"""Named arrays on disk: written atomically by orbax, and checked when they are read."""

import json
import logging
import shutil
import sys
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np

_INDEX = "_index"


class DamagedError(Exception):
    """What is on disk is not what was written."""


def save(path: Path, arrays: Mapping[str, Any], notes: Any = None) -> None:
    """Writes `arrays`, and `notes` as JSON."""
    arrays = {name: np.asarray(x, order="C") for name, x in arrays.items()}
    listing = {name: (x.shape, x.dtype.str, zlib.crc32(x)) for name, x in arrays.items()}
    index = json.dumps({"arrays": listing, "notes": notes}).encode()
    stored = {name: x for name, x in arrays.items() if x.size}  # orbax refuses empty arrays.
    stored[_INDEX] = np.frombuffer(index + zlib.crc32(index).to_bytes(4), np.uint8)
    try:
        with _orbax() as orbax:
            orbax.save(path.absolute(), stored)
    except Exception as error:
        for draft in path.parent.glob(f"{path.name}.*"):
            shutil.rmtree(draft, ignore_errors=True)
        cause = "No space left on device" if "No space left" in str(error) else str(error)
        raise OSError(None, cause.split(" [")[0], str(path)) from error


def load(path: Path) -> tuple[dict[str, np.ndarray], Any]:
    try:
        with _orbax() as orbax:
            stored = orbax.restore(path.absolute())
        index = stored[_INDEX].tobytes()
        _verify(index[:-4], int.from_bytes(index[-4:]))
        content, arrays = json.loads(index[:-4]), {}
        for name, (shape, dtype, checksum) in content["arrays"].items():
            arrays[name] = np.empty(shape, dtype) if 0 in shape else np.asarray(stored[name])
            _verify(arrays[name], checksum)
    except MemoryError:
        raise
    except Exception as error:
        raise DamagedError(f"{path} cannot be read ({type(error).__name__})") from error
    return arrays, content["notes"]


def hush_late_writes() -> None:
    """When a save fails, orbax leaves its other writes to complain, one by one, at any later time.

    This changes the whole process, so it is for commands alone.
    """

    def unless_late(problem: Any) -> None:
        if str(problem.exc_value) != "Event loop is closed":
            sys.__unraisablehook__(problem)

    sys.unraisablehook = unless_late
    logging.getLogger("asyncio").addFilter(lambda record: "orbax" not in record.getMessage())


def _verify(data: Any, checksum: int) -> None:
    if zlib.crc32(data) != checksum:
        raise DamagedError("wrong checksum")


@contextmanager
def _orbax() -> Iterator[Any]:
    """Not orbax's `v1`, which insists that all hosts save together, and to one place."""
    import orbax.checkpoint as orbax

    host = jax.process_index()
    alone = orbax.options.MultiprocessingOptions(primary_host=host, active_processes={host})
    # Floats barely shrink, and compressing them costs much time.
    handler = orbax.PyTreeCheckpointHandler(use_compression=False, multiprocessing_options=alone)
    logger = logging.getLogger("absl")
    level = logger.level
    logger.setLevel(logging.CRITICAL)  # Failures are raised, and reported once.
    try:
        with orbax.Checkpointer(handler, multiprocessing_options=alone) as checkpointer:
            yield checkpointer
    finally:
        logger.setLevel(level)
