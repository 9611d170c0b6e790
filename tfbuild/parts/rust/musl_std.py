"""Rust's standard library for musl, which is compiled from `rust-src` on first use."""

from dataclasses import replace
from pathlib import Path

from tfbuild.parts.rust.layout import CRATES, STD_CRATES_ROLE, Rust, triple
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain.layer import Builder, Layer
from tfbuild.toolchain.part import Fragment
from tfbuild.toolchain.root import Mount

_SCRIPT = Path(__file__).with_name("std") / "rust-std.sh"
# As Alpine's own rustc has it. A module cannot have a libc of its own.
FLAGS = ("-Ctarget-feature=-crt-static", "-Clink-self-contained=no")


def mount_std(space: Workspace, rust: Rust) -> None:
    """The crates are those of the Cargo.lock in `rust`, so the layer's key covers them."""
    name = triple(space.target.platform)
    fragment = sum((part.bootstrap for part in space.toolchain.parts), Fragment((rust.layer,)))
    root = replace(
        fragment.root("builder"), mounts={CRATES: Mount(space.context.trees[STD_CRATES_ROLE])}
    )
    std = Layer(f"rust-std-{name}", "/opt/rust-std", builder=Builder(_SCRIPT, (name,), root))
    space.mount(f"{rust.layer.path}/lib/rustlib/{name}", space.folder_of(std))
