"""Resolving one target's inputs with uv or pip-tools."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tfbuild import events, process, uv
from tfbuild.digests import digest
from tfbuild.errors import Error, UsageError, nearest
from tfbuild.locks.inputs import Inputs
from tfbuild.locks.install import install
from tfbuild.locks.lockfile import parse_pins, render_pins
from tfbuild.locks.pin import Pin
from tfbuild.machine import Machine
from tfbuild.network import offline_error
from tfbuild.plan import Target
from tfbuild.platforms import TOOLS_GLIBC, Platform

_OUTPUT = "lock.txt"
_UV_PROJECT = "this-project"  # as uv's messages will call it
_PIP_TOOLS_DRIVER = Path(__file__).with_name("inside") / "compile_for_target.py"


@dataclass(frozen=True)
class Indexes:
    """The extra indexes by name, and the packages that are bound to one."""

    urls: dict[str, str]
    only_for: dict[str, str]  # package -> index

    @classmethod
    def of(cls, target: Target) -> "Indexes":
        urls = dict(target.settings.index)
        only_for = {
            str(canonicalize_name(name)): index for name, index in target.settings.index_for
        }
        for package, index in only_for.items():
            if index not in urls:
                hint = nearest(index, urls) or "add it to the `index` table"
                raise UsageError(f"index-for: {package} names the unknown index {index}", hint)
        return cls(urls, only_for)

    def name_of(self, url: str) -> str:
        """The name of the index at this URL; empty for the default one."""

        def place(text: str) -> tuple[object, ...]:
            parts = urlsplit(text)
            return parts.hostname, parts.port, parts.path.rstrip("/")

        return next((name for name, known in self.urls.items() if place(known) == place(url)), "")


def resolve(
    machine: Machine, target: Target, inputs: Inputs, keep: Sequence[Pin] = ()
) -> tuple[Pin, ...]:
    """The newest wheels that fit, but those in `keep` where they still do."""
    if not inputs.requirements:
        return ()
    indexes = Indexes.of(target)
    files = {f"{number}.in": name for number, name in enumerate(inputs.parts)}
    with events.activity(target.id, "resolve"), machine.cache.scratch() as folder:
        for file, name in files.items():
            (folder / file).write_text("\n".join(inputs.parts[name]))
        (folder / "constraints.in").write_text("\n".join(inputs.constraints))
        (folder / _OUTPUT).write_text(render_pins([replace(pin, via=(), index="") for pin in keep]))
        resolver = _uv if target.settings.resolver == "uv" else _pip_tools
        resolver(
            machine,
            target,
            inputs,
            indexes,
            folder,
            [*files, "-c", "constraints.in", "-o", _OUTPUT],
        )
        pins = parse_pins((folder / _OUTPUT).read_text(), target.settings.resolver)
    labels = {f"-r {file}": name for file, name in files.items()}
    return tuple(_annotated(pin, indexes, labels) for pin in pins if pin.name != inputs.own_name)


def _annotated(pin: Pin, indexes: Indexes, labels: dict[str, str]) -> Pin:
    """With its index and the inputs that need it as the settings name them."""
    sources = (each for each in pin.via if not each.startswith(("-c ", _UV_PROJECT)))
    via = sorted(labels.get(each, each) for each in sources)
    return replace(pin, index=indexes.name_of(pin.index), via=tuple(via))


def resolve_cached(
    machine: Machine, target: Target, inputs: Inputs, keep: Sequence[Pin] = ()
) -> tuple[Pin, ...]:
    """Resolves once, and gives that answer from then on."""
    if not inputs.requirements:
        return ()

    def make(folder: Path) -> None:
        if machine.network.offline:
            raise offline_error(f"{', '.join(inputs.requirements)} for {target.id}")
        (folder / _OUTPUT).write_text(render_pins(resolve(machine, target, inputs, keep)))

    settings, mirror = target.settings, uv.default_index(machine.network)
    how = (
        settings.resolver,
        settings.pre,
        settings.exclude_newer,
        settings.index,
        settings.index_for,
    )
    key = digest(inputs, target.python, target.platform, how, mirror, keep)
    return parse_pins(
        (machine.cache.get("resolutions", key, make) / _OUTPUT).read_text(), "the cache"
    )


def _what(target: Target) -> str:
    return f"resolve requirements for Python {target.python.name} on {target.platform.tag}"


def _python(machine: Machine, target: Target) -> Path:
    return machine.store.folder_of(machine.toolchain(target).native_python) / "bin/python3"


def _uv(
    machine: Machine,
    target: Target,
    inputs: Inputs,
    indexes: Indexes,
    folder: Path,
    files: list[str],
) -> None:
    settings, kept = target.settings, (folder / _OUTPUT).read_text()
    (folder / "own.in").write_text(inputs.own_name)
    arguments = ["compile", *files, "--excludes=own.in", "--generate-hashes", "--no-header"]
    arguments += ["--emit-index-annotation", uv.platform_option(target.platform)]
    arguments += ["--python", str(_python(machine, target))]
    if settings.pre:
        arguments.append("--prerelease=allow")
    if settings.exclude_newer:
        arguments.append(f"--exclude-newer={settings.exclude_newer}")
    if not machine.network.offline:
        arguments.append("--refresh")
    if indexes.only_for:
        arguments.append("pyproject.toml")

    general = (name for name in indexes.urls if name not in indexes.only_for.values())
    env = {"UV_INDEX": " ".join(f"{name}={indexes.urls[name]}" for name in general)}

    def needed_when_naming(named: set[str]) -> set[str]:
        (folder / _OUTPUT).write_text(kept)
        (folder / "pyproject.toml").write_text(_uv_project(indexes, named))
        uv.pip(
            arguments,
            cache=machine.cache,
            network=machine.network,
            cwd=folder,
            what=_what(target),
            env=env,
        )
        return (
            _reachable(parse_pins((folder / _OUTPUT).read_text(), "uv")) & indexes.only_for.keys()
        )

    # uv binds a package to an index only if it is a direct requirement. So all are named at first,
    # and then only those that something needs.
    named = set(indexes.only_for)
    try:
        needed = needed_when_naming(named)
    except Error:
        direct = named & {canonicalize_name(Requirement(each).name) for each in inputs.requirements}
        if direct == named or needed_when_naming(direct) != direct:
            raise
        return
    if needed != named:
        needed_when_naming(needed)


def _reachable(pins: Sequence[Pin]) -> set[str]:
    """The packages that the inputs lead to."""
    found = {pin.name for pin in pins if any(each.startswith("-r ") for each in pin.via)}
    while more := {pin.name for pin in pins if found.intersection(pin.via)} - found:
        found |= more
    return found


def _uv_project(indexes: Indexes, named: set[str]) -> str:
    """uv takes an index per package only from a project's file."""
    lines = ["[project]", f'name = "{_UV_PROJECT}"', 'version = "0"']
    lines += [f"dependencies = {json.dumps(sorted(named))}", "[tool.uv.sources]"]
    lines += [f'"{package}" = {{ index = "{indexes.only_for[package]}" }}' for package in named]
    for name, url in indexes.urls.items():
        explicit = json.dumps(name in indexes.only_for.values())
        lines += [
            "[[tool.uv.index]]",
            f'name = "{name}"',
            f"url = {json.dumps(url)}",
            f"explicit = {explicit}",
        ]
    return "\n".join(lines)


