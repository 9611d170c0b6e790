"""Values on a device, and how NumPy arrays reach the kernels."""

from __future__ import annotations

from typing import Union

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tfkernels import _core

Array = NDArray[np.float32]


class Tensor:
    """A float32 value on one device. It never changes. Make one with `to_device`."""

    def __init__(self, handle: _core.Tensor) -> None:
        self._handle = handle

    @property
    def device(self) -> str:
        return self._handle.device()

    @property
    def shape(self) -> tuple[int, ...]:
        return self._handle.shape()

    def numpy(self) -> Array:
        return _core.copy(self._handle, "CPU").view()

    def __array__(
        self, dtype: DTypeLike | None = None, copy: bool | None = None
    ) -> NDArray[np.generic]:
        if copy is False:
            raise ValueError("a Tensor becomes an array only by copying")
        return np.asarray(self.numpy(), dtype)

    def __repr__(self) -> str:
        return f"Tensor(shape={self.shape}, device={self.device!r})"


Value = Union[Array, Tensor]


def handles(op: str, *values: Value) -> list[_core.Tensor]:
    """Arrays are on the CPU, and are copied only if they are not contiguous."""
    kinds = [_kind(value) for value in values]
    if any(kind != "float32" for kind in kinds):
        raise TypeError(f"{op}: expected float32 arrays, got {' and '.join(kinds)}")
    return [
        value._handle
        if isinstance(value, Tensor)
        else _core.wrap(np.require(value, np.float32, ["C", "A", "E"]))
        for value in values
    ]


def _kind(value: object) -> str:
    if isinstance(value, (np.ndarray, np.generic)):
        return value.dtype.name
    return "float32" if isinstance(value, Tensor) else type(value).__name__
