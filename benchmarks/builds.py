"""Times builds. The sides of each comparison take turns."""

import argparse
import functools
import shutil
import sys
import tempfile
import uuid
from pathlib import Path

import cluster
import kernels
import new_machines
import real
import scale
from peer import UV, Peer, make_image
from servers import can_start_docker, docker_engine, nginx_program
from support import environment
from timing import SIX, TFBUILD, TWO, add_comment, call, medians, ours
from unprivileged import unprivileged_runner

THREE = ("3.12", "3.13", "3.14")


def against_the_peer(folder, rounds):
    brotli, kiwi = (real.unpacked(name, folder / name) for name in ("brotli", "kiwisolver"))
    of_brotli, of_kiwi = real.CORPUS["brotli"], real.CORPUS["kiwisolver"]

    def after_an_edit(build):
        add_comment(kiwi / "py/kiwisolver/__init__.py")
        build()

    with docker_engine() as host:
        make_image(folder, SIX, environment(DOCKER_HOST=host))
        peer = Peer(host, folder / "objects")
        ours(brotli, "brotli", SIX)  # fetches all that is needed
        after_an_edit(lambda: ours(kiwi, "kiwisolver", TWO))  # a cached wheel would compile nothing
        medians(
            rounds,
            {
                "kiwisolver, cold: peer tuned": lambda: peer.build(
                    kiwi, TWO, of_kiwi, tuned=True, cold=True
                ),
                "kiwisolver, cold: peer": lambda: peer.build(kiwi, TWO, of_kiwi),
                "kiwisolver, cold: tfbuild": lambda: ours(kiwi, "kiwisolver", TWO, "--no-cache"),
                "kiwisolver, one edit: peer tuned": lambda: after_an_edit(
                    lambda: peer.build(kiwi, TWO, of_kiwi, tuned=True)
                ),
                "kiwisolver, one edit: tfbuild": lambda: after_an_edit(
                    lambda: ours(kiwi, "kiwisolver", TWO)
                ),
                "kiwisolver, unchanged: peer tuned": lambda: peer.build(
                    kiwi, TWO, of_kiwi, tuned=True
                ),
                "kiwisolver, unchanged: tfbuild": lambda: ours(kiwi, "kiwisolver", TWO),
            },
        )
        medians(
            max(1, rounds // 3),  # the peer takes minutes over these
            {
                "brotli, 6 Pythons, cold: peer": lambda: peer.build(brotli, SIX, of_brotli),
                "brotli, 6 Pythons, cold: tfbuild": lambda: ours(
                    brotli, "brotli", SIX, "--no-cache"
                ),
            },
        )


def further_pythons(folder, rounds):
    for name, pythons in (("brotli", SIX), ("pyyaml", SIX[1:])):
        build = functools.partial(ours, real.unpacked(name, folder / name), name)
        build(pythons)  # fetches all that is needed
        cases = {
            f"{name}, cold, Pythons: {len(each)}": functools.partial(build, each, "--no-cache")
            for each in (["3.11"], pythons)
        }
        medians(rounds, cases)


def caches(folder, rounds):
    """What each hit that cannot be proved costs."""
    kiwi = real.unpacked("kiwisolver", folder / "kiwisolver")

    def after_a_comment_in(name):
        add_comment(kiwi / name)
        ours(kiwi, "kiwisolver", TWO)

    def after_a_touch():
        (kiwi / "setup.py").touch()
        ours(kiwi, "kiwisolver", TWO)

    def in_a_copy():
        copy = shutil.copytree(kiwi, folder / uuid.uuid4().hex / "kiwisolver")
        (copy / "notes.txt").write_text(uuid.uuid4().hex)
        ours(copy, "kiwisolver", TWO)

    def with_another_test_command():
        command = f"{real.CORPUS['kiwisolver']['test-command']} # {uuid.uuid4()}"
        ours(kiwi, "kiwisolver", TWO, f"--test-command={command}")

    after_a_comment_in("pyproject.toml")  # a cached wheel would compile nothing
    cases = {
        "an edit to a .py file": lambda: after_a_comment_in("py/kiwisolver/__init__.py"),
        "an edit to pyproject.toml": lambda: after_a_comment_in("pyproject.toml"),
        "a touched file outside git": after_a_touch,
        "another --test-command": with_another_test_command,
        "a copy outside git, with one more file": in_a_copy,
    }
    medians(rounds, {f"kiwisolver: {name}": case for name, case in cases.items()})


def overhead(folder, rounds):
    source = real.unpacked("markupsafe", folder / "markupsafe")
    call(UV, "venv", "-p", sys.executable, folder / "venv")
    call(UV, "pip", "install", "--compile-bytecode", "-p", folder / "venv", "setuptools")

    def bare():
        copy = real.unpacked("markupsafe", folder / uuid.uuid4().hex)
        code = "import setuptools.build_meta as backend; backend.build_wheel('dist')"
        return lambda: call(folder / "venv/bin/python", "-c", code, cwd=copy)

    fresh = [bare() for _ in range(3 * rounds)]
    ours(source, "markupsafe", ["3.11"])
    cases = {
        "markupsafe: the bare backend": lambda: fresh.pop()(),
        "markupsafe: tfbuild, with tests": lambda: ours(
            source, "markupsafe", ["3.11"], "--no-cache"
        ),
    }
    medians(3 * rounds, cases)
    medians(
        10 * rounds,
        {
            "import click": lambda: call(sys.executable, "-c", "import click"),
            "tfbuild --help": lambda: call(TFBUILD, "--help"),
        },
    )


def musl(folder, rounds):
    for name in ("markupsafe", "brotli"):
        source = real.unpacked(name, folder / name)
        cases = {
            f"{name}, cold: {libc}": functools.partial(
                ours, source, name, ["3.11"], f"--libc={libc}", "--no-older-tag", "--no-cache"
            )
            for libc in ("glibc", "musl")
        }
        for build in cases.values():
            build()  # fetches all that is needed
        medians(rounds, cases)


def unprivileged(folder, rounds):
    with unprivileged_runner(folder) as runner:
        kiwi = real.unpacked("kiwisolver", folder / "kiwisolver")
        theirs = real.unpacked("kiwisolver", folder / "inside" / "kiwisolver")
        runner.give(folder / "inside")
        words = ("wheel", "--no-cibuildwheel", "--py", ",".join(TWO), "--no-cache")
        cases = {
            "kiwisolver, cold: the sandbox": lambda: ours(kiwi, "kiwisolver", TWO, "--no-cache"),
            "kiwisolver, cold: proot, in a container": lambda: call(
                *runner.tfbuild(theirs), *words, *real.flags("kiwisolver")
            ),
        }
        for build in cases.values():
            build()  # fetches all that is needed
        medians(rounds, cases)


def rust(folder, rounds):
    """orjson has a wheel for each Python. Plain maturin gets the same Rust, with no launcher."""
    source = real.unpacked("orjson", folder / "orjson")

    def build(pythons, *flags):
        call(TFBUILD, "wheel", "--py", pythons, "-o", folder / "wheels", *flags, cwd=source)

    def plain_maturin(*pythons):
        """In one call, so that the Pythons share cargo's target folder."""
        script = "PATH=/opt/rust/bin:$PATH maturin build --release --compatibility off"
        script += "".join(f" -i python{each}" for each in pythons)
        call(TFBUILD, "run", "--py=3.12", "--no-cache", "bash", "-c", script, cwd=source)

    def after_an_edit():
        (source / "notes.txt").write_text(uuid.uuid4().hex)
        build("3.12")

    build(",".join(THREE))  # fetches all that is needed
    cases = {
        "1 Python, cold: plain maturin": lambda: plain_maturin("3.12"),
        "1 Python, cold: tfbuild": lambda: build("3.12", "--no-cache"),
        "3 Pythons, cold: plain maturin": lambda: plain_maturin(*THREE),
        "3 Pythons, cold: tfbuild": lambda: build(",".join(THREE), "--no-cache"),
        "1 Python, after an edit: tfbuild": after_an_edit,
    }
    medians(rounds, {f"orjson, {name}": case for name, case in cases.items()})


PARTS = {
    "overhead": overhead,
    "pythons": further_pythons,
    "peer": against_the_peer,
    "caches": caches,
    "musl": musl,
    "proot": unprivileged,
    "cluster": cluster.speed_up,
    "rust": rust,
    "runner": new_machines.second_runner,
    "first": new_machines.first_build,
    "docker": new_machines.first_docker_build,
    "tree": scale.one_edit,
    "kernels": lambda *_: kernels.main(),
    "wheels": scale.large_wheels,
}


def lacking(parts):
    needs = {
        "root and Debian's docker.io": ({"peer", "docker", "proot"}, can_start_docker()),
        "Debian's mmdebstrap": ({"peer", "proot"}, shutil.which("mmdebstrap")),
        "nginx, which `make build/nginx` unpacks": ({"runner"}, nginx_program()),
    }
    for what, (users, is_there) in needs.items():
        if not is_there and (chosen := users.intersection(parts)):
            yield f"{what} (for {', '.join(sorted(chosen))})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rounds", nargs="?", type=int, default=3)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; default: all")
    arguments = parser.parse_args()
    parts = arguments.parts or PARTS
    if unknown := [part for part in parts if part not in PARTS]:
        parser.error(f"there is no part {unknown[0]}; choose from {', '.join(PARTS)}")
    if needed := list(lacking(parts)):
        sys.exit(f"error: this needs {'; '.join(needed)}. Install that, or name other PARTS.")
    for part in parts:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Path(scratch), arguments.rounds)


if __name__ == "__main__":
    main()
