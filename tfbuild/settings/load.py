"""All sources of settings, lowest precedence first."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tfbuild.settings.cibuildwheel import read_cibuildwheel
from tfbuild.settings.config import Config
from tfbuild.settings.rc import read_rc
from tfbuild.settings.readers import Flag, expect_table, read_flags, read_table, read_variables


def load_config(
    root: Path,
    pyproject: Mapping[str, Any],
    command: str,
    flags: Sequence[Flag],
    environ: Mapping[str, str],
) -> Config:
    tools = expect_table(pyproject.get("tool", {}), "pyproject.toml [tool]")
    table = read_table(tools.get("tfbuild", {}), "pyproject.toml [tool.tfbuild]")
    from_files, given = read_rc(root, command, flags)
    own = table + read_flags(from_files) + read_variables(environ) + read_flags(given)
    return read_cibuildwheel(root, own, environ) + own if own.resolve().cibuildwheel else own
