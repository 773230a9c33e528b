"""A safetensors file that is written a few prompts at a time and read a layer at a time.

The library writes only whole arrays, and the states of 100,000 prompts do not fit in memory.
"""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from safetensors import SafetensorError, safe_open

from midsight.core.files import replacing

Shapes = Mapping[str, tuple[tuple[int, ...], type]]
_CODES: dict[type, str] = {np.float32: "F32", np.int32: "I32"}


class Writer:
    """Each array is [prompts] or [layers, prompts, ...], and is filled in the prompts' order."""

    def __init__(self, file: BinaryIO, shapes: Shapes, metadata: Mapping[str, str]) -> None:
        self._file, self._shapes = file, shapes
        self._filled = dict.fromkeys(shapes, 0)
        self._starts: dict[str, int] = {}
        header: dict[str, object] = {"__metadata__": dict(metadata)}
        size = 0
        for name, (shape, kind) in shapes.items():
            self._starts[name], size = size, size + 4 * math.prod(shape)
            offsets = [self._starts[name], size]
            header[name] = {"dtype": _CODES[kind], "shape": shape, "data_offsets": offsets}
        text = json.dumps(header).encode()
        text += b" " * (-len(text) % 8)
        self._first = file.write(len(text).to_bytes(8, "little") + text)
        file.truncate(self._first + size)

    def add(self, name: str, rows: np.ndarray) -> None:
        """The next prompts of an array, as [prompts] or [prompts, layers, ...]."""
        shape, kind = self._shapes[name]
        _, prompts, *rest = shape if len(shape) > 1 else (1, *shape)
        for layer, part in enumerate(rows.swapaxes(0, 1) if len(shape) > 1 else [rows]):
            place = (layer * prompts + self._filled[name]) * math.prod(rest)
            self._file.seek(self._first + self._starts[name] + 4 * place)
            self._file.write(part.astype(np.dtype(kind).newbyteorder("<")).tobytes())
        self._filled[name] += len(rows)


@contextmanager
def writing(path: Path, shapes: Shapes, metadata: Mapping[str, str]) -> Iterator[Writer]:
    """The file takes the place of `path` only when the block ends without an error."""
    with replacing(path) as file:
        yield Writer(file.buffer, shapes, metadata)


def metadata_of(path: Path) -> dict[str, str]:
    """Empty for a file that is missing or damaged: both are made again from the store."""
    try:
        with safe_open(path, "np") as file:
            return dict(file.metadata() or {})
    except (FileNotFoundError, SafetensorError):
        return {}


def count_layers(path: Path, name: str) -> int:
    """0 for an array that the file lacks."""
    with safe_open(path, "np") as file:
        return int(file.get_slice(name).get_shape()[0]) if name in set(file.keys()) else 0


def read(path: Path, name: str, layer: int | None = None) -> np.ndarray:
    """An array, or one layer of it. The file is mapped only while this runs."""
    with safe_open(path, "np") as file:
        array: np.ndarray = file.get_tensor(name) if layer is None else file.get_slice(name)[layer]
    return array


def layers_of(path: Path, name: str, prompts: int | None = None) -> Iterator[np.ndarray]:
    """Each layer's [prompts, hidden] in turn, for all the prompts or the first ones."""
    for layer in range(count_layers(path, name)):
        yield read(path, name, layer)[:prompts]
