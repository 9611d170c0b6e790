"""Debug symbols beside the stripped wheels, in the layout in which gdb finds them by build id."""

from collections.abc import Iterator
from pathlib import Path

from tfbuild.errors import abbreviate
from tfbuild.settings.model import Settings
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain import paths
from tfbuild.wheels.bundle import Bundler, Edit
from tfbuild.wheels.findings import Finding, warning

SAVED = "/run/symbols"
_NOTE_HEADER = 16  # bytes
_HINT = "turn off the build's own stripping, or its -g0"


def check_symbols(settings: Settings, bundler: Bundler, tree: Path) -> Iterator[Finding]:
    """Bundled libraries have what their makers left."""
    own = [edit for edit in bundler.edits if edit.member not in bundler.bundled]
    if settings.debug_symbols:
        lacking = [edit.member for edit in own if not _file_name(edit, tree)]
    else:
        stripped = [edit.member for edit in own if ".symtab" not in edit.elf.sections]
        lacking = [] if settings.strip else stripped
    if lacking:
        message = f"the build stripped {abbreviate(lacking)}, or did not compile that with symbols"
        yield warning("symbols", message, _HINT)


def saving_commands(space: Workspace, edit: Edit, tree: Path, file: str) -> Iterator[list[str]]:
    """They run before the member, which the root has at `file`, is stripped."""
    if space.target.settings.debug_symbols and (name := _file_name(edit, tree)):
        (space.writable(SAVED) / name).parent.mkdir(parents=True, exist_ok=True)
        options = ("--only-keep-debug", "--compress-debug-sections")
        yield [f"{paths.DEVTOOLSET}/bin/objcopy", *options, file, f"{SAVED}/{name}"]


def _file_name(edit: Edit, tree: Path) -> str:
    """Empty for a member without debug information or a build id."""
    offset, size = edit.elf.sections.get(".note.gnu.build-id", (0, 0))
    if ".debug_info" not in edit.elf.sections or not _NOTE_HEADER + 1 < size < 100:
        return ""
    with (tree / edit.member).open("rb") as file:
        file.seek(offset + _NOTE_HEADER)
        build_id = file.read(size - _NOTE_HEADER).hex()
    return f".build-id/{build_id[:2]}/{build_id[2:]}.debug"
