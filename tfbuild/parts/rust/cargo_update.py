"""Having cargo resolve a workspace. It runs on the host, and none of the project's code does."""

import os
from collections.abc import Sequence
from pathlib import Path

from tfbuild.client_settings import cargo
from tfbuild.errors import Error
from tfbuild.network import offline_error
from tfbuild.network.certificates import ca_bundle
from tfbuild.network.http import proxy_variables
from tfbuild.parts.rust.layout import Rust
from tfbuild.parts.rust.workspaces import LOCK, MANIFEST, CargoWorkspace
from tfbuild.project.snapshot import Snapshot
from tfbuild.resolve import git_checkouts
from tfbuild.resolve.requirements import Requirements
from tfbuild.toolchain.recipe_steps import write
from tfbuild.util import events, process
from tfbuild.util.redaction import redact
from tfbuild.util.text import read_text

_TIME_LIMIT = 30 * 60


def update(
    rust: Rust,
    requirements: Requirements,
    snapshot: Snapshot,
    workspace: CargoWorkspace,
    old: str = "",
    freed: Sequence[str] = (),
) -> str:
    """The text of its lock. The pins of `old` stay where they fit, but for those in `freed`."""
    machine = requirements.resolver.machine
    project = requirements.project
    assert project is not None
    if machine.network.offline:
        raise offline_error(f"the crates that {workspace.file(MANIFEST)} needs")
    if requirements.target.settings.exclude_newer:
        events.warn("exclude-newer does not hold for crates; commit a Cargo.lock to choose them")
    programs = machine.store.folder_of(rust.layer) / "bin"
    with machine.cache.scratch() as scratch, events.activity(workspace.file(MANIFEST), "resolve"):
        snapshot.freeze().only(snapshot.files).copy_to(scratch / "source")
        folder = scratch / "source" / workspace.folder
        if old:
            write(folder / LOCK, old)
        env = _environment(cargo.read_settings(project.folder), scratch / "home", programs)
        command = [str(programs / "cargo"), "update", f"--manifest-path={folder / MANIFEST}"]
        _run([*command, "--workspace"], env, scratch / "source")
        if freed:
            _run([*command, *(f"--package={each}" for each in freed)], env, scratch / "source")
        return read_text(folder / LOCK)


def _environment(settings: cargo.CargoSettings, home: Path, programs: Path) -> dict[str, str]:
    """Of all settings, only those that say where crates are. Others could name a program."""
    import tomlkit

    config = {
        "source": settings.sources,
        "registries": {name: {"index": url} for name, url in settings.indexes.items()},
        "registry": {"global-credential-providers": ["cargo:token"]},
        "http": {"cainfo": ca_bundle()},
        "net": {"git-fetch-with-cli": True},
        "resolver": {"incompatible-rust-versions": "fallback"},
    }
    write(home / "config.toml", tomlkit.dumps(config))
    host = git_checkouts.environment("") | proxy_variables(settings.connection)
    env = {name: value for name, value in host.items() if not name.startswith(("CARGO", "RUST"))}
    for name, index in settings.indexes.items():
        if token := settings.token_for(index):
            env[f"CARGO_REGISTRIES_{cargo.variable_name(name)}_TOKEN"] = token
    return env | {"CARGO_HOME": str(home), "RUSTC": str(programs / "rustc")}


def _run(command: list[str], env: dict[str, str], source: Path) -> None:
    try:
        # cargo would read the settings of the folder that it starts in.
        finished = process.run(command, env=env, cwd=Path(os.sep), timeout=_TIME_LIMIT)
    except process.TimedOut:
        raise Error("cargo timed out resolving the crates", "check the registry") from None
    if finished.status:
        cause = finished.error_text.partition("error: ")[2] or finished.error_text
        raise Error(
            redact(f"cannot resolve the crates: {cause.replace(f'{source}/', '')}"),
            "correct Cargo.toml, or commit a Cargo.lock",
        )
