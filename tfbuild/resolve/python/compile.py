"""One call of uv or pip-tools, which see only wheels."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tfbuild import uv
from tfbuild.client_settings import python
from tfbuild.client_settings.model import Index
from tfbuild.engines.machine import Machine
from tfbuild.errors import Error
from tfbuild.locks.inputs import LockInputs
from tfbuild.locks.lockfile import parse_pins, render_pins
from tfbuild.locks.pin import Pin
from tfbuild.network import logins
from tfbuild.plan import Target
from tfbuild.resolve.python.placeholders import by_name
from tfbuild.uv import client

_OUTPUT = "lock.txt"
_UV_PROJECT = "this-project"  # as uv's messages will call it
_PIP_TOOLS_DRIVER = Path(__file__).with_name("inside") / "compile_for_target.py"


@dataclass(frozen=True)
class Compilation:
    """What to resolve, and the empty folder to do it in."""

    machine: Machine
    target: Target
    inputs: LockInputs
    keep: Sequence[Pin]
    indexes: Sequence[Index]  # in the order of search
    only_for: Mapping[str, Index]  # by package
    folder: Path
    refresh: bool

    @property
    def what(self) -> str:
        python = self.target.python.name
        platform = self.target.platform.tag
        return f"resolve requirements for Python {python} on {platform}"

    @property
    def python(self) -> Path:
        layer = self.machine.toolchains.of(self.target).native_python
        return self.machine.store.folder_of(layer) / "bin/python3"

    @property
    def excludes(self) -> list[str]:
        return list(filter(None, (self.inputs.own_name, *self.inputs.sources.excludes)))

    def write_files(self) -> list[str]:
        """Returns the arguments that name them, which both resolvers take."""
        files = []
        for number, part in enumerate(self.inputs.parts.values()):
            files.append(self.write(f"{number}.in", list(map(by_name, part))))
        constraints = (*self.inputs.constraints, *self.inputs.sources.constraints)
        lines = [line if line.startswith("-") else by_name(line) for line in constraints]
        kept = (Pin(pin.name, pin.version, ()) for pin in self.keep if not pin.url)
        self.write(_OUTPUT, [render_pins(list(kept))])
        return [*files, "-c", self.write("constraints.in", lines), "-o", _OUTPUT]

    def write(self, name: str, lines: Sequence[str]) -> str:
        (self.folder / name).write_text("\n".join(lines), "utf-8")
        return name

    def read_pins(self) -> tuple[Pin, ...]:
        """As the resolver wrote them: `via` has file names, and `index` a URL."""
        return parse_pins((self.folder / _OUTPUT).read_text("utf-8"), self.target.settings.resolver)

    def result(self) -> tuple[Pin, ...]:
        """With each pin's index, and the inputs that need it, as the settings name them."""
        labels = {f"-r {number}.in": name for number, name in enumerate(self.inputs.parts)}
        named = self.inputs.sources.named_indexes(self.machine.network)
        names = {_place(each): each.name for each in reversed(named)}

        def annotated(pin: Pin) -> Pin:
            via = (name for name in pin.via if not name.startswith(("-c ", "--", _UV_PROJECT)))
            bound = self.only_for.get(pin.name)
            index = bound.name if bound else names.get(_place(Index(pin.index)), "")
            return replace(pin, index=index, via=tuple(sorted(labels.get(one, one) for one in via)))

        return tuple(annotated(pin) for pin in self.read_pins() if pin.name not in self.excludes)


def _place(index: Index) -> tuple[object, ...]:
    """uv writes an index's URL in a spelling of its own."""
    parts = urlsplit(index.address)
    port = parts.port or {"http": 80, "https": 443}.get(parts.scheme)
    return parts.hostname, port, unquote(parts.path)


def with_uv(call: Compilation) -> tuple[Pin, ...]:
    # uv binds a package to an index only if it is a direct requirement. So all are named at first,
    # and then only those that something needs.
    named = set(call.only_for)
    try:
        needed = _run_uv(call, named)
    except Error:
        required = {
            canonicalize_name(Requirement(requirement).name)
            for requirement in call.inputs.requirements
        }
        if named <= required or _run_uv(call, named & required) != named & required:
            raise
        return call.result()
    if needed != named:
        _run_uv(call, needed)
    return call.result()


