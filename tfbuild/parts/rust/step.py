"""Giving a workspace its crates and a cargo that needs no network, and telling what it linked."""

from collections.abc import Set
from pathlib import Path

import msgspec

from tfbuild.client_settings import cargo
from tfbuild.client_settings.cargo import CRATES_IO_SOURCE
from tfbuild.parts.rust import musl_std, programs
from tfbuild.parts.rust.components import crate_components, crate_licenses, other_toolchains
from tfbuild.parts.rust.cpu_flags import like_gcc
from tfbuild.parts.rust.layout import (
    CARGO,
    CRATES,
    CRATES_ROLE,
    OPTIONS,
    SOURCES_FILE,
    Rust,
    rust_in,
    triple,
)
from tfbuild.steps.extension import Inspection, StepExtension
from tfbuild.steps.workspace import compilers, stand_ins
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain.recipe_steps import write
from tfbuild.util.digests import digest
from tfbuild.util.serialize import to_json
from tfbuild.wheels.bundle import Bundler


class RustStep(StepExtension):
    def configure(self, space: Workspace) -> None:
        settings = space.target.settings
        # These also reach a Rust that `tool` or a hook brings.
        if settings.keeps_symbols:
            space.export({"CARGO_PROFILE_RELEASE_STRIP": "none", "MATURIN_STRIP": "false"})
        if settings.debug_symbols:
            space.export({"CARGO_PROFILE_RELEASE_DEBUG": "true"})
        if rust := rust_in(space.root):
            _set_up_cargo(space, rust)

    def inspect(
        self, space: Workspace, bundler: Bundler, tree: Path, trace: Set[str]
    ) -> Inspection:
        rust = rust_in(space.root)
        if rust is None:
            return Inspection()
        return Inspection(
            findings=tuple(other_toolchains(rust, trace)),
            uses=tuple(crate_components(space, rust, trace)),
            licenses=tuple(crate_licenses(space, trace)),
        )

    def cpu_flags(self, trace: Set[str], arch: str) -> str:
        lines = compilers.traced(trace, "rust-cpu")
        return max((like_gcc(line, arch) for line in lines), default="")


EXTENSION = RustStep()


def _set_up_cargo(space: Workspace, rust: Rust) -> None:
    folder = space.services.cache.folder()
    write(folder / "config.toml", _cargo_config(space))
    write(folder / "launcher.json", to_json(_launcher_settings(space, rust)))
    python = f"{space.toolchain.native_python.path}/bin/python3"
    programs.install(folder, space.tmp / ".cargo", rust, python)
    space.write(stand_ins.CURL_RULE.format("rustup"), programs.CURL_RULE)
    space.mount(CARGO, folder)
    space.mount(CRATES, space.context.trees[CRATES_ROLE])
    space.export({"CARGO_BUILD_JOBS": str(space.services.cores.count)})
    if space.target.platform.is_musl:
        musl_std.mount_std(space, rust)
    if space.toolchain.is_cross:
        # Corrosion does not read CARGO_BUILD_TARGET.
        target = triple(space.target.platform)
        compilers.set_cmake_variables(space, {"Rust_CARGO_TARGET": target})


def _cargo_config(space: Workspace) -> str:
    """The settings that lead cargo to the crates."""
    import tomlkit  # slow to import, and every build imports this module

    options = space.action.parts[OPTIONS]
    listing = (space.context.trees[CRATES_ROLE] / SOURCES_FILE).read_bytes()
    subfolders = msgspec.json.decode(listing, type=dict[str, str])
    sources: dict[str, dict[str, str]] = {}
    for number, (source, subfolder) in enumerate(subfolders.items()):
        name = options["source names"][source] or f"tfbuild-locked-{number}"
        location = {} if source == CRATES_IO_SOURCE else cargo.source_table(source)
        sources[name] = location | {"replace-with": f"tfbuild-{number}"}
        sources[f"tfbuild-{number}"] = {"directory": f"{CRATES}/{subfolder}"}
    return tomlkit.dumps(
        {
            "source": sources,
            "registries": {name: {"index": url} for name, url in options["registries"].items()},
            "net": {"offline": not space.target.settings.allow_network},
        }
    )


def _launcher_settings(space: Workspace, rust: Rust) -> dict[str, object]:
    target = space.target
    settings = target.settings
    level = target.cpu_level
    if level and target.platform.arch != "x86_64":
        space.warn(
            f"cpu-level {level} does not reach rustc, which has no such levels for ARM64; "
            "name its features in RUSTFLAGS"
        )
        level = ""
    layers = [layer.key for layer in space.root.layers if not layer.path.startswith("/opt/python/")]
    source = space.action.source
    assert source is not None
    return {
        "rustc": f"{rust.layer.path}/bin/rustc",
        "flags": [f"-Ctarget-cpu={level}"] if level else [],
        "defaults": {triple(target.platform): musl_std.FLAGS} if target.platform.is_musl else {},
        "toolchain": digest(space.action.tfbuild, layers, settings.copt, settings.linkopt),
        "source": digest(
            source.files, source.git, settings.download, settings.before_all, settings.before_build
        ),
    }
