"""Writes files so that a reader, or a killed run, never leaves or sees half of one."""

import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

DRAFT = ".tmp"


def replace(path: Path, content: bytes | memoryview) -> None:
    draft = path.with_name(path.name + DRAFT)
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def replace_json(path: Path, content: Any) -> None:
    replace(path, json.dumps(content, indent=2).encode())


def replace_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **arrays)
    replace(path, content.getbuffer())
