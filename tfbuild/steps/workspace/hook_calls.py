"""Reading what a hook asked the stand-ins for."""

import json
from dataclasses import replace

import msgspec
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tfbuild.errors import Error
from tfbuild.locks import pip_needs
from tfbuild.locks.markers import applying
from tfbuild.locks.pin import Pin
from tfbuild.plan import Target
from tfbuild.project.metadata import Project
from tfbuild.project.needs import Need, RootKind
from tfbuild.settings.pip_arguments import Install
from tfbuild.steps.workspace.stand_ins import ASKED
from tfbuild.toolchain import distribution_packages, paths

_UNLOCKED = "which the locks will have after `tfbuild lock`"


class _Call(msgspec.Struct):
    call: str
    scripts: list[str] = []
    pip: Install | None = None
    exported: dict[str, str] = {}
    packages: list[str] = []
    refused: str = ""
    ignored: str = ""


class HookCalls:
    """What one command wrote down. The project's code could have written anything."""

    def __init__(
        self, text: str, what: str, root: RootKind, target: Target, project: Project | None
    ) -> None:
        self._what = what
        self._root = root
        self._target = target
        self._project = project
        try:
            self._calls = [msgspec.convert(json.loads(line), _Call) for line in text.splitlines()]
        except (ValueError, msgspec.ValidationError):
            raise Error(
                f"{what} damaged {paths.STEP}/{ASKED}", "keep it out of that folder"
            ) from None

    def unmet_need(self) -> Need | None:
        """All that was asked for, if the root lacks any of it."""
        total = Need()
        for call in self._calls:
            need = self._of_pip(call) if call.pip else self._of_system(call)
            if need != Need():
                total += need + Need(scripts=pip_needs.in_source(call.scripts, self._project))
        known = self._target.needs.of(self._root)
        if known.installed and self._is_met(total, known.installed):
            total = Need(library=total.library, tool=total.tool, compilers=total.compilers)
        return total if total.beyond(known) else None

    def _is_met(self, need: Need, installed: tuple[str, ...]) -> bool:
        pairs = (entry.partition("==") for entry in installed)
        pins = [Pin(name, version, ()) for name, _, version in pairs if version]
        wanted = applying(need.requirements, self._target)
        return all(any(pin.has_version_for(each) for pin in pins) for each in wanted)

    def warnings(self) -> list[str]:
        """Of all that was asked for and is not done, although the command went on."""
        found = []
        setting = "`test-library` or `test-tool`" if self._root == "test" else "`library` or `tool`"
        for call in self._calls:
            if cause := call.ignored or call.refused:
                found.append(f"{self._what}: `{call.call}` was not run: {cause}")
            for package in call.packages:
                if cause := self._why_not(package):
                    found.append(
                        f"{self._what} installs {package}, {cause}; if it is needed, name its "
                        f"conda-forge package in {setting}"
                    )
        return found

    def _why_not(self, package: str) -> str:
        known = distribution_packages.by_package(package)
        unlocked = self._target.needs.unlocked
        compiler = distribution_packages.compiler_of(package)
        if compiler and self._root != "test":
            return _UNLOCKED if compiler in unlocked else ""
        if distribution_packages.is_present(package):
            return ""
        if language := distribution_packages.language_of(package):
            has_it = language in self._target.settings.language
            return "" if has_it else f"but `language` does not have {language}"
        if known is None:
            return "which tfbuild does not know"
        if known.name in self._target.needs.unavailable:
            return f"but {known.name} cannot be had for {self._target.platform.tag}"
        named = self._target.packages("library") + self._target.packages("tool")
        is_named = any(spec.startswith(known.name) for spec in named)
        return _UNLOCKED if known.name in unlocked and not is_named else ""

    def _of_system(self, call: _Call) -> Need:
        unlocked = self._target.needs.unlocked
        wanted = (
            package for package in call.packages if not distribution_packages.is_present(package)
        )
        found = filter(None, map(distribution_packages.by_package, wanted))
        known = [package for package in found if package.name not in unlocked]
        tools = ("tool", "build-tool") if self._root == "test" else ("tool",)
        named = map(distribution_packages.compiler_of, call.packages)
        compilers = [name for name in named if name and name not in unlocked]
        return Need(
            compilers=() if self._root == "test" else tuple(compilers),
            library=tuple(each.name for each in known if each.role == "library"),
            tool=tuple(each.name for each in known if each.role in tools),
        )

    def _of_pip(self, call: _Call) -> Need:
        assert call.pip is not None
        settings = self._target.settings
        of_settings = {
            *dict(settings.environment + settings.test_environment),
            *settings.environment_pass,
        }
        exported = (
            url
            for name, urls in call.exported.items()
            if name not in of_settings
            for url in urls.split()
        )
        variables = [*call.pip.variables, *(f"PIP_EXTRA_INDEX_URL={url}" for url in exported)]
        install = replace(call.pip, variables=variables)
        need = pip_needs.need_of(install, self._project, f"{self._what}: `{call.call}`")
        names = {
            requirement: canonicalize_name(Requirement(requirement).name)
            for requirement in need.requirements
        }
        if self._root != "test" and self._project and self._project.name in names.values():
            raise Error(
                f"{self._what}: `{call.call}` installs the project before it is built",
                "give pip --no-index --no-build-isolation, or list its needs in `build-requires`",
            )
        kept = tuple(each for each, name in names.items() if name != "pip")
        is_program = call.call.startswith(("pipx ", "uv tool "))
        return (
            replace(need, requirements=kept, programs=kept if is_program else ())
            if kept
            else Need()
        )
