"""Stands in for rustc, so that the compiler cache and the budget of cores reach Rust."""

from __future__ import annotations

import json
import os
import signal
import sys

from . import cores, graph, keys, store
from .call import Call

_STEP = "/run/tfbuild"


def _append(name: str, lines: list[str]) -> None:
    """To one of the files that tfbuild reads after the step. One write keeps the lines whole."""
    with open(f"{_STEP}/{name}", "ab", buffering=0) as file:
        file.write("".join(f"{line}\n" for line in lines).encode(errors="replace"))


def _check_cpu(call: Call) -> None:
    cpu = call.codegen.get("target-cpu")
    if cpu == "native" and os.path.exists(f"{_STEP}/portable"):
        sys.exit("tfbuild: error: -Ctarget-cpu=native would tie the wheel to this machine's CPU")
    if cpu:
        _append("trace", [f"-march={cpu}"])
    features = ",".join(
        option.partition("=")[2]
        for option in call.values("-C")
        if option.replace("_", "-").startswith("target-feature=")
    )
    if (cpu or features) and call.kinds & {"cdylib", "staticlib"} and not call.is_query:
        _append("trace", [f"rust-cpu {cpu or ''} {features}"])


def _trace(call: Call, closure: graph.Closure | None) -> None:
    """Tells tfbuild which crates were compiled, and which of them are in a library or program."""
    names = ("CARGO_PKG_NAME", "CARGO_PKG_VERSION", "CARGO_PKG_LICENSE", "CARGO_MANIFEST_DIR")
    lines = [f"crate {json.dumps([os.environ.get(name, '') for name in names])}"]
    if closure and call.links and not call.runs_in_build:
        lines += [f"linked-crate {folder}" for folder in closure.packages]
    _append("trace", lines)


def _compile(call: Call, settings: dict[str, str]) -> int:
    command = [settings["rustc"], *call.arguments]
    if not call.is_from_cargo:
        return cores.run(command)
    closure = graph.closure_of(call)
    _trace(call, closure)
    if closure:
        graph.write_note(call, closure)
    if not (closure and keys.can_be_cached(call, closure)):
        _append("ccache.log", ["cache_miss"])
        return cores.run(command)
    key = keys.command_key(call, closure, settings["toolchain"], settings["source"])
    with cores.after_twin(key):
        if store.restore(call, key):
            _append("ccache.log", ["preprocessed_cache_hit"])
            return 0
        _append("ccache.log", ["cache_miss"])
        status = cores.run(command)
        if status == 0:
            store.keep(call, key)
        return status


def main() -> None:
    with open("/.cargo/launcher.json") as file:
        settings = json.load(file)
    defaults = settings["defaults"].get(Call(sys.argv[1:]).last("--target"), [])
    call = Call([*defaults, *sys.argv[1:], *settings["flags"]])
    _check_cpu(call)
    if call.is_query or cores.NESTED in os.environ:
        os.execv(settings["rustc"], [settings["rustc"], *call.arguments])
    status = _compile(call, settings)
    if status < 0:
        sys.exit(f"tfbuild: rustc was ended by {signal.Signals(-status).name}")
    sys.exit(status)
