"""What cargo's errors in a step's log mean here, and what to do about them."""

from tfbuild.settings.fixes import hint_to_set

_STALE = "run `cargo update --workspace` and commit Cargo.lock; without one, run `tfbuild lock`"
_NEWER_RUST = "choose a newer one with --rust, or move a locked one with `tfbuild lock -P rust`"
HINTS = (
    (
        r"\b(?:cargo|rustc|rustup): (?:command )?not found|can't find Rust compiler"
        r"|No such file or directory: 'cargo'|resolve host: (?:sh\.rustup\.rs|static\.rust-lang)",
        "this step has no Rust; for a build, " + hint_to_set("language", "rust"),
    ),
    (
        r"(\S+@\S+) requires rustc ([\d.]+)"
        r"|package `([^`]+)` cannot be built because it requires rustc ([\d.]+)",
        "{0} needs Rust {1}; "
        + hint_to_set("rust", "{1}")
        + ", or move a locked one with `tfbuild lock -P rust`",
    ),
    (
        r"feature `(edition\d+)` is required|(lock file version \S+) (?:requires|was found)",
        "this Rust is too old for {0}; " + _NEWER_RUST,
    ),
    (
        r"`#!\[feature\]` may not be used on the stable|only accepted on the nightly",
        "the build needs a nightly Rust, and only releases can be had; turn that feature off",
    ),
    (
        r"no matching package named `([^`]+)`|^\s*searched package name: `([^`]+)`"
        r"|failed to select a version for (?:the requirement )?`([^`]+)`"
        r"|failed to load source for dependency `([^`]+)`(?s:.*)offline",
        "Cargo.lock is stale: it does not have {0}; " + _STALE,
    ),
    (
        r"lock file \S+ (?:needs to be updated|because --(?:locked|frozen))",
        "Cargo.lock is stale, and the build forbids cargo to change it; " + _STALE,
    ),
    (
        r"could not find `([^`]+)` in registry|no such (?:sub)?command: `([^`]+)`",
        "cargo cannot install {0} without a network; name its conda-forge package in `tool`",
    ),
)
