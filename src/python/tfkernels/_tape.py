"""Recording operations, to differentiate them in reverse."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import NamedTuple, overload

import numpy as np

from tfkernels import _core
from tfkernels._tensor import Tensor, Value, handles

# From the result's gradient and the operands, the operands' gradients.
Backward = Callable[..., Sequence[_core.Tensor]]
_recording: ContextVar[tuple[GradientTape, ...]] = ContextVar("tapes", default=())


class _Step(NamedTuple):
    result: Value
    operands: Sequence[Value]
    saved: Sequence[_core.Tensor]
    backward: Backward


class GradientTape:
    """Records, within `with` and in that thread, what is computed from watched values."""

    def __init__(self) -> None:
        # By identity. Holding each value keeps its id from being reused.
        self._tracked: dict[int, Value] = {}
        self._steps: list[_Step] = []

    def __enter__(self) -> GradientTape:
        if self in _recording.get():
            raise RuntimeError("this tape is already recording")
        _recording.set((*_recording.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        _recording.set(tuple(tape for tape in _recording.get() if tape is not self))

    def watch(self, *values: Value | Sequence[Value]) -> None:
        for value in values:
            for each in value if isinstance(value, Sequence) else [value]:
                handles("watch", each)
                self._tracked[id(each)] = each

    @overload
    def gradient(self, target: Value, sources: Value) -> Value | None: ...
    @overload
    def gradient(self, target: Value, sources: Sequence[Value]) -> list[Value | None]: ...
    def gradient(
        self, target: Value, sources: Value | Sequence[Value]
    ) -> Value | list[Value | None] | None:
        """Of the sum of `target`; None for a source that it does not depend on."""
        if not isinstance(sources, Sequence):
            return self.gradient(target, [sources])[0]
        found = self._backpropagate(target)
        return [_like(each, found[id(each)]) if id(each) in found else None for each in sources]

    def _backpropagate(self, target: Value) -> dict[int, _core.Tensor]:
        (handle,) = handles("gradient", target)
        if id(target) not in self._tracked:
            return {}
        found = {
            id(target): _core.copy(_core.wrap(np.ones(handle.shape(), np.float32)), handle.device())
        }
        for step in reversed(self._steps):
            if id(step.result) in found:
                for operand, gradient in zip(
                    step.operands, step.backward(found[id(step.result)], *step.saved)
                ):
                    if id(operand) in self._tracked:
                        earlier = found.get(id(operand))
                        found[id(operand)] = _core.add(earlier, gradient) if earlier else gradient
        return found


def _like(source: Value, gradient: _core.Tensor) -> Value:
    return Tensor(gradient) if isinstance(source, Tensor) else gradient.view()


def record(
    result: Value, operands: Sequence[Value], given: Sequence[_core.Tensor], backward: Backward
) -> None:
    tapes = [
        tape for tape in _recording.get() if any(id(each) in tape._tracked for each in operands)
    ]
    if tapes:
        # An array may be changed in place before the gradient is asked for.
        saved = [
            handle if isinstance(operand, Tensor) else _core.copy(handle, "CPU")
            for operand, handle in zip(operands, given)
        ]
        for tape in tapes:
            tape._tracked[id(result)] = result
            tape._steps.append(_Step(result, operands, saved, backward))
