"""Giving a wheel's libraries the symbols of a compiler's runtime that the tag's system lacks.

Such a symbol loses its version, and a small bundled library, the shim, defines it. The process
still has one runtime, the system's.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfbuild.errors import Error
from tfbuild.steps.repair.components import archive_component
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain import paths
from tfbuild.toolchain.part import Runtime, Shim
from tfbuild.util.digests import digest, sha256_of
from tfbuild.wheels import layout
from tfbuild.wheels.bundle import Edit, bundled_member
from tfbuild.wheels.elf import Import
from tfbuild.wheels.policy import Policy, glibc_advice
from tfbuild.wheels.sbom import Use

_EDITOR = Path(__file__).with_name("inside") / "use_shim.py"
_REFUSED = "shim-refused"
_STEM = "libtfbuild-shim"


@dataclass(frozen=True)
class _User:
    """A file that needs the shim."""

    edit: Edit
    symbols: list[Import]
    versions: list[str]  # that it must no longer ask for


class ShimPlan:
    """One shim of a wheel, and the files that use it."""

    def __init__(
        self, space: Workspace, shim: Shim, runtime: Runtime, policy: Policy, users: list[_User]
    ) -> None:
        self._space = space
        self._shim = shim
        self._policy = policy
        self._users = users
        self._runtime = runtime
        self._symbols = sorted({symbol.name for user in users for symbol in user.symbols})
        # Not the layer's key, which an edit of tfbuild's recipe changes, and with it the wheel.
        packages = [package.sha256 for package in runtime.layer.packages]
        inputs = digest(self._symbols, shim.arguments, packages, sha256_of(shim.script))
        self._name = f"{_STEM}-{inputs[:8]}.so"
        self.members: set[str] = set()

    def attach(self, distribution: str) -> None:
        """Adds the shim to its users' edits. Refuses a symbol that it is known to lack."""
        for user in self._users:
            for symbol in user.symbols:
                if reason := self._shim.refusal(self._space.folder_of, symbol):
                    raise self._refusal(user, symbol, reason.message, reason.hint)
            member = bundled_member(distribution, user.edit.member, self._name)
            user.edit.added.append(self._name)
            user.edit.folders.append(layout.folder_of(member))
            self.members.add(member)

    def uses(self) -> Iterator[Use]:
        component = archive_component(self._space, self._runtime, self._shim.archive)
        return ((component, "bundled", member) for member in sorted(self.members))

    def commands(self, tree: str, python: str) -> Iterator[list[str]]:
        """They run in the root, after patchelf."""
        space = self._space
        shim = self._shim
        space.write(_REFUSED, "")
        link = [python, "-IS", space.provide(shim.script), *shim.arguments]
        for member in sorted(self.members):
            report = f"{paths.STEP}/{_REFUSED}"
            yield [*link, f"{tree}/{member}", self._name, report, *self._symbols]
        edit = [python, "-IS", space.provide(_EDITOR)]
        for user in self._users:
            yield [*edit, f"{tree}/{user.edit.member}", self._name, shim.library, *user.versions]

    def require_linked(self) -> None:
        """After `commands` have failed: raises if a symbol is to blame."""
        lines = self._space.read(_REFUSED).splitlines()
        reasons = {symbol: why for symbol, _, why in (line.partition(" ") for line in lines)}
        for user in self._users:
            for symbol in user.symbols:
                if symbol.name in reasons:
                    arch = self._policy.platform.arch
                    hint = glibc_advice(arch, [(symbol.library, symbol.version)])
                    raise self._refusal(user, symbol, reasons[symbol.name], hint)

    def _refusal(self, user: _User, symbol: Import, reason: str, hint: str) -> Error:
        tag = self._policy.platform.tag
        return Error(
            f"{user.edit.member} needs {symbol}, which {tag} does not allow: {reason}",
            f"{hint}; or pick an older version of the library, or build it in before-all",
        )


def plan_shims(
    space: Workspace, edits: Sequence[Edit], distribution: str, policy: Policy
) -> list[ShimPlan]:
    """Those that the wheel needs. Their users' edits get the link to them."""
    plans = []
    for part in space.toolchain.parts:
        for shim in part.shims:
            if users := list(_users(shim, edits, policy)):
                plans.append(ShimPlan(space, shim, part.runtimes[0], policy, users))
    for plan in plans:
        plan.attach(distribution)
    return plans


def _users(shim: Shim, edits: Sequence[Edit], policy: Policy) -> Iterator[_User]:
    for edit in edits:
        elf = edit.elf
        # A program can hold its own copies of the runtime's data, so verify refuses it instead.
        if shim.library not in elf.needed or elf.is_program:
            continue
        symbols = [each for each in policy.too_new_imports(elf) if each.library == shim.library]
        versions = [name for each, name in policy.too_new_versions(elf) if each == shim.library]
        if not any(soname.startswith(_STEM) for soname in elf.needed):
            symbols += [Import(name, "", shim.library) for name in shim.implied(elf)]
        if symbols or versions:
            yield _User(edit, symbols, versions)
