"""Finding what failed to compile in a build that went on."""

import posixpath
import re
from collections.abc import Iterator, Set
from pathlib import Path

from tfbuild.errors import abbreviate
from tfbuild.steps.workspace import causes, excerpt
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.util.redaction import redact
from tfbuild.util.text import MAX_TEXT_BYTES, read_start
from tfbuild.wheels.findings import Finding, error, warning

_COMPILER_ERROR = re.compile(r"([^\s:]+):\d+:(?:\d+:)? (?:fatal )?error: ")
_LINKER_ERROR = re.compile(r"cannot find -l|undefined reference to ")
_FAILED_OPTIONAL = re.compile(r"optional \w+ extension ([\w.]+) failed")  # of setuptools' plugins
_MODULE_DEFINITION = re.compile(r"(?:\bPyInit_|\b(?:PYBIND11|NB|BOOST_PYTHON)_MODULE\(\s*)(\w+)")
_LOST_MODULE_HINT = (
    'mend what the log shows; if Linux is to do without that module, set waive = "missing-module"'
)


def compile_failures(space: Workspace, modules: Set[str]) -> Iterator[Finding]:
    """What failed to compile in a build that went on, and made only these modules."""
    lines = excerpt.read_lines(space.log, space.context.log_start)
    files = {line: _project_file(line, space) for line in lines if "error: " in line}
    errors = [line for line, file in files.items() if file]
    recorded = space.read("failed-extensions").split()
    failed = {
        *recorded,
        *(name for line in lines for name in _FAILED_OPTIONAL.findall(line)),
    } - modules
    if not recorded:
        defined = {name for file in set(files.values()) if file for name in _modules_in(file)}
        failed |= defined - {name.rpartition(".")[2] for name in modules}
    if failed:
        errors += filter(_LINKER_ERROR.search, lines)
        report = error
        message = f"the wheel lacks {abbreviate(sorted(failed))}, which did not compile"
    elif errors and not recorded:
        report = warning
        message = "the build went on after a file did not compile"
    else:
        return
    if errors:
        message += f": {errors[0].strip()}"
    hint = causes.cause(errors[:1], in_tests=False) or (_LOST_MODULE_HINT if failed else "")
    yield report("missing-module", redact(message), hint)


def _modules_in(file: Path) -> list[str]:
    """The extension modules that a source file defines."""
    text = read_start(file, MAX_TEXT_BYTES) if file.is_file() and not file.is_symlink() else b""
    return _MODULE_DEFINITION.findall(text.decode(errors="replace"))


def _project_file(line: str, space: Workspace) -> Path | None:
    """The file with the error. Configure checks fail all the time, but in files of their own."""
    found = _COMPILER_ERROR.match(line)
    if not found:
        return None
    source = space.context.source
    path = posixpath.join(space.places["package"], found[1])
    name = source.subfolder + posixpath.relpath(path, space.places["project"])
    # A build folder's place is unknown, but it is most often inside the project.
    from_build_folder = source.subfolder + re.sub(r"^(\.\./)+", "", found[1])
    names = (posixpath.normpath(name), from_build_folder)
    return next((source.top / name for name in names if name in source.files), None)
