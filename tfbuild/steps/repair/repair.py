"""The repair stage: bundle, strip, set rpaths, name and tag, then pack the same way every time."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from tfbuild.archives import extract_zip
from tfbuild.driver.checks.preflight import require_dependencies
from tfbuild.driver.job import Job
from tfbuild.errors import UsageError
from tfbuild.executors.base import Command
from tfbuild.locks.inputs import Declared, declared_in
from tfbuild.parts.cuda import gpu_code
from tfbuild.parts.rust.components import crate_components, crate_licenses, other_toolchains
from tfbuild.steps import naming
from tfbuild.steps.build.compile_failures import compile_failures
from tfbuild.steps.build_space import BuildSpace
from tfbuild.steps.repair import suppliers, symbols
from tfbuild.steps.repair.builder_paths import check_builder_paths
from tfbuild.steps.repair.certificates import use_system_certificates
from tfbuild.steps.repair.components import chosen_components, implicit_components, missing_licenses
from tfbuild.steps.repair.library_search import LibrarySearch, library_path
from tfbuild.steps.repair.openmp import check_openmp
from tfbuild.steps.repair.shims import ShimPlan, plan_shims
from tfbuild.steps.workspace import compilers, diagnosis
from tfbuild.steps.workspace.installed_wheels import InstalledWheels
from tfbuild.toolchain import paths
from tfbuild.toolchain.system_symbols import exports_of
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


def repair(job: Job, space: BuildSpace, raw: Path) -> Repaired:
    """Turns the backend's wheel into one that stands alone under the target's tag."""
    declared = declared_in(read_metadata(raw), job.target)
    policy = build_policy(job.target.platform)
    # This may run the project's code, which must not see the unpacked wheel.
    search = LibrarySearch(space, library_path(space), declared.dependencies)
    tree = space.writable(_TREE)
    extract_zip(raw, tree)
    installed = suppliers.with_named_suppliers(job, declared, search.wheels)
    bundler = _bundle(job, space, search, installed, declared, raw.name)
    from_wheels = bundler.left_outside - suppliers.supplied_by_toolchain(job).keys()
    linked = suppliers.linked_versions(search.wheels, from_wheels)
    gpus = gpu_code.declared_architectures(job, bundler, tree)
    trace = compilers.trace(space)
    if space.installed:
        trace.update((space.installed / "trace").read_text().splitlines())
    python_tag = _true_python_tag(job, raw.name, bundler)
    retagged = identity.retag(tree, raw.name, job.target.platform.tag, python_tag)
    file_name, stale_lookups = _rename(job, tree, retagged)
    bundler.follow_rename(identity.dist_info(tree).with_suffix(".data").name)
    make_programs_executable(tree, bundler.edits)
    mended = {edit.member for edit in bundler.edits if use_system_certificates(tree / edit.member)}
    shims = plan_shims(space, bundler.edits, escape(declared.name), policy)
    uses = list(chosen_components(space, bundler, search.wheels, trace))
    findings = [
        *_unused_patterns(job, bundler),
        *stale_lookups,
        *suppliers.check_bundled(bundler, tree, search.wheels, declared),
        *suppliers.bound_linked(job.target, tree, declared, search.wheels, linked),
        *gpu_code.check_compiled(job, bundler, tree, gpus),
        *missing_licenses(space, bundler, uses),
        *check_builder_paths(space, bundler, tree, mended),
        *other_toolchains(job, trace),
        *check_openmp(bundler, trace),
        *symbols.check_symbols(job.target.settings, bundler, tree),
    ]
    uses += crate_components(job, space, trace)
    licenses.write(identity.dist_info(tree), crate_licenses(space, trace))
    uses += [use for shim in shims for use in shim.uses()]
    _record_origins(space, bundler, uses, file_name, gpus, linked)
    raw.unlink()
    path = _edit_and_pack(job, space, bundler, shims, file_name)
    bundled = sorted(member for _, how, member in uses if how == "bundled")
    findings = waived(findings, job.target.settings.waive)
    return Repaired(path, bundled, bundler.left_outside, trace, findings, installed, gpus)


def _bundle(
    job: Job,
    space: BuildSpace,
    search: LibrarySearch,
    installed: list[InstalledWheels],
    declared: Declared,
    file_name: str,
) -> Bundler:
    tree, platform = space.writable(_TREE), job.target.platform
    dependencies = identity.dependency_names(tree)
    require_dependencies(job.target.settings, declared.name, dependencies)
    from_toolchain = suppliers.supplied_by_toolchain(job)
    chosen = suppliers.supplied_by_wheels(job.target, installed)
    supplied = {library: folder for library, (folder, _) in from_toolchain.items()} | chosen
    system_exports = partial(exports_of, job.machine, platform)
    sources = LibrarySources(search.find, system_exports, supplied, job.target.settings.exclude)
    bundler = Bundler(tree, escape(declared.name), build_policy(platform), sources)
    if not bundler.has_code:
        if space.read("failed-extensions"):
            (reason,) = compile_failures(space, set())
            raise UsageError(f"{file_name} holds no compiled code; {reason.message}", reason.hint)
        raise UsageError(
            f"{file_name} holds no {platform.arch} code",
            "build a pure-Python project with `python -m build`; "
            f"if this one should compile something, {job.log} tells why it did not",
        )
    bundler.run()
    needed = {
        from_toolchain[library][1]
        for library in bundler.left_outside & from_toolchain.keys() - chosen.keys()
    }
    met = dependencies | search.depended_on
    missing = sorted((each.name, Version(each.version)) for each in needed if each.name not in met)
    if missing:
        identity.add_dependencies(tree, [f"{name}~={v.major}.{v.minor}" for name, v in missing])
    return bundler


def _record_origins(
    space: BuildSpace,
    bundler: Bundler,
    uses: list[Use],
    file_name: str,
    gpus: tuple[str, ...],
    linked: Mapping[str, str],
) -> None:
    """Writes the licence files and the SBOM."""
    folder, name = identity.dist_info(space.writable(_TREE)), parse_name(file_name)
    licenses.write(folder, (component for component, _, _ in uses))
    has_bundled = any(how == "bundled" for _, how, _ in uses)
    # A wheel that was repaired before knows more of its origins than this build does.
    if has_bundled or not (folder / "sboms" / sbom.FILE_NAME).exists():
        uses = [*uses, *implicit_components(space, bundler)]
        sbom.write(folder, name.distribution, name.version, uses, gpus, linked)


def _unused_patterns(job: Job, bundler: Bundler) -> Iterator[Finding]:
    for pattern in job.target.settings.exclude:
        if not any(pattern_matches(pattern, library) for library in bundler.left_outside):
            yield warning(
                "library", f"the exclude pattern {pattern} matches nothing that is needed"
            )


def _true_python_tag(job: Job, file_name: str, bundler: Bundler) -> str:
    """For a wheel that claims to need no ABI, and uses Python's C API. Empty for any other."""
    users = [e.member for e in bundler.edits if e.elf.python_imports and not e.elf.is_program]
    if not users or any(tag.abi != "none" for tag in parse_name(file_name).tags):
        return ""
    abi = job.target.python.abi
    is_stable = all(layout.abi_suffix(member) == "abi3" for member in users)
    tag = f"{abi.removesuffix('t')}-{'abi3' if is_stable else abi}"
    events.note(f"tagged {tag}, as {users[0]} uses Python's C API", job.target.id)
    return tag


