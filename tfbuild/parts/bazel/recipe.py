"""The recipe for the programs of a `tool` setting that has Bazel."""

from pathlib import Path

from tfbuild.toolchain.recipe_steps import write


def wrap(folder: Path, wrapper: str) -> None:
    """conda's own wrapper writes to its read-only prefix, and splits arguments at spaces."""
    if (folder / "bin/bazel").exists() and not (folder / "bin/bazel-real").exists():
        (folder / "bin/bazel").rename(folder / "bin/bazel-real")
    write(folder / "bin/bazel", wrapper, 0o755)
    if not (folder / "bin/bazelisk").exists():
        (folder / "bin/bazelisk").symlink_to("bazel")
