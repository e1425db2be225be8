"""Films a policy without a display."""

import ctypes
import importlib.util
import itertools
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from coco_jax.errors import RunError, UsageError, describe
from coco_jax.policies import play
from coco_jax.policies.stored import Policy

SUFFIXES = (".gif", ".mp4")
_FRAMES_PER_SECOND = 25


def film(policy: Policy, path: Path, most_steps: int, stride: int, **settings: Any) -> None:
    """Writes one episode as a GIF or an MP4. Call it before anything imports envpool."""
    if path.suffix == ".mp4" and not importlib.util.find_spec("imageio_ffmpeg"):
        raise UsageError("MP4 needs `pip install imageio-ffmpeg`. A .gif needs nothing more.")
    os.environ.setdefault("MUJOCO_GL", "egl")
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    if ":" not in settings.get("env", policy.config.env_name):
        _show_mujoco_envpools_egl()
    frames = play.pictures(policy, most_steps, stride, **settings)
    try:
        first = next(frames)
    except RuntimeError as error:
        raise RunError(
            f"Cannot draw the task: {describe(error)}\nMuJoCo needs an EGL driver: NVIDIA's, or "
            "Mesa's from `apt-get install libegl1 libegl-mesa0 libgl1-mesa-dri`."
        ) from error
    if np.ndim(first) != 3:
        raise UsageError('The task gives no picture for render_mode="rgb_array".')
    (_write_gif if path.suffix == ".gif" else _write_mp4)(path, first, frames)


def _write_gif(path: Path, first: np.ndarray, rest: Iterator[np.ndarray]) -> None:
    from PIL import Image

    images = map(Image.fromarray, itertools.chain([first], rest))
    duration = 1000 // _FRAMES_PER_SECOND
    next(images).save(path, save_all=True, append_images=images, duration=duration, loop=0)


def _write_mp4(path: Path, first: np.ndarray, rest: Iterator[np.ndarray]) -> None:
    import imageio_ffmpeg

    size = first.shape[1::-1]
    writer = imageio_ffmpeg.write_frames(
        path.absolute(), size, fps=_FRAMES_PER_SECOND, macro_block_size=2
    )
    writer.send(None)
    for frame in itertools.chain([first], rest):
        writer.send(np.ascontiguousarray(frame))
    writer.close()


def _show_mujoco_envpools_egl() -> None:
    """Loads the EGL library in envpool's wheel under its usual name.

    The wheel renames it. MuJoCo looks for it by name, and ends the process if it is not loaded.
    """
    envpool: Any = importlib.util.find_spec("envpool")
    libraries = Path(envpool.origin).parents[1] / "envpool.libs"
    for egl in libraries.glob("libEGL-*"):
        for dependency in libraries.glob("libGLdispatch-*"):
            ctypes.CDLL(str(dependency))
        with tempfile.TemporaryDirectory() as folder:
            (alias := Path(folder, "libEGL.so.1")).symlink_to(egl)
            ctypes.CDLL(str(alias))
