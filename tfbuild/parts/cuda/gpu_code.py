"""Whether a CUDA variant's wheel has GPU code of its own. One that only calls CUDA needs none."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from tfbuild.errors import abbreviate
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.util.trees import walk
from tfbuild.wheels import fatbin
from tfbuild.wheels.bundle import Bundler
from tfbuild.wheels.findings import Finding, error, warning

_NOT_FOR_THE_WHEEL = re.compile(
    r"(^|/)(tests?|examples?|samples?|bench\w*|docs?|cmake|third.?party|extern\w*|vendor\w*)/"
)


def declared_architectures(space: Workspace, bundler: Bundler, tree: Path) -> tuple[str, ...]:
    """Those of `cuda-arch`. The default ones hold only for a wheel that has any GPU code."""
    wanted = space.toolchain.gpu_architectures
    if not wanted or space.target.settings.cuda_arch:
        return wanted
    own = (edit for edit in bundler.edits if edit.member not in bundler.bundled)
    return wanted if any(fatbin.architectures(tree / edit.member, edit.elf) for edit in own) else ()


def check_compiled(
    space: Workspace, bundler: Bundler, tree: Path, declared: tuple[str, ...]
) -> Iterator[Finding]:
    """Many builds leave out their kernels in silence when they see no GPU."""
    if declared or not space.toolchain.gpu_architectures:
        return
    if any(fatbin.architectures(each.file, each.elf) for each in bundler.bundled.values()):
        return
    # Those that it ships are compiled at run time.
    shipped = set(map(posixpath.basename, walk(tree)))
    sources = (name for name in space.context.source.files if name.endswith(".cu"))
    if left_out := sorted(name for name in sources if posixpath.basename(name) not in shipped):
        report = warning if all(map(_NOT_FOR_THE_WHEEL.search, left_out)) else error
        yield report(
            "gpu-architectures",
            f"the wheel holds no GPU code, though the project has {abbreviate(left_out)}",
            "if its build looks for a GPU, have it look for CUDA_HOME or FORCE_CUDA instead",
        )
