"""Giving a step stand-ins for package managers, and reading what it asked them for."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import msgspec
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tfbuild.engines.machine import Machine
from tfbuild.errors import Error
from tfbuild.locks import pip_needs
from tfbuild.plan import Target
from tfbuild.platforms import Python
from tfbuild.project.metadata import Project
from tfbuild.project.needs import Need, RootKind
from tfbuild.settings import pip_arguments
from tfbuild.settings.pip_arguments import Install
from tfbuild.toolchain import distribution_packages, paths
from tfbuild.toolchain.recipe_steps import write

ASKED = "asked"  # in the step's folder
OFFLINE = "offline"  # the same; it exists if the step has no network
STOP = "stop"  # the same; once it exists, tfbuild kills the command
_SCRIPT = Path(__file__).with_name("inside") / "stand_in.py"
_MANAGERS = (
    *("pip", "pip3", "pipx", "uv", "yum", "dnf", "microdnf", "yum-config-manager"),
    *("apt", "apt-get", "manylinux-install-clang"),
)
_SUDO = """#!/bin/bash
while [[ $1 == -* ]]; do
  [[ $1 == -[ug] ]] && shift
  shift
done
exec env "$@"
"""
# The proxy's answers stay, so no retry can succeed, and scripts retry for hours, or for ever.
_CURL = f"""#!/bin/bash
curl=$(PATH={paths.CHOSEN_TOOLS}/bin:{paths.LIBRARIES}/bin:{paths.EXTRAS}/bin type -P curl) ||
  {{ echo "bash: curl: command not found" >&2; exit 127; }}
[[ -e {paths.STEP}/{OFFLINE} ]] || exec "$curl" "$@"
if [[ -d {paths.CARGO} && $* =~ https?://(sh.rustup.rs/?|static.rust-lang.org/rustup[^ ]*) ]]; then
  address=${{BASH_REMATCH[0]}} installer=rustup-init
  [[ $address == *.sh ]] && installer+=.sh
  exec "$curl" "${{@/"$address"/file://{paths.CARGO}/$installer}}" --proto =file
fi
"$curl" "$@" --retry 0
status=$?
if ((status == 6)) || [[ $status =~ ^(18|22|56)$ && -e {paths.PROXY}/asked ]]; then
  echo "$*" >> {paths.STEP}/{OFFLINE}
  if (($(grep -cxF -- "$*" {paths.STEP}/{OFFLINE}) >= 3)); then
    touch {paths.STEP}/{STOP} && exec sleep infinity
  fi
fi
exit $status
"""
_PIP_MAIN = f"""import os, sys
os.execv("{paths.STAND_INS}/bin/pip", ["pip", *sys.argv[1:]])
"""
PROGRAMS = (*_MANAGERS, "sudo", "ldconfig")


class MoreNeeded(Exception):
    """A step asked for what its root lacks. It is to start again with that."""

    def __init__(self, step: RootKind, need: Need) -> None:
        super().__init__(step)
        self.step, self.need = step, need


class _Call(msgspec.Struct):
    call: str
    scripts: list[str] = []
    pip: Install | None = None
    exported: dict[str, str] = {}
    packages: list[str] = []
    refused: str = ""
    ignored: str = ""


def folder(machine: Machine) -> Path:
    """To be mounted at paths.STAND_INS."""

    def make() -> Path:
        made = machine.cache.folder()
        for script in (_SCRIPT, Path(pip_arguments.__file__)):
            shutil.copyfile(script, made / script.name)
        start = f"exec {paths.INTERPRETER} -IB {paths.STAND_INS}/{_SCRIPT.name}"
        for name in _MANAGERS:
            write(made / "bin" / name, f'#!/bin/bash\n{start} {name} "$@"\n', 0o755)
        write(made / "bin/curl", _CURL, 0o755)
        write(made / "bin/sudo", _SUDO, 0o755)
        (made / "bin/ldconfig").symlink_to("/sbin/ldconfig")
        return made

    return machine.once("stand-ins", make)


def add_to_venv(venv: Path, python: Python) -> None:
    """`python -m pip`, and pip beside python. A pinned pip is linked in around these."""
    write(venv / python.site_packages / "pip/__main__.py", _PIP_MAIN)
    for name in ("pip", "pip3"):
        (venv / "bin" / name).unlink(missing_ok=True)
        (venv / "bin" / name).symlink_to(f"{paths.STAND_INS}/bin/pip")


class HookCalls:
    """What one command wrote down. The project's code could have written anything."""

    def __init__(
        self, text: str, what: str, step: RootKind, target: Target, project: Project | None
    ) -> None:
        self._what, self._step, self._target, self._project = what, step, target, project
        try:
            self._calls = [msgspec.convert(json.loads(line), _Call) for line in text.splitlines()]
        except (ValueError, msgspec.ValidationError):
            raise Error(
                f"{what} damaged {paths.STEP}/{ASKED}", "keep it out of that folder"
            ) from None

    def need(self) -> Need:
        total = Need()
        for call in self._calls:
            need = self._of_pip(call) if call.pip else self._of_system(call)
            if need != Need():
                total += need + Need(scripts=pip_needs.in_source(call.scripts, self._project))
        return total

    def warnings(self) -> list[str]:
        """Of all that was asked for and is not done, although the command went on."""
        found = []
        setting = "`test-library` or `test-tool`" if self._step == "test" else "`library` or `tool`"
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
        if distribution_packages.compiler_of(package) and self._step != "test":
            is_old = self._target.needs.from_old_lock
            return "which the locks will have after `tfbuild lock`" if is_old else ""
        if distribution_packages.is_present(package):
            return ""
        if distribution_packages.is_rust(package):
            return "" if self._target.has_rust else "but `language` does not have rust"
        if known is None:
            return "which tfbuild does not know"
        if known.name in self._target.needs.unavailable:
            return f"but {known.name} cannot be had for {self._target.platform.tag}"
        named = self._target.packages("library") + self._target.packages("tool")
        is_named = any(spec.startswith(known.name) for spec in named)
        if self._target.needs.from_old_lock and known.role != "build-tool" and not is_named:
            return "which the locks will have after `tfbuild lock`"
        return ""

    def _of_system(self, call: _Call) -> Need:
        if self._target.needs.from_old_lock:
            return Need()
        wanted = (each for each in call.packages if not distribution_packages.is_present(each))
        known = list(filter(None, map(distribution_packages.by_package, wanted)))
        tools = ("tool", "build-tool") if self._step == "test" else ("tool",)
        compilers = filter(None, map(distribution_packages.compiler_of, call.packages))
        return Need(
            compilers=() if self._step == "test" else tuple(compilers),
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
        names = {each: canonicalize_name(Requirement(each).name) for each in need.requirements}
        if self._step != "test" and self._project and self._project.name in names.values():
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
