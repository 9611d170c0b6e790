"""The options that a step's `bazel` starts with, its cache and its downloads."""

import shlex
from collections.abc import Iterator
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

from tfbuild.backend import variables
from tfbuild.locks.pin import pins_key
from tfbuild.platforms import Python
from tfbuild.settings.bazelrc import line
from tfbuild.steps.workspace.workspace import Workspace, fetch_archive
from tfbuild.toolchain import paths
from tfbuild.util.digests import digest
from tfbuild.util.own_code import own_code

Options = Iterator[tuple[str, str]]
_DISTDIRS = "/opt/bazel-downloads"
_REPOSITORY_CACHE = "/run/bazel"


def configure(space: Workspace, before_all: str = "") -> None:
    """Call it again when the requirements change. `before_all` stands for what that installed."""
    if not space.target.has_bazel:
        return
    common = [*_python(space), *_downloads(space)]
    common += (option for part in space.toolchain.parts for option in part.bazel_target)
    lines = [line("common", *option) for option in common]
    lines += (line("build", *option) for option in (*_actions(space), *_cache(space, before_all)))
    space.write("bazelrc", "\n".join([*lines, ""]))
    space.write("bazelrc-workspace", "common --noenable_bzlmod\n")
    # For a caller that passes on no variables.
    defaults = {name: space.root.env[name] for name in ("CC", "CXX", "HOME", "USER")}
    if not space.target.settings.allow_network:
        defaults |= space.proxy.variables()
    exports = [f"export {name}=${{{name}:-{shlex.quote(each)}}}" for name, each in defaults.items()]
    exports.append(f"command -v cc >/dev/null || export PATH={shlex.quote(space.root.env['PATH'])}")
    space.write("bazel-defaults.sh", "\n".join([*exports, ""]))


def hermetic_python_version(python: Python) -> str:
    """As the rules of TensorFlow and JAX spell it."""
    return python.version + ("-ft" if python.free_threaded else "")


def _python(space: Workspace) -> Options:
    yield "--repo_env", f"PYTHON_BIN_PATH={paths.INTERPRETER}"
    yield "--repo_env", f"HERMETIC_PYTHON_VERSION={hermetic_python_version(space.python)}"


def _downloads(space: Workspace) -> Options:
    """Bazel finds a file by its hash in the repository cache, or by its name in a distdir."""
    cache = space.writable(_REPOSITORY_CACHE)
    for download in space.target.settings.download:
        name = PurePosixPath(unquote(urlsplit(download.url).path)).name
        folder = f"{_DISTDIRS}/{download.sha256}"
        path = f"{folder}/{name if name not in ('', '..') else download.name}"
        entry = cache / "content_addressable/sha256" / download.sha256
        if path not in space.root.mounts:
            space.mount(path, fetch_archive(space.machine, download))
            if not entry.exists():
                entry.mkdir(parents=True)
                (entry / "file").symlink_to(path)
        yield "--distdir", folder
    yield "--repository_cache", _REPOSITORY_CACHE
    # Otherwise an entry serves only the addresses that Bazel itself fetched it from.
    yield "--repo_env", "BAZEL_HTTP_RULES_URLS_AS_DEFAULT_CANONICAL_ID=0"


def _actions(space: Workspace) -> Options:
    yield "--jobs", str(space.machine.jobs)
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


def _cache(space: Workspace, before_all: str) -> Options:
    """Bazel's keys leave out all that a root has, so each root gets a cache of its own."""
    settings = space.target.settings
    if settings.allow_network or space.kind == "before_all":  # whose whole result is kept
        return
    key = digest(
        (own_code(), space.root.key, pins_key(space.pins), before_all, space.run.downloads.key),
        (settings.show("build"), variables.passed_in(settings, space.run.environ, build=True)),
        # A hook can install anything, from any of the project's files.
        space.run.snapshot(space.target).digest if settings.before_build else None,
    )
    yield "--disk_cache", f"{paths.OBJECTS}/bazel-{key}"
    # These go to the launcher, whose cache serves every Python, and which notes what they link.
    yield "--modify_execution_info", "Cpp.*=+no-cache"
