"""The repair stage: bundle, strip, set rpaths, name and tag, then pack the same way every time."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from tfbuild.archives import extract_zip
from tfbuild.errors import UsageError
from tfbuild.executors.base import Command
from tfbuild.locks.declared import Declared, declared_in, require_suppliers_declared
from tfbuild.plan import Target
from tfbuild.steps import naming
from tfbuild.steps.build.compile_failures import compile_failures
from tfbuild.steps.extension import step_extensions
from tfbuild.steps.repair import suppliers, symbols
from tfbuild.steps.repair.builder_paths import check_builder_paths
from tfbuild.steps.repair.certificates import use_system_certificates
from tfbuild.steps.repair.components import chosen_components, implicit_components, missing_licenses
from tfbuild.steps.repair.library_search import LibrarySearch, library_path
from tfbuild.steps.repair.openmp import check_openmp
from tfbuild.steps.repair.shims import ShimPlan, plan_shims
from tfbuild.steps.workspace import compilers
from tfbuild.steps.workspace.installed_wheels import InstalledWheels
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain import paths
from tfbuild.util import events
from tfbuild.util.trees import remove
from tfbuild.wheels import identity, layout, licenses, own_name, pack, payload, sbom
from tfbuild.wheels.bundle import Bundler, LibrarySources
from tfbuild.wheels.findings import Finding, waived, warning
from tfbuild.wheels.modes import make_programs_executable
from tfbuild.wheels.policy import build_policy, pattern_matches
from tfbuild.wheels.sbom import Use
from tfbuild.wheels.wheel import escape, parse_name, read_metadata

_TREE = "/run/wheel"


@dataclass(frozen=True)
class Repaired:
    """A repaired wheel, and what repair learned on the way."""

    path: Path
    bundled: list[str]
    left_outside: set[str]
    trace: set[str]
    findings: list[Finding]
    suppliers: list[InstalledWheels]
    gpu_architectures: tuple[str, ...]  # that it must have code for


def repair(space: Workspace, raw: Path) -> Repaired:
    """Turns the backend's wheel into one that stands alone under the target's tag."""
    target = space.target
    declared = declared_in(read_metadata(raw), target)
    policy = build_policy(target.platform)
    # This may run the project's code, which must not see the unpacked wheel.
    search = LibrarySearch(space, library_path(space), declared.dependencies)
    tree = space.writable(_TREE)
    extract_zip(raw, tree)
    installed = suppliers.with_named_suppliers(space, declared, search.wheels)
    bundler = _bundle(space, search, installed, declared, raw.name)
    from_wheels = bundler.left_outside - suppliers.supplied_by_toolchain(space).keys()
    linked = suppliers.linked_versions(search.wheels, from_wheels)
    trace = compilers.trace(space)
    if before_all := space.context.before_all:
        trace.update((before_all.folder / "trace").read_text().splitlines())
    python_tag = _true_python_tag(target, raw.name, bundler)
    retagged = identity.retag(tree, raw.name, target.platform.tag, python_tag)
    file_name, stale_lookups = _rename(target, tree, retagged)
    bundler.follow_rename(identity.dist_info(tree).with_suffix(".data").name)
    make_programs_executable(tree, bundler.edits)
    mended = {edit.member for edit in bundler.edits if use_system_certificates(tree / edit.member)}
    shims = plan_shims(space, bundler.edits, escape(declared.name), policy)
    uses = list(chosen_components(space, bundler, search.wheels, trace))
    findings = [
        *_unused_patterns(target, bundler),
        *stale_lookups,
        *suppliers.check_bundled(bundler, tree, search.wheels, declared),
        *suppliers.bound_linked(target, tree, declared, search.wheels, linked),
        *missing_licenses(space, bundler, uses),
        *check_builder_paths(space, bundler, tree, mended),
        *check_openmp(bundler, trace),
        *symbols.check_symbols(target.settings, bundler, tree),
    ]
    gpus: tuple[str, ...] = ()
    for extension in step_extensions():
        inspection = extension.inspect(space, bundler, tree, trace)
        findings += inspection.findings
        uses += inspection.uses
        gpus += inspection.gpu_architectures
        licenses.write(identity.dist_info(tree), inspection.licenses)
    uses += [use for shim in shims for use in shim.uses()]
    _record_origins(space, bundler, uses, file_name, gpus, linked)
    raw.unlink()
    path = _edit_and_pack(space, bundler, shims, file_name)
    bundled = sorted(member for _, how, member in uses if how == "bundled")
    findings = waived(findings, target.settings.waive)
    return Repaired(path, bundled, bundler.left_outside, trace, findings, installed, gpus)


def _bundle(
    space: Workspace,
    search: LibrarySearch,
    installed: list[InstalledWheels],
    declared: Declared,
    file_name: str,
) -> Bundler:
    target = space.target
    platform = target.platform
    tree = space.writable(_TREE)
    dependencies = identity.dependency_names(tree)
    require_suppliers_declared(target.settings, declared.name, dependencies)
    from_toolchain = suppliers.supplied_by_toolchain(space)
    chosen = suppliers.supplied_by_wheels(target, installed)
    supplied = {library: folder for library, (folder, _) in from_toolchain.items()} | chosen
    system_exports = partial(space.context.system_symbols.exports_of, platform)
    sources = LibrarySources(search.find, system_exports, supplied, target.settings.exclude)
    bundler = Bundler(tree, escape(declared.name), build_policy(platform), sources)
    if not bundler.has_code:
        if space.read("failed-extensions"):
            (reason,) = compile_failures(space, set())
            raise UsageError(f"{file_name} holds no compiled code; {reason.message}", reason.hint)
        raise UsageError(
            f"{file_name} holds no {platform.arch} code",
            "build a pure-Python project with `python -m build`; "
            f"if this one should compile something, {space.log} tells why it did not",
        )
    bundler.run()
    needed = {
        from_toolchain[library][1]
        for library in bundler.left_outside & from_toolchain.keys() - chosen.keys()
    }
    met = dependencies | search.depended_on
    missing = sorted(
        (soname.name, Version(soname.version)) for soname in needed if soname.name not in met
    )
    if missing:
        identity.add_dependencies(tree, [f"{name}~={v.major}.{v.minor}" for name, v in missing])
    return bundler


def _record_origins(
    space: Workspace,
    bundler: Bundler,
    uses: list[Use],
    file_name: str,
    gpus: tuple[str, ...],
    linked: Mapping[str, str],
) -> None:
    """Writes the licence files and the SBOM."""
    folder = identity.dist_info(space.writable(_TREE))
    name = parse_name(file_name)
    licenses.write(folder, (component for component, _, _ in uses))
    has_bundled = any(how == "bundled" for _, how, _ in uses)
    # A wheel that was repaired before knows more of its origins than this build does.
    if has_bundled or not (folder / "sboms" / sbom.FILE_NAME).exists():
        uses = [*uses, *implicit_components(space, bundler)]
        sbom.write(folder, name.distribution, name.version, uses, gpus, linked)


def _unused_patterns(target: Target, bundler: Bundler) -> Iterator[Finding]:
    for pattern in target.settings.exclude:
        if not any(pattern_matches(pattern, library) for library in bundler.left_outside):
            yield warning(
                "library", f"the exclude pattern {pattern} matches nothing that is needed"
            )


def _true_python_tag(target: Target, file_name: str, bundler: Bundler) -> str:
    """For a wheel that claims to need no ABI, and uses Python's C API. Empty for any other."""
    users = [e.member for e in bundler.edits if e.elf.python_imports and not e.elf.is_program]
    if not users or any(tag.abi != "none" for tag in parse_name(file_name).tags):
        return ""
    abi = target.python.abi
    is_stable = all(layout.abi_suffix(member) == "abi3" for member in users)
    tag = f"{abi.removesuffix('t')}-{'abi3' if is_stable else abi}"
    events.note(f"tagged {tag}, as {users[0]} uses Python's C API", target.id)
    return tag


