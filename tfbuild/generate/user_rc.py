"""The lines of `.tfbuildrc.user` that `tfbuild configure` keeps. The rest are left alone."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from tfbuild.files import write_atomically
from tfbuild.settings import bazelrc
from tfbuild.settings.config import USER_FILE
from tfbuild.util.text import read_text

_NOTE = "  # from `tfbuild configure`"


def write_user_rc(root: Path, answers: Mapping[str, Sequence[str]]) -> Path:
    """Replaces the lines of earlier answers, and returns the file's path."""
    path = root / USER_FILE
    answered = tuple(f"build --{name}=" for name in answers)
    lines = read_text(path).splitlines() if path.is_file() else []
    lines = [line for line in lines if not (line.endswith(_NOTE) and line.startswith(answered))]
    lines += [
        bazelrc.line("build", f"--{name}", ",".join(value)) + _NOTE
        for name, value in answers.items()
        if value
    ]
    write_atomically(path, "".join(line + "\n" for line in lines))
    return path