def _pip_tools(
    machine: Machine,
    target: Target,
    inputs: Inputs,
    indexes: Indexes,
    folder: Path,
    files: list[str],
) -> None:
    settings = target.settings
    if machine.network.offline:
        raise UsageError("pip-tools cannot resolve offline", "drop --offline, or use --resolver uv")
    arguments = [
        *files,
        "--generate-hashes",
        "--allow-unsafe",
        "--strip-extras",
        "--no-header",
        "--quiet",
    ]
    arguments += ["--no-config", "--no-emit-options", "--rebuild"]
    if settings.pre:
        arguments.append("--pre")
    if settings.exclude_newer:
        arguments.append(f"--uploaded-prior-to={settings.exclude_newer}")
    request = {"arch": target.platform.arch, "glibc": target.platform.glibc, **vars(indexes)}
    env = uv.client_environment() | {
        "TFBUILD_REQUEST": json.dumps(request),
        "PYTHONPATH": str(_pip_tools_for(machine, target) / target.python.site_packages),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONNOUSERSITE": "1",
        "PIP_CONFIG_FILE": "/dev/null",
        "PIP_ONLY_BINARY": ":all:",
        "PIP_CACHE_DIR": str(folder / "pip"),
        "PIP_TOOLS_CACHE_DIR": str(folder / "pip-tools"),
    }
    if index := uv.default_index(machine.network):
        env["PIP_INDEX_URL"] = index
    finished = process.run(
        [_python(machine, target), _PIP_TOOLS_DRIVER, *arguments], env=env, cwd=folder
    )
    if finished.status:
        raise uv.client_error(_what(target), finished.error_text, machine.network)


def _pip_tools_for(machine: Machine, target: Target) -> Path:
    """The release that tfbuild depends on, or the last that runs on the target's Python."""
    from importlib.metadata import version

    native = Platform(machine.host, TOOLS_GLIBC)
    plain = replace(
        target.settings, resolver="uv", pre=False, exclude_newer="", index=(), index_for=()
    )
    tool = replace(target, platform=native, settings=plain)
    wanted = Inputs({"tfbuild": tuple(f"{name}<={version(name)}" for name in ("pip-tools", "pip"))})
    return install(machine, tool, resolve_cached(machine, tool, wanted), native)
