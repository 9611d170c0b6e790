"""The tape, and every gradient against finite differences in float64."""

import numpy as np
import pytest
import tfkernels

import reference
from reference import random

CASES = {
    "matmul": (lambda ops, a, b: ops.matmul(a, b), [(3, 5), (5, 9)]),
    "add": (lambda ops, a, b: ops.add(a, b), [(3, 9), (3, 9)]),
    "add a row": (lambda ops, a, b, c: ops.add(c, ops.add(a, b)), [(3, 9), (9,), (1, 9)]),
    "relu": (lambda ops, x: ops.relu(x), [(3, 9)]),
    "softmax": (lambda ops, x: ops.softmax(x), [(3, 9)]),
    "layer_norm": (lambda ops, x, g, b: ops.layer_norm(x, g, b), [(3, 9), (9,), (9,)]),
    "layer_norm, beta alone": (lambda ops, x, b: ops.layer_norm(x, beta=b), [(3, 9), (9,)]),
    "sum the first axis": (lambda ops, x: ops.reduce_sum(x, 0), [(2, 3, 9)]),
    "sum the middle axis": (lambda ops, x: ops.reduce_sum(x, 1), [(3, 2, 9)]),
    "sum the last axis": (lambda ops, x: ops.reduce_sum(x, -1), [(3, 9, 2)]),
    "used twice": (lambda ops, x: ops.add(x, ops.relu(ops.add(x, x))), [(3, 9)]),
}


def differences(function, arrays, which, step=1e-6):
    arrays = [each.astype(np.float64) for each in arrays]
    slopes = np.zeros_like(arrays[which])
    for index in np.ndindex(slopes.shape):
        for sign in (1, -1):
            arrays[which][index] += sign * step
            slopes[index] += sign * function(*arrays) / (2 * step)
            arrays[which][index] -= sign * step
    return slopes


@pytest.mark.parametrize("case", CASES)
def test_gradients_match_finite_differences(put, case):
    function, shapes = CASES[case]
    arrays = [random(*shape) * (number + 1) for number, shape in enumerate(shapes)]

    def loss(ops, place, *operands):
        # Weights on both sides give every element of the result its own gradient.
        weighted = ops.matmul(
            place(random(1, 3)), ops.matmul(function(ops, *operands), place(random(9, 1)))
        )
        return ops.reduce_sum(weighted)

    sources = list(map(put, arrays))
    with tfkernels.GradientTape() as tape:
        tape.watch(sources)
        target = loss(tfkernels, put, *sources)
    for which, gradient in enumerate(tape.gradient(target, sources)):
        expected = differences(
            lambda *operands: loss(reference, np.asarray, *operands), arrays, which
        )
        assert gradient.shape == expected.shape
        np.testing.assert_allclose(gradient, expected, rtol=1e-4, atol=2e-5)


def test_a_source_that_the_target_does_not_depend_on_gets_none():
    x, unused, unwatched = random(3), random(3), random(3)
    with tfkernels.GradientTape() as tape:
        tape.watch(x, unused)
        tfkernels.relu(unused)
        target = tfkernels.add(x, unwatched)
    gradient, *others = tape.gradient(target, [x, unused, unwatched])
    assert gradient.tolist() == [1, 1, 1] and others == [None, None]
    assert tape.gradient(tfkernels.relu(x), x) is None


def test_a_later_change_to_an_array_does_not_reach_the_tape():
    x = np.float32([-1, 1])
    with tfkernels.GradientTape() as tape:
        tape.watch(x)
        target = tfkernels.relu(tfkernels.to_device(tfkernels.relu(x), "CPU"))
    x *= -1
    assert tape.gradient(target, x).tolist() == [0, 1]
