"""What before-all gets: some or all of the project's files, and requirements of its own."""

import glob
import posixpath
import re
from collections import deque
from dataclasses import replace

from tfbuild.backend import variables
from tfbuild.platforms import BEFORE_ALL_PYTHON
from tfbuild.project.needs import Needs
from tfbuild.project.snapshot import Snapshot
from tfbuild.resolve.requirements import Requirements
from tfbuild.settings.model import Settings
from tfbuild.toolchain import paths
from tfbuild.util.text import MAX_TEXT_BYTES, read_start

_SCRIPTS = (".sh", ".bash", ".py")


def own_requirements(requirements: Requirements) -> Requirements:
    """For before-all's own Python, on this machine."""
    target = requirements.target
    own = replace(
        target,
        python=BEFORE_ALL_PYTHON,
        platform=target.platform.for_python(requirements.resolver.machine.host),
        needs=Needs(build=target.needs.before_all),
    )
    return Requirements(requirements.resolver, requirements.project, own, None)


def named_files(settings: Settings, snapshot: Snapshot) -> list[str]:
    """Those that the settings list or the command names, and those that its scripts name."""
    chosen = set(snapshot.matching(settings.before_all_files))
    command = variables.fill(settings.before_all, {"project": ".", "package": settings.package})
    pending = deque([(".", command, True)])
    while pending:
        folder, text, is_command = pending.popleft()
        words = {word.removeprefix(paths.PROJECT) for word in re.findall(r"[\w./+@-]+", text)}
        names = {posixpath.normpath(f"{base}/{word}") for word in words for base in (".", folder)}
        # In a script, a bare word that happens to be a folder's name is seldom meant as one.
        folders = [name for name in names if is_command or "/" in name or name + "/" in words]
        files = {posixpath.normpath(snapshot.subfolder + name) for name in names}
        named = (files & snapshot.files.keys()) | set(snapshot.matching(map(glob.escape, folders)))
        scripts = [name for name in named - chosen if name in files and name.endswith(_SCRIPTS)]
        chosen |= named
        for name in sorted(scripts):
            if snapshot.files[name].is_regular:
                place = posixpath.relpath("/" + posixpath.dirname(name), "/" + snapshot.subfolder)
                script = read_start(snapshot.path_of(name), MAX_TEXT_BYTES)
                pending.append((place, script.decode(errors="replace"), False))
    return sorted(chosen)
