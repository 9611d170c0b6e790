"""Values that a step's Bazel and the generated bazelrc share."""

from collections.abc import Iterator

from tfbuild.platforms import Python

Options = Iterator[tuple[str, str]]  # each a flag and its value


def hermetic_python_version(python: Python) -> str:
    """As the rules of TensorFlow and JAX spell it."""
    return python.version + ("-ft" if python.free_threaded else "")
