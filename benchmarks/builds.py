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
from peer import Peer, make_image
from servers import can_start_docker, docker_engine, nginx_program
from support import environment
from tfbuild.util.cleanup import at_exit
from timing import SIX, TFBUILD, TWO, UV, add_comment, both_releases, call, few, medians, ours
from unprivileged import unprivileged_runner

THREE = ("3.12", "3.13", "3.14")


@functools.cache
def the_peer():
    folder = Path(at_exit.enter_context(tempfile.TemporaryDirectory()))
    host = at_exit.enter_context(docker_engine())
    make_image(folder, SIX, environment(DOCKER_HOST=host))
    return Peer(host, folder / "objects")


def against_the_peer(folder, rounds):
    kiwi = real.unpacked("kiwisolver", folder / "kiwisolver")
    peer = functools.partial(the_peer().build, kiwi, TWO, real.CORPUS["kiwisolver"])
    builds = {"cibuildwheel, tuned": functools.partial(peer, tuned=True)}
    cold = {"cibuildwheel": peer, "cibuildwheel, tuned": lambda: peer(tuned=True, cold=True)}

    def after_an_edit(build):
        add_comment(kiwi / "py/kiwisolver/__init__.py")
        build()

    for release in both_releases():
        build = functools.partial(release.build, kiwi, "kiwisolver", TWO)
        after_an_edit(build)  # fetches all that is needed; a cached wheel would compile nothing
        builds[release.name] = build
        cold[release.name] = functools.partial(build, "--no-cache")
    medians(rounds, {f"kiwisolver, cold: {side}": build for side, build in cold.items()})
    cases = {}
    for side, build in builds.items():
        cases[f"kiwisolver, one edit: {side}"] = functools.partial(after_an_edit, build)
        cases[f"kiwisolver, unchanged: {side}"] = build
    medians(rounds, cases)


def matrix_against_the_peer(folder, rounds):
    brotli = real.unpacked("brotli", folder / "brotli")
    ours(brotli, "brotli", SIX, "--copt=-O0")  # fetches all that is needed
    cases = {
        "cibuildwheel": functools.partial(the_peer().build, brotli, SIX, real.CORPUS["brotli"]),
        "tfbuild": functools.partial(ours, brotli, "brotli", SIX, "--no-cache"),
    }
    medians(few(rounds), {f"brotli, 6 Pythons, cold: {side}": case for side, case in cases.items()})


def further_pythons(folder, rounds):
    brotli = real.unpacked("brotli", folder / "brotli")
    cases = {}
    for release in both_releases():
        build = functools.partial(release.build, brotli, "brotli")
        build(SIX, "--copt=-O0")  # fetches all that is needed
        for pythons in (["3.11"], SIX):
            name = f"brotli, cold, Pythons: {len(pythons)}: {release.name}"
            cases[name] = functools.partial(build, pythons, "--no-cache")
    medians(rounds, cases)


def large_project(folder, rounds):
    """At its own optimisation level. The peer's image has no BLAS, so neither side uses one."""
    source = real.unpacked("numpy", folder / "numpy")
    options = "setup-args=-Dallow-noblas=true"
    test = "python -c 'import numpy; assert numpy.linalg.det(numpy.eye(3)) == 1'"
    words = ("wheel", "--no-cibuildwheel", "--py", ",".join(THREE), "-o", folder / "wheels")
    for python in THREE:  # fetches what the build needs
        call(TFBUILD, "run", "--no-cibuildwheel", "--py", python, "true", cwd=source)
    cases = {
        "NumPy, 3 Pythons, cold: cibuildwheel": lambda: the_peer().build(
            source, THREE, {"test-command": test}, config_settings=options
        ),
        "NumPy, 3 Pythons, cold: tfbuild": lambda: call(
            TFBUILD, *words, "-C", options, f"--test-command={test}", "--no-cache", cwd=source
        ),
    }
    medians(few(rounds), cases)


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
    cases = {"markupsafe: the bare backend": lambda: fresh.pop()()}
    for release in both_releases():
        build = functools.partial(release.build, source, "markupsafe", ["3.11"], "--no-cache")
        build()  # fetches all that is needed
        cases[f"markupsafe, with tests: {release.name}"] = build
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
    "matrix": matrix_against_the_peer,
    "large": large_project,
    "caches": caches,
    "musl": musl,
    "proot": unprivileged,
    "cluster-targets": cluster.six_targets,
    "cluster-files": cluster.one_target,
    "cluster-costs": cluster.task_costs,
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
        "root and Debian's docker.io": (
            {"peer", "matrix", "large", "docker", "proot"},
            can_start_docker(),
        ),
        "Debian's mmdebstrap": ({"peer", "matrix", "large", "proot"}, shutil.which("mmdebstrap")),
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
