"""The reader for cibuildwheel's settings. What does not carry over becomes a note."""

import re
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any

from tfbuild.errors import UsageError
from tfbuild.platforms import (
    ARCH_ALIASES,
    CPUS,
    DEFAULT_GLIBC,
    PYTHONS,
    Python,
    host_arch,
    target_id,
)
from tfbuild.settings import cibuildwheel_shell as shell
from tfbuild.settings.cibuildwheel_sources import OptionLevels
from tfbuild.settings.config import Assignment, Config, assign, matches
from tfbuild.settings.model import specs

_GLIBC_OF_IMAGE = {"manylinux2014": "2.17", "manylinux_2_28": "2.28", "manylinux_2_34": "2.34"}
_RETIRED_IMAGES = {"manylinux1": "2.17", "manylinux2010": "2.17", "manylinux_2_24": "2.28"}
_ALL_ARCHS = ("x86_64", "i686", "aarch64", "ppc64le", "s390x", "armv7l", "riscv64")
_THEIR_PYTHONS = ("cp39", "cp310", "cp311", "cp312", "cp313", "cp314", "cp314t", "cp315", "cp315t")
_OTHER_INTERPRETERS = {
    "pypy": ("pp311", "pp312"),
    "pypy-eol": ("pp39", "pp310"),
    "graalpy": ("gp312_250", "gp313_253"),
}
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


def _identifier(python: str, arch: str) -> str:
    return target_id(Python(python).abi, arch)


class _Reader:
    def __init__(self, sources: OptionLevels, own: Config) -> None:
        self._sources = sources
        self._own = own
        self._ours = own.resolve()
        self._notes: list[str] = []

    def read(self) -> Config:
        archs = self._architectures()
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
        return Config(tuple(assignments), notes=tuple(dict.fromkeys(self._notes)))

    def _note(self, text: str) -> None:
        self._notes.append(f"cibuildwheel: {text}")

    def _patterns(self, key: str) -> list[str]:
        groups = (each if isinstance(each, list) else [each] for each in self._sources.values(key))
        return [word for group in groups for each in group for word in str(each).split()]

    def _wants(self, identifier: str) -> bool:
        return matches(self._patterns("build") or "*", identifier) and not matches(
            self._patterns("skip"), identifier
        )

    def _architectures(self) -> list[str]:
        native = [host_arch()]
        groups = {
            "auto": native,
            "auto64": native,
            "native": native,
            "auto32": ["i686"],
            "all": _ALL_ARCHS,
        }
        names = [
            name.lower() for each in self._patterns("archs") for name in each.split(",") if name
        ]
        archs = (
            arch
            for name in names or ["auto"]
            for arch in groups.get(name, [ARCH_ALIASES.get(name, name)])
        )
        return list(dict.fromkeys(archs))

    def _selected(self, archs: tuple[str, ...]) -> dict[str, str]:
        """Each identifier with its architecture. What our own settings name is always built."""
        wanted = {pair for pair in product(PYTHONS, CPUS) if self._wants(_identifier(*pair))}
        some_pythons = {python for python, _ in wanted} or set(PYTHONS)
        for arch in set(self._ours.arch) - {arch for _, arch in wanted}:
            wanted |= set(product(some_pythons, [arch]))
        some_archs = {arch for _, arch in wanted}.intersection(archs) or set(archs)
        for python in set(self._ours.py) - {python for python, arch in wanted if arch in archs}:
            wanted |= set(product([python], some_archs))
        reachable = archs if not self._own.variants else tuple(CPUS)
        return {
            _identifier(python, arch): arch
            for arch in reachable
            for python in PYTHONS
            if (python, arch) in wanted
        }

    def _note_skipped(self, archs: list[str]) -> None:
        enabled = self._patterns("enable")
        if "cpython-freethreading" in enabled:
            self._note(
                "enable: cpython-freethreading is retired; free-threaded Pythons are built by "
                "default"
            )

        def any_wanted(pythons: tuple[str, ...], libcs: tuple[str, ...], chosen: list[str]) -> bool:
            return any(
                self._wants(f"{python}-{libc}_{arch}")
                for python, libc, arch in product(pythons, libcs, chosen)
            )

        ours = [Python(name).abi for name in PYTHONS]
        many = ("manylinux",)
        skipped = ["musllinux"] if any_wanted(_THEIR_PYTHONS, ("musllinux",), archs) else []
        skipped += [
            python
            for python in _THEIR_PYTHONS
            if python not in ours and any_wanted((python,), many, archs)
        ]
        for group, pythons in _OTHER_INTERPRETERS.items():
            if {group, "all"} & set(enabled) and any_wanted(pythons, many, archs):
                skipped.append("GraalPy" if group == "graalpy" else "PyPy")
        skipped += [
            arch for arch in archs if arch not in CPUS and any_wanted(_THEIR_PYTHONS, many, [arch])
        ]
        if skipped:
            self._note(
                f"skipped, as tfbuild does not build them: {', '.join(dict.fromkeys(skipped))}"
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
            self._patterns("test-skip"), identifier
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
                f"{glibc or self._ours.glibc_version}"
            )
        # As auditwheel does, the default adds the older tag that a wheel qualifies for.
        if "--only-plat" in " ".join(self._sources.command("repair-wheel-command", identifier)):
            return glibc or DEFAULT_GLIBC
        return "" if glibc == DEFAULT_GLIBC else glibc

    def _repair(self, identifier: str) -> dict[str, list[str]]:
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
        return {"exclude": repair.exclude, "library-path": repair.library_path}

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
