"""Giving a workspace its crates, and a cargo that needs no network."""

from pathlib import Path

from tfbuild.client_settings import cargo
from tfbuild.client_settings.cargo import CRATES_IO, CRATES_IO_SOURCE, CargoSettings
from tfbuild.client_settings.model import without_login
from tfbuild.parts.rust import programs
from tfbuild.parts.rust.cargo_pins import CargoPins
from tfbuild.resolve.requirements import Requirements
from tfbuild.steps.workspace import compilers
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain import paths
from tfbuild.toolchain.part import Rust
from tfbuild.toolchain.recipe_steps import write
from tfbuild.util.digests import digest
from tfbuild.util.own_code import own_code
from tfbuild.util.serialize import to_json


def configure(space: Workspace, requirements: Requirements, *, is_fresh: bool = True) -> None:
    """`is_fresh`: no code has run in the project's copy yet, so tfbuild may write there."""
    rust = space.toolchain.rust
    if rust is None:
        return
    pins = CargoPins(requirements, space.run.snapshot(space.target))
    for name, text in pins.pinned().items():
        # before-all may have only some of the project.
        if is_fresh and (space.source / name).with_name("Cargo.toml").exists():
            write(space.source / name, text)
    folder = space.machine.cache.folder()
    write(folder / "config.toml", _cargo_config(space, pins))
    write(folder / "launcher.json", to_json(_launcher_settings(space, rust)))
    python = f"{paths.python(space.python, space.machine.host)}/bin/python3"
    programs.install(folder, space.tmp / ".cargo", rust, python)
    space.mount(paths.CARGO, folder)
    space.export({"CARGO_BUILD_JOBS": str(space.machine.jobs)})
    if rust.is_cross:
        # Corrosion does not read CARGO_BUILD_TARGET.
        compilers.set_cmake_variables(space, {"Rust_CARGO_TARGET": rust.target})


def _cargo_config(space: Workspace, pins: CargoPins) -> str:
    """Mounts the crates, and returns the settings that lead cargo to them."""
    import tomlkit

    from tfbuild.parts.rust.crates import vendor

    settings = cargo.read_settings(space.run.project.folder)
    crates = [each for each in pins.crates() if not _is_in_project(space, settings, each.source)]
    vendored = vendor(space.machine, settings, crates)
    space.mount(paths.CRATES, vendored.folder)
    sources: dict[str, dict[str, str]] = {}
    for number, (source, subfolder) in enumerate(vendored.sources.items()):
        # cargo refuses a second name for a source that the project's settings have named.
        name = settings.name_of(source) or f"tfbuild-locked-{number}"
        location = {} if source == CRATES_IO_SOURCE else cargo.source_table(source)
        sources[name] = location | {"replace-with": f"tfbuild-{number}"}
        sources[f"tfbuild-{number}"] = {"directory": f"{paths.CRATES}/{subfolder}"}
    indexes = {name: url for name, url in settings.indexes.items() if name != CRATES_IO}
    return tomlkit.dumps(
        {
            "source": sources,
            "registries": {name: {"index": without_login(url)} for name, url in indexes.items()},
            "net": {"offline": not space.target.settings.allow_network},
        }
    )


def _is_in_project(space: Workspace, settings: CargoSettings, source: str) -> bool:
    """Whether the project ships this source's crates, and its settings lead cargo there."""
    origin, snapshot = settings.origin_of(source), space.run.snapshot(space.target)
    folder = Path(origin.location)
    if origin.kind not in ("directory", "local-registry") or not folder.is_relative_to(
        snapshot.top
    ):
        return False
    start = f"{folder.relative_to(snapshot.top)}/"
    return any(name.startswith(start) for name in snapshot.files)


def _launcher_settings(space: Workspace, rust: Rust) -> dict[str, object]:
    target, snapshot = space.target, space.run.snapshot(space.target)
    level = target.cpu_level
    if level and target.platform.arch != "x86_64":
        space.warn(
            f"cpu-level {level} does not reach rustc, which has no such levels for ARM64; "
            "name its features in RUSTFLAGS"
        )
        level = ""
    layers = (each for each in space.root.layers if not each.path.startswith("/opt/python/"))
    settings = target.settings
    return {
        "rustc": f"{rust.layer.path}/bin/rustc",
        "flags": [f"-Ctarget-cpu={level}"] if level else [],
        "toolchain": digest(
            own_code(), [layer.key for layer in layers], settings.copt, settings.linkopt
        ),
        "source": digest(
            (snapshot.digest, snapshot.git_state, settings.download),
            (settings.before_all, settings.before_build),
        ),
    }
