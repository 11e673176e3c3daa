"""Nested Python data with arrays in it, as a safetensors file. Reading one runs no code.

The structure is JSON, in which every object is `{kind: content}`. Arrays of one type share a flat tensor,
since a file with thousands of small ones is slow; a large array has its own, less its trailing zeros.
A checksum of them all is a tensor too, so that it stays when a program loads the file and saves it again.
"""

import json
import zlib
from collections import defaultdict
from dataclasses import fields
from math import prod
from typing import Any

import numpy as np
import safetensors.numpy

from upslope.core.lesson import Array, Lesson, Segment, Snapshot

CLASSES = {cls.__name__: cls for cls in (Lesson, Snapshot)}
CONTAINERS = {cls.__name__: cls for cls in (tuple, set, frozenset)}
SCALARS = {int, float, bool, str, type(None)}
LARGE = 1 << 16
CHECKSUM = "crc32"


def dumps(value: Any) -> bytes:
    return safetensors.numpy.save(tensors(value))


def loads(data: bytes) -> Any:
    return rebuild(safetensors.numpy.load(data))


def tensors(value: Any) -> dict[str, Array]:
    """Raises TypeError for anything that is not plain data."""
    writer = _Writer()
    structure = json.dumps(writer.encode(value), separators=(",", ":"))
    pooled = {
        name: np.concat(arrays) if len(arrays) > 1 else arrays[0] for name, arrays in writer.pools.items()
    }
    pooled["structure"] = np.frombuffer(structure.encode(), np.uint8)
    return pooled | {CHECKSUM: np.array([_checksum(pooled)], np.uint32)}


def _checksum(tensors: dict[str, Array]) -> int:
    total = 0
    for name in sorted(tensors.keys() - {CHECKSUM}):
        total = zlib.crc32(tensors[name].data, zlib.crc32(f"{name} {tensors[name].dtype}".encode(), total))
    return total


def rebuild(tensors: dict[str, Array]) -> Any:
    """Raises ValueError if they have changed. The files of Upslope 0.1.0 have no checksum to tell by."""
    if CHECKSUM in tensors and tensors[CHECKSUM].tolist() != [_checksum(tensors)]:
        raise ValueError("its contents do not match its checksum")

    def decode(node: dict[str, Any]) -> Any:
        [(kind, content)] = node.items()
        match kind:
            case "array" | "scalar":
                pool, start, length, shape = content
                array = np.zeros(prod(shape), tensors[pool].dtype)
                array[:length] = tensors[pool][start : start + length]
                return array.reshape(shape) if kind == "array" else array[0]
            case "dict":
                return dict(content)
            case "bytes":
                return bytes.fromhex(content)
            case "Segment":
                return Segment(*content)
        return CLASSES[kind](**dict(content)) if kind in CLASSES else CONTAINERS[kind](content)

    return json.loads(tensors["structure"].tobytes(), object_hook=decode)


class _Writer:
    def __init__(self) -> None:
        self.pools: defaultdict[str, list[Array]] = defaultdict(list)
        self.filled: defaultdict[str, int] = defaultdict(int)

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if kind in SCALARS:
            return value
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
            return {"array" if isinstance(value, np.ndarray) else "scalar": self._pool(np.asarray(value))}
        if kind in (Segment, *CONTAINERS.values()):
            return {kind.__name__: [self.encode(item) for item in value]}
        if kind is list:
            return [self.encode(item) for item in value]
        if kind is dict:
            return {"dict": [[self.encode(key), self.encode(item)] for key, item in value.items()]}
        if kind is bytes:
            return {"bytes": value.hex()}
        if kind in CLASSES.values():
            saved = (field.name for field in fields(value) if field.metadata.get("saved", True))
            return {kind.__name__: [[name, self.encode(getattr(value, name))] for name in saved]}
        raise TypeError(
            f"{kind.__name__} is not a number, text or an array, or a list, tuple, set or dict of those"
        )

    def _pool(self, array: Array) -> list[Any]:
        flat, pool = array.ravel().astype(array.dtype.name, copy=False), array.dtype.name
        if flat.size > LARGE:
            flat, pool = _without_trailing_zeros(flat), f"large-{len(self.pools)}"
        start = self.filled[pool]
        self.pools[pool].append(flat)
        self.filled[pool] += flat.size
        return [pool, start, flat.size, array.shape]


def _without_trailing_zeros(flat: Array) -> Array:
    end = flat.size
    while end > LARGE and not flat[end - LARGE : end].view(np.uint8).any():
        end -= LARGE
    return flat[:end]
