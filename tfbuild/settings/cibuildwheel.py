"""The reader for cibuildwheel's settings. What does not carry over becomes a note."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from tfbuild.errors import UsageError
from tfbuild.platforms import CPUS, PYTHONS, Python, host_arch, target_id
from tfbuild.settings import cibuildwheel_shell as shell
from tfbuild.settings.cibuildwheel_builds import BUILDS, CPYTHONS, Build, Selection, architectures
from tfbuild.settings.cibuildwheel_sources import OptionLevels
from tfbuild.settings.config import Assignment, Config, assign, matches
from tfbuild.settings.model import specs

_GLIBC_OF_IMAGE = {"manylinux2014": "2.17", "manylinux_2_28": "2.28", "manylinux_2_34": "2.34"}
_RETIRED_IMAGES = {"manylinux1": "2.17", "manylinux2010": "2.17", "manylinux_2_24": "2.28"}
_LISTS = ("environment-pass", "test-requires", "test-extras", "test-groups", "test-sources")
_CARRIED_OVER = (
    *("build", "skip", "test-skip", "enable", "archs", "config-settings", "output-dir"),
    *("environment", "test-environment", "repair-wheel-command", *_LISTS),
    *("before-all", "before-build", "before-test", "test-command"),
)
# These change nothing in a Linux wheel, even under cibuildwheel.
_IRRELEVANT = re.compile(
    r".*-image|xbuild-.*|pyodide-.*|test-runtime|platform|debug-.*|log-fold-mode|cache-path"
)
_MARKERS = ("CIBUILDWHEEL=1", "CIBUILDWHEEL_BUILD_IDENTIFIER=$TFBUILD_TARGET")


def read_cibuildwheel(root: Path, own: Config, environ: Mapping[str, str]) -> Config:
    """cibuildwheel's table and variables as our settings. `own` are those that will win."""
    sources = OptionLevels([root / own.resolve().package, root], environ)
    return _Reader(sources, own).read() if sources else Config()


def _identifier(python: str, arch: str, libc: str) -> str:
    return target_id(Python(python).abi, arch, libc)


def _why_skipped(build: Build) -> str:
    """What tfbuild lacks for it; empty if nothing."""
    if build.arch not in CPUS:
        return build.arch
    if build.python not in CPYTHONS:
        return "PyPy" if build.python.startswith("pp") else "GraalPy"
    return "" if any(Python(name).abi == build.python for name in PYTHONS) else build.python


