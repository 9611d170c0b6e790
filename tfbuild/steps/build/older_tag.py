"""Giving a wheel the tag of an older glibc too, if that tag is true.

The build decides this, from its own inputs alone, so that a wheel has one name everywhere.
"""

import json
from pathlib import Path

from tfbuild.errors import Error
from tfbuild.executors.base import Command
from tfbuild.platforms import OLDER_GLIBC, Platform, manylinux
from tfbuild.steps.repair.repair import repack
from tfbuild.steps.test.install import install
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain import paths
from tfbuild.util import events, process
from tfbuild.wheels import layout
from tfbuild.wheels.check_binaries import symbol_versions
from tfbuild.wheels.check_linking import Linking
from tfbuild.wheels.findings import Expectations
from tfbuild.wheels.policy import build_policy
from tfbuild.wheels.wheel import Wheel

_SCRIPT = Path(__file__).with_name("inside") / "load_wheel.py"
_REQUEST = "load.json"
_OUTCOMES = "outcomes"
_LOADED = "loaded\n"
_FINISHED = "finished\n"


def with_older_tag(space: Workspace, wheel: Wheel) -> Path:
    """The verified wheel in the step's output, renamed if it qualifies."""
    target = space.target
    if not target.tries_older_tag:
        return wheel.path
    try:
        obstacle = _obstacle(space, wheel, manylinux(target.platform.arch, OLDER_GLIBC))
    except Error as error:
        remedy = f"or pass --no-older-tag, which does not try the wheel on glibc {OLDER_GLIBC}"
        error.hint = f"{error.hint}; {remedy}" if error.hint else ""
        raise
    if obstacle:
        events.emit("detail", target.id, f"no tag for glibc {OLDER_GLIBC}: {obstacle}")
        return wheel.path
    widened = repack(space, wheel.path.name, target.platform.with_older_tag)
    wheel.path.unlink()
    return space.context.deliver(widened)


def _obstacle(space: Workspace, wheel: Wheel, older: Platform) -> str:
    """Why the older tag would not be true; empty if it would."""
    if space.target.is_for_gpu or wheel.gpu_code:
        return "it is for a GPU"
    if space.target.cpu_level:
        return "with cpu-level, not every builder could load it"
    policy = build_policy(older)
    for member, elf in wheel.elves.items():
        if finding := next(symbol_versions(member, elf, policy), None):
            return finding.message
    expected = Expectations(exports_of=space.context.system_symbols.exports_of)
    for finding in Linking(wheel, policy, expected).check():
        if finding.severity == "error":
            return finding.message
    outcomes = _load(space, wheel, older)
    if outcomes == _LOADED + _FINISHED:
        return ""
    # The root has none of the wheel's dependencies, so an import may fail on any glibc.
    if outcomes.endswith(_FINISHED) and outcomes == _load(space, wheel, space.target.platform):
        return ""
    return "it does not load there; see the log"


def _load(build: Workspace, wheel: Wheel, platform: Platform) -> str:
    """What came of loading the wheel, alone in the bare root of this platform."""
    context = build.context
    root = context.toolchain.bare_root(platform)
    site = f"{paths.VENV}/{build.target.python.site_packages}"
    # Modules come first, as a library may be found only by the rpath of one.
    members = dict.fromkeys([*wheel.modules.values(), *wheel.elves])
    libraries = [
        f"{site}/{layout.installed_path(member)}"
        for member in members
        if not wheel.elves[member].is_program
    ]
    with context.services.cache.scratch() as folder:
        space = Workspace(context, root, folder)
        install(wheel, space)
        space.make_venv(context.toolchain.target_python.path, for_hooks=False)
        space.write(_REQUEST, json.dumps({"libraries": libraries, "modules": list(wheel.modules)}))
        files = (f"{paths.STEP}/{name}" for name in (_REQUEST, _OUTCOMES))
        argv = ("/bin/bash", "-c", 'exec "$@"', "-", paths.INTERPRETER, space.provide(_SCRIPT))
        space.write_log(f"--- load on {platform.libc}")
        try:
            space.execute(Command((*argv, *files), log=space.log, timeout=context.services.timeout))
        except process.TimedOut:
            context.result.is_reusable = False
        return space.read(_OUTCOMES)
