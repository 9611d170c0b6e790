"""The operations, each with its gradient. Arrays give an array; any Tensor gives a Tensor."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import TypeVar, cast

from tfkernels import _core
from tfkernels._tape import Backward, record
from tfkernels._tensor import Tensor, Value, handles

V = TypeVar("V", bound=Value)


def _apply(
    op: str, operands: Sequence[V], forward: Callable[..., _core.Tensor], backward: Backward
) -> V:
    given = handles(op, *operands)
    handle = forward(*given)
    result = Tensor(handle) if any(isinstance(each, Tensor) for each in operands) else handle.view()
    record(result, operands, given, backward)
    return cast(V, result)


def to_device(x: Value, device: str) -> Tensor:
    """A copy on a device such as "CPU", "GPU" or "/device:GPU:1"."""
    given = handles("to_device", x)
    result = Tensor(_core.copy(given[0], device))
    record(result, [x], given, lambda dy, x: [_core.copy(dy, x.device())])
    return result


def matmul(a: V, b: V) -> V:
    """(m, k) times (k, n)."""
    return _apply(
        "matmul",
        [a, b],
        lambda a, b: _core.matmul(a, b, False, False),
        lambda dy, a, b: [_core.matmul(dy, b, False, True), _core.matmul(a, dy, True, False)],
    )


def add(a: V, b: V) -> V:
    """Equal shapes, or a row that is added to each row of the other side."""
    return _apply(
        "add", [a, b], _core.add, lambda dy, *sides: [_core.add_grad(each, dy) for each in sides]
    )


def relu(x: V) -> V:
    return _apply("relu", [x], _core.relu, lambda dy, x: [_core.relu_grad(x, dy)])


def softmax(x: V) -> V:
    """Over the last axis."""
    return _apply(
        "softmax", [x], _core.softmax, lambda dy, x: [_core.softmax_grad(_core.softmax(x), dy)]
    )


def layer_norm(x: V, gamma: V | None = None, beta: V | None = None, epsilon: float = 1e-5) -> V:
    """(x - mean) / sqrt(variance + epsilon) * gamma + beta, over the last axis."""

    def forward(x: _core.Tensor, *rows: _core.Tensor) -> _core.Tensor:
        return _core.layer_norm(
            x, None if gamma is None else rows[0], None if beta is None else rows[-1], epsilon
        )

    def backward(dy: _core.Tensor, x: _core.Tensor, *rows: _core.Tensor) -> list[_core.Tensor]:
        dx, dgamma = _core.layer_norm_grad(x, None if gamma is None else rows[0], dy, epsilon)
        for_beta = [] if beta is None else [_core.add_grad(rows[-1], dy)]
        return [dx, *([] if gamma is None else [dgamma]), *for_beta]

    return _apply(
        "layer_norm", [x, *(row for row in (gamma, beta) if row is not None)], forward, backward
    )


def reduce_sum(x: V, axis: int | None = None) -> V:
    """Over one axis, or over everything."""
    axis = None if axis is None else operator.index(axis)
    return _apply(
        "reduce_sum",
        [x],
        lambda x: _core.reduce_sum(x, axis),
        lambda dy, x: [_core.reduce_sum_grad(x, dy, axis)],
    )
