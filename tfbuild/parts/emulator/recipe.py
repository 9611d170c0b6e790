"""The recipe for qemu."""

from pathlib import Path

from tfbuild.toolchain.recipe_steps import drop, write


def emulator(folder: Path, path: str) -> None:
    """Adds `emulate`, through which every ARM64 program starts."""
    script = f"""#!/bin/sh
# emulate ARGV0 PROGRAM [ARGUMENT...]
exec {path}/bin/qemu-execve-aarch64 -cpu "${{TFBUILD_EMULATED_CPU:-cortex-a53}}" -0 "$@"
"""
    drop(folder, "share", "*-conda-linux-gnu", "include")
    write(folder / "emulate", script, 0o755)
