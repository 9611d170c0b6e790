"""What both a Python's layer and the environments on top of it need of its files."""

from pathlib import Path

from tfbuild.util import process

_RARELY_IMPORTED = r"/(tests?|idlelib|lib2to3|turtledemo|tkinter|pydoc_data)/"


def sysconfig_data(python: Path) -> Path:
    """The module that holds this Python's build variables."""
    return next(python.glob("lib/python3.*/_sysconfigdata_*_linux_*-linux-*.py"))


def compile_bytecode(python: Path, folder: Path, shown_as: str, invalidation: str) -> None:
    """Layers are read-only, so what is not compiled now is compiled at every import."""
    # The pattern must not match the host's part of the path.
    skipped = f"^.{{{len(str(folder))}}}.*{_RARELY_IMPORTED}"
    command: list[str | Path] = [python / "bin/python3", "-BS", "-m", "compileall", "-qq", "-j0"]
    command += [f"--invalidation-mode={invalidation}", "-s", folder, "-p", shown_as]
    command += ["-x", skipped, folder]
    # Packages ship templates and samples that do not compile; that is no fault.
    process.run(command, env={"PYTHONHASHSEED": "0", "PYTHONUTF8": "1"}, cwd=python)