def _run_uv(call: Compilation, named: set[str]) -> set[str]:
    """Returns the bound packages that the inputs lead to."""
    sources = call.inputs.sources
    settings = call.target.settings
    arguments: list[str | Path] = ["compile", *call.write_files(), "--python", call.python]
    arguments += ["--excludes", call.write("excludes.in", call.excludes)]
    arguments += ["--overrides", call.write("overrides.in", list(map(by_name, sources.overrides)))]
    arguments += ["--generate-hashes", "--no-header", "--emit-index-annotation"]
    arguments.append(uv.platform_option(call.target.platform))
    if sources.pre:
        arguments.append("--prerelease=allow")
    if settings.exclude_newer:
        arguments.append(f"--exclude-newer={settings.exclude_newer}")
    if call.refresh and not call.machine.network.offline:
        arguments.append("--refresh")
    if named:
        arguments.append(call.write("pyproject.toml", [_uv_project(call, named)]))
    uv.pip(
        arguments,
        cache=call.machine.cache,
        network=call.machine.network,
        cwd=call.folder,
        what=call.what,
        indexes=call.indexes,
        options=sources.uv_options,
    )
    return _reachable(call.read_pins()) & call.only_for.keys()


def _reachable(pins: Sequence[Pin]) -> set[str]:
    """The packages that the inputs lead to."""
    found = {pin.name for pin in pins if any(name.startswith("-r ") for name in pin.via)}
    while more := {pin.name for pin in pins if found.intersection(pin.via)} - found:
        found |= more
    return found


def _uv_project(call: Compilation, named: set[str]) -> str:
    """uv takes an index per package only from a project's file."""
    import tomlkit

    sources = {
        package: {"index": client.index_name(call.indexes, call.only_for[package])}
        for package in sorted(named)
    }
    project = {"name": _UV_PROJECT, "version": "0", "dependencies": sorted(named)}
    settings = {"sources": sources, "index": client.index_tables(call.indexes)}
    return tomlkit.dumps({"project": project, "tool": {"uv": settings}})


def with_pip_tools(call: Compilation, site_packages: Path) -> tuple[Pin, ...]:
    """`site_packages` has pip-tools for the target's Python."""
    try:
        return _run_pip_tools(call, site_packages)
    except Error:
        # pip takes a server's fault, or a release without wheels, for a missing package. uv tells
        # which it is. It also waits for a busy server, and finds a login in the keyring.
        with_uv(call)
        return _run_pip_tools(call, site_packages)


def _run_pip_tools(call: Compilation, site_packages: Path) -> tuple[Pin, ...]:
    target = call.target
    connection = python.connection()
    arguments = [*call.write_files(), "--generate-hashes", "--allow-unsafe", "--strip-extras"]
    arguments += ["--no-header", "--quiet", "--no-config", "--no-emit-options", "--rebuild"]
    if call.inputs.sources.pre:
        arguments.append("--pre")
    if target.settings.exclude_newer:
        arguments.append(f"--uploaded-prior-to={target.settings.exclude_newer}")

    def described(index: Index) -> dict[str, object]:
        return {
            "url": logins.with_login(index.url),
            "address": index.address,
            "flat": index.flat,
            "missing": [404, *index.ignored_statuses],
        }

    request = {
        "arch": target.platform.arch,
        "platforms": target.platform.installable_tags,
        "indexes": [described(index) for index in call.indexes if not index.explicit],
        "only_for": {package: described(index) for package, index in call.only_for.items()},
        "excludes": call.excludes,
    }
    env = client.client_environment(connection) | {
        "TFBUILD_REQUEST": json.dumps(request),
        "PYTHONPATH": str(site_packages),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONNOUSERSITE": "1",
        "PIP_CONFIG_FILE": "/dev/null",
        # pip sends a login to the files on a server only if it has it from such a setting.
        "PIP_EXTRA_INDEX_URL": " ".join(logins.with_login(index.url) for index in call.indexes),
        "PIP_ONLY_BINARY": ":all:",
        "PIP_NO_INPUT": "1",
        "PIP_RETRIES": "2",
        "PIP_TIMEOUT": f"{connection.timeout / 2:g}",
        "PIP_CACHE_DIR": str(call.folder / "pip"),
        "PIP_TOOLS_CACHE_DIR": str(call.folder / "pip-tools"),
    }
    argv: list[str | Path] = [call.python, _PIP_TOOLS_DRIVER, *arguments]
    finished = client.run_client(argv, env, call.folder, call.what, client.TIME_LIMITS["compile"])
    if finished.status:
        raise uv.client_error(call.what, finished.error_text, call.machine.network)
    return call.result()