class _Reader:
    def __init__(self, sources: OptionLevels, own: Config) -> None:
        self._sources = sources
        self._selection = Selection(sources)
        self._own = own
        self._ours = own.resolve()
        self._notes: list[str] = []

    def read(self) -> Config:
        archs = architectures(self._sources.patterns("archs"), "linux", host_arch())
        selected = self._selected(self._ours.arch or tuple(arch for arch in archs if arch in CPUS))
        self._note_skipped(archs)
        common: dict[str, object] = {"select": list(selected) or ["none"]}
        if self._sources.values("archs"):
            common["arch"] = [arch for arch in archs if arch in CPUS]
        if self._sources.values("output-dir"):
            common["output-dir"] = self._sources.values("output-dir")[-1]
        assignments = [
            assign(specs()[name], value, "cibuildwheel's settings")
            for name, value in common.items()
        ]
        assignments += self._per_target(
            {each: self._translated(each, arch) for each, arch in selected.items()}
        )
        keys = self._sources.keys()
        if unused := [
            key for key in keys if key not in _CARRIED_OVER and not _IRRELEVANT.fullmatch(key)
        ]:
            self._note(f"these have no effect here: {', '.join(unused)}")
        marked = (replace(each, from_cibuildwheel=True) for each in assignments)
        return Config(tuple(marked), notes=tuple(dict.fromkeys(self._notes)))

    def _note(self, text: str) -> None:
        self._notes.append(f"cibuildwheel: {text}")

    def _selected(self, archs: tuple[str, ...]) -> dict[str, str]:
        """Each identifier with its architecture. What our own settings name is always built."""
        named = [libc for listed in self._own.values_of("libc") for libc in listed] or ["glibc"]
        wanted = {libc: self._wanted_on(libc) for libc in dict.fromkeys(named)}
        is_any_wanted = any(wanted[libc] for libc in self._ours.libc)
        reachable = archs if not self._own.variants else tuple(CPUS)
        selected: dict[str, str] = {}
        for libc, pairs in wanted.items():
            if pairs or not is_any_wanted:
                widened = self._with_own(pairs, archs)
                selected |= {
                    _identifier(python, arch, libc): arch
                    for arch, python in product(reachable, PYTHONS)
                    if (python, arch) in widened
                }
        return selected

    def _wanted_on(self, libc: str) -> set[tuple[str, str]]:
        """The pairs of a Python and an architecture that cibuildwheel's selectors keep."""
        pairs = product(PYTHONS, CPUS)
        return {pair for pair in pairs if self._selection.wants(_identifier(*pair, libc))}

    def _with_own(
        self, pairs: set[tuple[str, str]], archs: tuple[str, ...]
    ) -> set[tuple[str, str]]:
        """And each architecture and Python of our own settings that no libc has."""
        anywhere = pairs.union(*map(self._wanted_on, self._ours.libc))
        some_pythons = {python for python, _ in pairs} or set(PYTHONS)
        own_archs = self._ours.arch
        if not pairs and self._own.origins("libc"):
            own_archs = archs
        lacking_archs = set(own_archs) - {arch for _, arch in anywhere}
        added = set(product(some_pythons, lacking_archs))
        some_archs = {arch for _, arch in pairs | added}.intersection(archs) or set(archs)
        built = {python for python, arch in anywhere | added if arch in archs}
        return pairs | added | set(product(set(self._ours.py) - built, some_archs))

    def _note_skipped(self, archs: list[str]) -> None:
        if "cpython-freethreading" in self._sources.patterns("enable"):
            self._note(
                "enable: cpython-freethreading is retired; free-threaded Pythons are built by "
                "default"
            )
        named = self._selection.named_pythons()
        if retired := [name for name in named if all(build.python != name for build in BUILDS)]:
            self._note(f"left out, as neither tool builds them any more: {', '.join(retired)}")
        handed_over = self._ours.other_platforms
        builds = [] if "linux" in handed_over else self._selection.builds(archs)
        is_musl_said = "musllinux" in handed_over or self._own.values_of("libc")
        if not is_musl_said and any(build.libc == "musl" for build in builds):
            self._note('skipped musllinux; libc = ["glibc", "musl"] builds it too')
        if skipped := sorted(set(filter(None, map(_why_skipped, builds)))):
            self._note(
                f"skipped, as tfbuild does not build them: {', '.join(skipped)}; "
                'other-platforms = ["linux"] has cibuildwheel add them to a release'
            )

    def _per_target(self, translated: dict[str, dict[str, Any]]) -> Iterator[Assignment]:
        """One assignment where all targets agree; otherwise one for each value."""
        for name in dict.fromkeys(name for each in translated.values() for name in each):
            groups: dict[str, list[str]] = {}
            for identifier, settings in translated.items():
                groups.setdefault(repr(settings.get(name)), []).append(identifier)
            for ids in groups.values():
                if value := translated[ids[0]].get(name):
                    origin = self._sources.origin(name, ids[0]) or "cibuildwheel's settings"
                    yield assign(
                        specs()[name], value, origin, select=tuple(ids) if len(groups) > 1 else ()
                    )

    def _translated(self, identifier: str, arch: str) -> dict[str, Any]:
        sources = self._sources
        settings: dict[str, Any] = {key: sources.words(key, identifier) for key in _LISTS}
        settings["test-command"] = sources.command("test-command", identifier)
        settings["glibc"] = self._glibc(identifier, arch)
        settings |= self._repair(identifier)
        settings["config-settings"] = self._config_settings(identifier)
        settings["environment"] = [*_MARKERS, *self._environment("environment", identifier)]
        settings["test-environment"] = self._environment("test-environment", identifier)
        for key in ("before-all", "before-build", "before-test"):
            settings[key] = sources.command(key, identifier)
        if settings["before-all"] and not self._own.origins("before-all"):
            settings["before-all-files"] = ["."]
        has_tests = settings["test-command"] and not matches(
            self._sources.patterns("test-skip"), identifier
        )
        if not has_tests and not self._ours.test_command:
            return {name: value for name, value in settings.items() if "test" not in name}
        return settings

    def _glibc(self, identifier: str, arch: str) -> str:
        key = f"manylinux-{arch}-image"
        image = "".join(map(str, self._sources.values(key, identifier)[-1:])).strip()
        known = _GLIBC_OF_IMAGE | _RETIRED_IMAGES
        glibc = next((version for name, version in known.items() if name in image), "")
        if image and image not in _GLIBC_OF_IMAGE and not self._own.origins("glibc"):
            self._note(
                f"skipped the image {image}; using tfbuild's toolchain for glibc "
                f"{glibc or self._ours.glibc}"
            )
        return glibc

    def _repair(self, identifier: str) -> dict[str, object]:
        if not self._sources.values("repair-wheel-command", identifier):
            return {}
        repair = shell.read_repair_command(
            " && ".join(self._sources.command("repair-wheel-command", identifier))
        )
        if repair.does_more:
            self._note(
                "only --exclude and the library path are taken from repair-wheel-command; tfbuild "
                "repairs and verifies each wheel"
            )
        return {
            "exclude": repair.exclude,
            "library-path": repair.library_path,
            "older-tag": "false" if repair.has_one_tag else "",
        }

    def _config_settings(self, identifier: str) -> dict[str, object]:
        kind = specs()["config-settings"].kind
        merged: dict[str, object] = {}
        for value in self._sources.values("config-settings", identifier):
            origin = self._sources.origin("config-settings", identifier)
            merged |= kind.show(assign(specs()["config-settings"], value, origin).value)  # type: ignore[call-overload]
        return merged

    def _environment(self, key: str, identifier: str) -> list[str]:
        try:
            return [
                entry
                for value in self._sources.values(key, identifier)
                for entry in shell.environment(value)
            ]
        except ValueError as error:
            raise UsageError(
                f"{self._sources.origin(key, identifier)}: {key}: {error}", "quote the value"
            ) from None
