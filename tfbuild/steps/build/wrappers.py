"""The Python file that goes with a compiled module, such as SWIG's demo.py for _demo."""

import os
import posixpath
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from tfbuild.errors import abbreviate
from tfbuild.steps.build.lost_modules import CHECK, WAIVE
from tfbuild.util.text import MAX_TEXT_BYTES, read_start
from tfbuild.util.trees import walk
from tfbuild.wheels import layout
from tfbuild.wheels.findings import Finding, error
from tfbuild.wheels.wheel import Wheel


def check_wrappers(wheel: Wheel, built_in: Path) -> Iterator[Finding]:
    """`built_in` is the source as the build left it, as a wrapper may be made too late to ship."""
    shipped = {posixpath.basename(name) for name in wheel.members}
    packages = {posixpath.basename(posixpath.dirname(name)) for name in wheel.members}
    names = (
        module.rpartition(".")[2] for module in wheel.modules if not layout.is_for_tests(module)
    )
    stems = {name[1:] for name in names if name.startswith("_")} - packages
    wanted = {f"{stem}.py" for stem in stems} - shipped
    if wanted and (lost := sorted(set(_wrappers_in(built_in, wanted)))):
        yield error(
            CHECK,
            f"the wheel lacks {abbreviate(lost)}, which wraps its compiled module",
            "add it to py-modules or its package; if SWIG writes it, run SWIG in `before-build`; "
            + WAIVE,
        )


def _wrappers_in(folder: Path, files: Collection[str]) -> Iterator[str]:
    with suppress(OSError):  # the build may have left anything
        for name in walk(folder, lambda name: name == ".git" or layout.is_for_tests(name)):
            path = folder / name
            if path.name in files and not path.is_symlink() and os.path.isfile(path):
                imports = rf"(?m)^\s*(import|from)\b.*\b_{re.escape(path.stem)}\b".encode()
                if re.search(imports, read_start(path, MAX_TEXT_BYTES)):
                    yield name
