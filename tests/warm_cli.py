"""Runs the command line in a fork of a process that has done its imports.

That saves half a second for each of some thousand commands. All else is as in a new process,
but that each action reaches its step through JSON, as it would on another machine.
"""

import multiprocessing
import os
import sys
import tempfile
import time
from pathlib import Path
from subprocess import CompletedProcess

from tfbuild.cli import COMMANDS, main
from tfbuild.engines.local import LocalEngine
from tfbuild.steps.action import Action

# These act as Python starts, which is before the fork.
_START_UP_VARIABLES = ("PYTHON", "LANG", "LC_", "LD_", "SSL_", "OPENSSL_")
_SLOW_IMPORTS = (
    *(f"tfbuild.cli.{name}" for name in COMMANDS),
    "elftools.elf.elffile",
    "installer.destinations",
    "pypi_simple",
    "pytest",  # each fork imports the main script
    "tfbuild.steps.run",
    "tfbuild.parts.rust.resolving",
    "tfbuild.parts.rust.step",
    "tfbuild.proxy.handler",
    "tfbuild.proxy.record",
)
_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(list(_SLOW_IMPORTS))


def can_run_with(env):
    return all(
        env.get(name) == os.environ.get(name)
        for name in env.keys() | os.environ.keys()
        if name.startswith(_START_UP_VARIABLES) and name != "PYTHONDONTWRITEBYTECODE"
    )


def run(arguments, cwd, env):
    with tempfile.TemporaryDirectory() as folder:
        stdout = Path(folder, "stdout")
        stderr = Path(folder, "stderr")
        child = _forks.Process(target=_become_tfbuild, args=(arguments, cwd, env, stdout, stderr))
        child.start()
        child.join()
        texts = [path.read_text(errors="replace") for path in (stdout, stderr)]
        return CompletedProcess(arguments, child.exitcode, *texts)


def _become_tfbuild(arguments, cwd, env, stdout, stderr):
    for descriptor, path, mode in ((0, os.devnull, "rb"), (1, stdout, "ab"), (2, stderr, "ab")):
        with open(path, mode) as file:
            os.dup2(file.fileno(), descriptor)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    tempfile.tempdir = None
    os.chdir(cwd or ".")
    sys.argv = ["tfbuild", *arguments]
    LocalEngine.run = _through_json(LocalEngine.run)
    main()


def _through_json(run):
    def run_received(engine, action, *arguments):
        received = Action.from_json(action.to_json())
        assert received == action and received.key == action.key
        return run(engine, received, *arguments)

    return run_received
