"""Finding that a project has Rust, and giving its builds their Cargo locks and crates."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from packaging.version import Version

from tfbuild.client_settings import cargo
from tfbuild.client_settings.cargo import CRATES_IO, CargoSettings
from tfbuild.client_settings.model import without_login
from tfbuild.engines.trees import Tree
from tfbuild.locks.folder import LockFolder
from tfbuild.locks.lock_diff import version_moves
from tfbuild.parts.rust import detection
from tfbuild.parts.rust.cargo_lock import crates_in
from tfbuild.parts.rust.cargo_pins import CargoPins, stored_files
from tfbuild.parts.rust.crates import vendor
from tfbuild.parts.rust.layout import (
    CRATES_ROLE,
    OPTIONS,
    STD_CRATES_ROLE,
    STD_SOURCE,
    Rust,
    has_rust,
)
from tfbuild.plan import brings
from tfbuild.project.metadata import Project
from tfbuild.project.snapshot import Snapshot
from tfbuild.resolve.extension import (
    PartInputs,
    PartLocks,
    ResolveExtension,
    build_hooks_of,
    tools_of,
)
from tfbuild.resolve.requirements import Requirements
from tfbuild.settings.config import Config, assign
from tfbuild.settings.model import specs
from tfbuild.util.digests import digest


class RustResolving(ResolveExtension):
    language = "rust"
    inherited_settings = ("rust",)
    build_variables = (
        r"RUSTFLAGS|MATURIN_PEP517_ARGS|CARGO_(PROFILE_\w+|(BUILD|ENCODED)_RUSTFLAGS)"
        r"|SETUPTOOLS_RUST_\w+|PYO3_(?!PYTHON)\w+"
    )
    machine_variables = "(CARGO|RUSTUP)_HOME"

    def is_needed_by(self, project: Project) -> bool:
        return detection.needs_rust(project)

    def is_wanted(self, project: Project, config: Config) -> bool:
        if config.values_of("rust"):
            return True
        hooks = build_hooks_of(config)
        downloads_it = any(config.values_of("allow-network")) and "rustup" in " ".join(hooks)
        if brings(tools_of(config), self.language) or downloads_it:
            return False
        return self.is_needed_by(project) or any(map(detection.runs_rust, hooks))

    def default_settings(self, project: Project, config: Config) -> Config:
        is_used = any(self.language in languages for languages in config.values_of("language"))
        file = detection.rust_toolchain_file(project)
        if is_used and file and not config.origins("rust"):
            return Config((assign(specs()["rust"], detection.rust_version_in(file), file.name),))
        return Config(())

    def inputs(self, requirements: Requirements, snapshot: Snapshot) -> PartInputs:
        if requirements.project is None or not has_rust(requirements.target):
            return PartInputs()
        pins = CargoPins(requirements, snapshot)
        settings = cargo.read_settings(requirements.project.folder)
        crates = [
            crate for crate in pins.crates() if not _is_in_project(crate.source, settings, snapshot)
        ]
        find = partial(vendor, requirements.resolver.machine, settings, crates)
        indexes = (item for item in settings.indexes.items() if item[0] != CRATES_IO)
        options = {
            # cargo refuses a second name for a source that the project's settings have named.
            "source names": {
                crate.source: settings.name_of(crate.source) or "" for crate in crates
            },
            "locks": {name: digest(text) for name, text in pins.texts().items()},
            "registries": {name: without_login(url) for name, url in indexes},
        }
        trees = {CRATES_ROLE: Tree(digest(crates), find)}
        if requirements.target.platform.is_musl:
            trees[STD_CRATES_ROLE] = _crates_of_std(requirements, pins.rust)
        return PartInputs(pins.pinned(), trees, {OPTIONS: options})

    def lock_problems(self, requirements: Requirements, snapshot: Snapshot) -> Iterable[str]:
        return CargoPins(requirements, snapshot).problems()

    def lock(
        self, targets: Sequence[tuple[Requirements, Snapshot]], locks: LockFolder, *, whole: bool
    ) -> PartLocks:
        """One lock serves all targets, so the oldest Rust chooses its crates."""
        old = stored_files(locks)
        files = {} if whole else dict(old)
        all_pins = [CargoPins(*target) for target in targets if has_rust(target[0].target)]
        for pins in sorted(all_pins, key=lambda pins: Version(pins.rust.version), reverse=True):
            files |= pins.files(locks)
        versions = _versions(files)
        return PartLocks(
            files=files,
            obsolete=sorted(old.keys() - files.keys()),
            moves=list(version_moves(_versions(old), versions, "crates")),
            packages=[name for name, _ in versions],
        )


EXTENSION = RustResolving()


def _crates_of_std(requirements: Requirements, rust: Rust) -> Tree:
    """From the machine's registry, as the project's settings may lead to its own crates alone."""
    machine = requirements.resolver.machine

    def find() -> Path:
        lock = machine.store.folder_of(rust.layer) / STD_SOURCE / "Cargo.lock"
        crates = crates_in(lock.read_text("utf-8"), "std's Cargo.lock")
        return vendor(machine, cargo.read_settings(machine.cache.run_folder), crates)

    return Tree(digest(STD_CRATES_ROLE, rust.layer.packages), find)


def _versions(files: Mapping[Path, str]) -> set[tuple[str, str]]:
    crates = (crate for path, text in files.items() for crate in crates_in(text, path.name))
    return {(crate.name, crate.version) for crate in crates}


def _is_in_project(source: str, settings: CargoSettings, snapshot: Snapshot) -> bool:
    """Whether the project ships this source's crates, and its settings lead cargo there."""
    origin = settings.origin_of(source)
    folder = Path(origin.location)
    is_local = origin.kind in ("directory", "local-registry")
    if not is_local or not folder.is_relative_to(snapshot.top):
        return False
    start = f"{folder.relative_to(snapshot.top)}/"
    return any(name.startswith(start) for name in snapshot.files)
