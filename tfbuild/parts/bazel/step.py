"""The options that a step's `bazel` starts with, its cache and its downloads."""

import shlex
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

import msgspec

from tfbuild.parts.bazel.options import Options, hermetic_python_version
from tfbuild.settings.bazelrc import line
from tfbuild.steps.action import Build, download_role
from tfbuild.steps.extension import StepExtension
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain import paths

_DISTDIRS = "/opt/bazel-downloads"
_REPOSITORY_CACHE = "/run/bazel"


class BazelStep(StepExtension):
    def configure(self, space: Workspace) -> None:
        if space.target.has_bazel:
            _write_options(space)


EXTENSION = BazelStep()


def _write_options(space: Workspace) -> None:
    common = [*_python(space), *_downloads(space)]
    common += (option for part in space.toolchain.parts for option in part.bazel_target)
    lines = [line("common", *option) for option in common]
    lines += (line("build", *option) for option in (*_actions(space), *_cache(space)))
    space.write("bazelrc", "\n".join([*lines, ""]))
    space.write("bazelrc-workspace", "common --noenable_bzlmod\n")
    # For a caller that passes on no variables.
    defaults = {name: space.root.env[name] for name in ("CC", "CXX", "HOME", "USER")}
    if not space.target.settings.allow_network:
        defaults |= space.proxy.variables()
    exports = [f"export {name}=${{{name}:-{shlex.quote(each)}}}" for name, each in defaults.items()]
    exports.append(f"command -v cc >/dev/null || export PATH={shlex.quote(space.root.env['PATH'])}")
    space.write("bazel-defaults.sh", "\n".join([*exports, ""]))


def _python(space: Workspace) -> Options:
    yield "--repo_env", f"PYTHON_BIN_PATH={paths.INTERPRETER}"
    yield "--repo_env", f"HERMETIC_PYTHON_VERSION={hermetic_python_version(space.target.python)}"


def _downloads(space: Workspace) -> Options:
    """Bazel finds a file by its hash in the repository cache, or by its name in a distdir."""
    cache = space.writable(_REPOSITORY_CACHE)
    for download in space.target.settings.download:
        name = PurePosixPath(unquote(urlsplit(download.url).path)).name
        folder = f"{_DISTDIRS}/{download.sha256}"
        path = f"{folder}/{name if name not in ('', '..') else download.name}"
        entry = cache / "content_addressable/sha256" / download.sha256
        if path not in space.root.mounts:
            space.mount(path, space.context.trees[download_role(download.name)])
            if not entry.exists():
                entry.mkdir(parents=True)
                (entry / "file").symlink_to(path)
        yield "--distdir", folder
    yield "--repository_cache", _REPOSITORY_CACHE
    # Otherwise an entry serves only the addresses that Bazel itself fetched it from.
    yield "--repo_env", "BAZEL_HTTP_RULES_URLS_AS_DEFAULT_CANONICAL_ID=0"


def _actions(space: Workspace) -> Options:
    yield "--jobs", str(space.services.jobs)
    for flag in ("--action_env", "--host_action_env"):
        yield flag, "PATH"
    settings = space.target.settings
    yield from (("--action_env", each) for each in _names(settings.action_env))
    # The launcher writes there.
    for path in (paths.STEP, paths.OBJECTS, f"{paths.JOBS}/twins"):
        yield "--sandbox_writable_path", path


def _names(entries: tuple[str, ...]) -> list[str]:
    """Their values are in the step's environment."""
    return [entry.partition("=")[0] for entry in entries if not entry.startswith("=")]


def _cache(space: Workspace) -> Options:
    """Bazel's keys leave out all that a root has, so each root gets a cache of its own."""
    action = space.action
    settings = space.target.settings
    if settings.allow_network or action.step.root == "before_all":  # whose whole result is kept
        return
    # A hook can install anything, from any of the project's files.
    source = action.source if settings.before_build else None
    key = msgspec.structs.replace(action, step=Build(), source=source).key
    yield "--disk_cache", f"{paths.OBJECTS}/bazel-{key}"
    # These go to the launcher, whose cache serves every Python, and which notes what they link.
    yield "--modify_execution_info", "Cpp.*=+no-cache"
