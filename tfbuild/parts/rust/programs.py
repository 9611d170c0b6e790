"""The programs that a step finds before Rust's own: cargo, rustc, and a stand-in for rustup."""

import shutil
from pathlib import Path

from tfbuild.parts.rust.layout import CARGO, Rust
from tfbuild.toolchain.recipe_steps import write

_HERE = Path(__file__).parent
# For curl's stand-in: it answers a request for rustup's installer with ours.
CURL_RULE = f"""if [[ $* =~ https?://(sh.rustup.rs/?|static.rust-lang.org/rustup[^ ]*) ]]; then
  address=${{BASH_REMATCH[0]}} installer=rustup-init
  [[ $address == *.sh ]] && installer+=.sh
  exec "$curl" "${{@/"$address"/file://{CARGO}/$installer}}" --proto =file
fi
"""


def install(folder: Path, cargo_home: Path, rust: Rust, python: str) -> None:
    """`folder` is to be mounted at CARGO. `cargo_home` gets what rustup would put there."""
    shutil.copytree(_HERE / "inside", folder / "launcher", ignore=shutil.ignore_patterns("*.pyc"))
    start = f"#!/bin/bash\nrust={rust.layer.path} version={rust.version} python={python}\n"
    for script in (_HERE / "scripts").iterdir():
        write(folder / "bin" / script.stem, start + script.read_text("utf-8"), 0o755)
        redirect = f'#!/bin/sh\nexec {CARGO}/bin/{script.stem} "$@"\n'
        write(cargo_home / "bin" / script.stem, redirect, 0o755)
    for name in ("rustup-init", "rustup-init.sh"):
        shutil.copyfile(cargo_home / "bin/rustup-init", folder / name)
    write(cargo_home / "env", "# Rust is on PATH already.\n")