def _rename(job: Job, tree: Path, file_name: str) -> tuple[str, list[Finding]]:
    """The new file name, and findings if the wheel's code still asks for the old name."""
    old = parse_name(file_name)
    name, version = naming.identity(job.target, old.distribution, old.version)
    if (name, version) == (old.distribution, old.version):
        return file_name, []
    findings = []
    if canonicalize_name(name) != old.distribution:
        remedy = (
            'variant-mark = "local"' if job.target.mark == "name" else 'nightly-name = "{name}"'
        )
        findings = list(own_name.check_lookups(tree, old.distribution, name, f"set {remedy}"))
    return identity.rename(tree, file_name, name, version), findings


def _edit_and_pack(
    job: Job, space: BuildSpace, bundler: Bundler, shims: list[ShimPlan], file_name: str
) -> Path:
    tree = space.writable(_TREE)
    appended = {edit.member: payload.find(tree / edit.member, edit.elf) for edit in bundler.edits}
    commands: list[list[str]] = []
    for edit in bundler.edits:
        file = f"{_TREE}/{edit.member}"
        commands += symbols.saving_commands(space, edit, tree, file)
        # strip drops appended data, and can break what patchelf has rearranged, so it goes first.
        if (
            job.target.settings.strip
            and edit.elf.has_symbols_to_strip
            and not appended[edit.member]
        ):
            commands.append([f"{paths.DEVTOOLSET}/bin/strip", "--strip-unneeded", file])
        if arguments := edit.patchelf_arguments():
            commands.append(["/usr/bin/patchelf", *arguments, file])
    python = f"{job.toolchain.native_python.path}/bin/python3"
    for shim in shims:
        commands += shim.commands(_TREE, python)
    script, epoch = space.provide(Path(pack.__file__)), str(job.run.source_date_epoch)
    remove(space.step / file_name)
    commands.append([python, "-IS", script, _TREE, f"{paths.STEP}/{file_name}", epoch])
    space.write("repair.sh", "\n".join(map(shlex.join, commands)))
    start = space.log_size()
    space.write_log("--- repair")
    if status := space.execute(
        Command(("/bin/bash", "-e", f"{paths.STEP}/repair.sh"), log=job.log)
    ):
        for shim in shims:
            shim.require_linked()
        raise diagnosis.failed("repair", status, job.log, start)
    for member, data in appended.items():
        if data:
            payload.require_unmoved(tree / member, member, data)
    return space.step / file_name
