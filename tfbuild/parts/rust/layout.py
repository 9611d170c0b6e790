"""Where a root has Rust, and which one it has."""

from dataclasses import dataclass

from tfbuild.plan import Target
from tfbuild.platforms import Platform
from tfbuild.toolchain.layer import Layer
from tfbuild.toolchain.root import Root

HOME = "/opt/rust"
CARGO = "/.cargo"  # cargo reads settings from here, whichever folder it runs in
CRATES = "/opt/crates"
# In an action: the role of the tree of crates, and the name of this part's options.
CRATES_ROLE = "crates"
STD_CRATES_ROLE = "crates of std"  # for musl
OPTIONS = "rust"
STD_SOURCE = "lib/rustlib/src/rust/library"  # in the layer, for musl
SOURCES_FILE = "sources.json"  # in that tree: the subfolder for each source of the locks


@dataclass(frozen=True)
class Rust:
    """A layer with cargo and rustc in its `bin`."""

    layer: Layer

    @property
    def version(self) -> str:
        return self.layer.packages[0].version


def has_rust(target: Target) -> bool:
    return "rust" in target.settings.language


def rust_in(root: Root) -> Rust | None:
    return next((Rust(layer) for layer in root.layers if layer.path == HOME), None)


def triple(platform: Platform) -> str:
    return platform.triple("unknown")