def _rename(target: Target, tree: Path, file_name: str) -> tuple[str, list[Finding]]:
    """The new file name, and findings if the wheel's code still asks for the old name."""
    old = parse_name(file_name)
    name, version = naming.identity(target, old.distribution, old.version)
    if (name, version) == (old.distribution, old.version):
        return file_name, []
    findings = []
    if canonicalize_name(name) != old.distribution:
        remedy = 'variant-mark = "local"' if target.mark == "name" else 'nightly-name = "{name}"'
        findings = list(own_name.check_lookups(tree, old.distribution, name, f"set {remedy}"))
    return identity.rename(tree, file_name, name, version), findings


def _edit_and_pack(
    space: Workspace, bundler: Bundler, shims: list[ShimPlan], file_name: str
) -> Path:
    tree = space.writable(_TREE)
    appended = {edit.member: payload.find(tree / edit.member, edit.elf) for edit in bundler.edits}
    commands: list[list[str]] = []
    for edit in bundler.edits:
        file = f"{_TREE}/{edit.member}"
        commands += symbols.saving_commands(space, edit, tree, file)
        # strip drops appended data, and can break what patchelf has rearranged, so it goes first.
        if (
            space.target.settings.strip
            and edit.elf.has_symbols_to_strip
            and not appended[edit.member]
        ):
            commands.append([f"{paths.DEVTOOLSET}/bin/strip", "--strip-unneeded", file])
        if arguments := edit.patchelf_arguments():
            commands.append(["/usr/bin/patchelf", *arguments, file])
    python = f"{space.toolchain.native_python.path}/bin/python3"
    for shim in shims:
        commands += shim.commands(_TREE, python)
    commands.append(_pack_command(space, file_name))
    space.write("repair.sh", "\n".join(map(shlex.join, commands)))
    start = space.log_size()
    space.write_log("--- repair")
    if status := space.execute(
        Command(("/bin/bash", "-e", f"{paths.STEP}/repair.sh"), log=space.log)
    ):
        for shim in shims:
            shim.require_linked()
        raise space.failure("repair", status, start)
    for member, data in appended.items():
        if data:
            payload.require_unmoved(tree / member, member, data)
    return space.step / file_name


def _pack_command(space: Workspace, file_name: str) -> list[str]:
    """It runs in the root, as the host's zlib may give other bytes."""
    python = f"{space.toolchain.native_python.path}/bin/python3"
    script = space.provide(Path(pack.__file__))
    remove(space.step / file_name)
    epoch = str(space.action.source_date_epoch)
    return [python, "-IS", script, _TREE, f"{paths.STEP}/{file_name}", epoch]


def repack(space: Workspace, file_name: str, platform_tag: str) -> Path:
    """The wheel that `repair` made in this workspace, with other platform tags."""
    file_name = identity.retag(space.writable(_TREE), file_name, platform_tag)
    start = space.log_size()
    if status := space.execute(Command(tuple(_pack_command(space, file_name)), log=space.log)):
        raise space.failure("repair", status, start)
    return space.step / file_name
