"""The step that runs before-all.

Its output has the launcher's `trace`, and in `prefix` what the hook installed. If the hook has the
whole project, the output has `source`, `usr`, `opt` and `tmp` in place of `prefix`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfbuild.errors import Error
from tfbuild.steps.context import StepContext
from tfbuild.steps.extension import step_extensions
from tfbuild.steps.workspace import compilers, system_folders
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain import paths
from tfbuild.util import events
from tfbuild.util.trees import make_plain


def run_before_all(context: StepContext) -> None:
    with events.activity(context.subject, "before-all"), before_all_space(context) as space:
        space.hook("before-all", space.target.settings.before_all)
        context.result.downloads = sorted(space.fetched())
        _keep(space, context.output)


@contextmanager
def before_all_space(context: StepContext) -> Iterator[Workspace]:
    """A workspace that is ready for the hook."""
    target = context.action.target
    with context.services.cache.scratch() as folder:
        space = Workspace(context, context.toolchain.before_all_root, folder)
        space.add_project()
        space.add_downloads(target.settings.download)
        space.make_venv(context.toolchain.native_python.path, for_hooks=True)
        if context.action.pins:
            space.add_requirements()
        compilers.configure(space)
        for extension in step_extensions():
            extension.configure(space)
        if target.shares_before_all:
            system_folders.open_for_writing(space)
        else:
            space.writable(paths.PREFIX)
        with space.kept_on_failure():
            yield space


def _keep(space: Workspace, folder: Path) -> None:
    (folder / "trace").write_text("\n".join(sorted(compilers.trace(space))), "utf-8")
    if space.target.shares_before_all:
        space.source.rename(folder / "source")
        system_folders.keep(space, folder)
    else:
        space.writable(paths.PREFIX).rename(folder / "prefix")
    try:
        make_plain(folder)
    except (OSError, RecursionError) as error:
        raise Error(f"cannot keep what before-all left: {error}", "have it clean up") from None
