"""Running tfbuild as a user does, on small projects made for the purpose."""

import contextlib
import functools
import hashlib
import http.server
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import textwrap
import threading
import time
import uuid
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest

import warm_cli
from tfbuild.wheels.pack import pack

REPOSITORY = Path(__file__).parents[1]
PROJECTS = Path(__file__).with_name("projects")
TFBUILD = (sys.executable, "-m", "tfbuild")
GIT = (
    "git",
    "-c",
    "user.name=test",
    "-c",
    "user.email=test@example.org",
    "-c",
    "protocol.file.allow=always",
)
CMAKE_PYPROJECT = """
    [build-system]
    requires = ["scikit-build-core"]
    build-backend = "scikit_build_core.build"
    [project]
    name = "demo"
    version = "1.0"
"""
# A test command: auditwheel knows the musllinux policy only where it runs on musl itself.
AUDITWHEEL_ACCEPTS = (
    "auditwheel show {wheel} > shown; cat shown; "
    """tr -s '\\n' ' ' < shown | grep -q 'following platform tag: "musllinux_1_2_'"""
)
on_both_cpus = pytest.mark.parametrize(
    "arch", ["x86_64", pytest.param("aarch64", marks=pytest.mark.slow)]
)


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def target(self):
        (target,) = self.json["targets"]
        return target

    @property
    def ids(self):
        return [target["id"] for target in self.json["targets"]]


def environment(**changes):
    kept = {
        name: value
        for name, value in os.environ.items()
        if name == "TFBUILD_CACHE_DIR"
        or not name.startswith(("TFBUILD_", "CIBW_", "PYTEST_", "PYTHONDONTWRITE"))
    }
    # None takes a variable away.
    return {name: str(value) for name, value in (kept | changes).items() if value is not None}


def tfbuild(*arguments, cwd=None, env=None, status=0, program=TFBUILD, **options):
    words = [str(argument) for argument in arguments]
    variables = environment(**env or {})
    if program == TFBUILD and not options and warm_cli.can_run_with(variables):
        done = warm_cli.run(words, cwd, variables)
    else:
        done = subprocess.run(
            [*program, *words],
            cwd=cwd,
            env=variables,
            capture_output=True,
            text=True,
            errors="replace",
            **({} if "input" in options else {"stdin": subprocess.DEVNULL}) | options,
        )
    assert not any(line.startswith("Traceback") for line in done.stderr.splitlines()), done.stderr
    assert "internal error" not in done.stderr, done.stderr
    assert status is None or done.returncode == status, done.stderr + done.stdout[:300]
    return Run(done.returncode, done.stdout, done.stderr)


def finish(process, status=0, seconds=600):
    try:
        stdout, stderr = process.communicate(timeout=seconds)
    finally:
        process.kill()
    assert "Traceback" not in stderr and "internal error" not in stderr, stderr
    assert process.returncode == status, stderr
    return Run(status, stdout, stderr)


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(
            content if isinstance(content, bytes) else textwrap.dedent(content).encode()
        )
    return folder


def module(body="return PyLong_FromLong(42);", name="demo", top=""):
    """C source of an extension module whose one function is `answer`."""
    return f"""#include <Python.h>
{top}
static PyObject *answer(PyObject *self, PyObject *unused) {{ {body} }}
static PyMethodDef methods[] = {{{{"answer", answer, METH_NOARGS, ""}}, {{0}}}};
static struct PyModuleDef definition = {{PyModuleDef_HEAD_INIT, "{name}", "", 0, methods}};
PyMODINIT_FUNC PyInit_{name}(void) {{ return PyModuleDef_Init(&definition); }}
"""


def returning(expression, top=""):
    return module(f"return PyLong_FromLong({expression});", top=top)


def answers(value):
    """A test command that checks `demo.answer()`."""
    return f"--test-command=python -c 'import demo; assert demo.answer() == {value}, demo.answer()'"


def new_name():
    """For a project that must find no objects: a later test run can get the same temporary path."""
    return f"demo{uuid.uuid4().hex}"


class Project:
    """A project whose backend runs build.sh, unless `files` bring another."""

    def __init__(
        self,
        folder,
        script="module demo.c",
        settings="",
        files=None,
        *,
        name="demo",
        project="",
        requires=(),
    ):
        self.folder, self.output = folder, folder / "wheelhouse"
        shutil.copytree(PROJECTS / "shell", folder, dirs_exist_ok=True)
        pyproject = f"""[build-system]
requires = {json.dumps(list(requires))}
build-backend = "shell_backend"
backend-path = ["."]
[project]
name = "{name}"
version = "1.0"
{project}
[tool.tfbuild]
{textwrap.dedent(settings)}
"""
        # No earlier test run has left this project's results in the cache.
        self.write({"nonce": uuid.uuid4().hex, "pyproject.toml": pyproject, "build.sh": script})
        self.write({"demo.c": module(), ".gitignore": "build/\n"} | (files or {}))

    def write(self, files):
        write(self.folder, files)

    def replace(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def tfbuild(self, *arguments, **options):
        return tfbuild(*arguments, cwd=self.folder, **options)

    def wheel(self, *arguments, py="3.11", **options):
        return self.tfbuild("wheel", "--py", py, "--json", *arguments, **options)

    def start(self, *arguments, within=(), **env):
        """A `wheel` that runs on. `finish` waits for it."""
        return subprocess.Popen(
            [*within, *TFBUILD, "wheel", "--json", *arguments],
            cwd=self.folder,
            env=environment(**env),
            preexec_fn=hear_interrupts,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def git(self, *arguments):
        return subprocess.run(
            [*GIT, *arguments], cwd=self.folder, check=True, capture_output=True, text=True
        ).stdout

    def commit(self):
        self.git("init", "-q")
        self.git("add", "-A")
        self.git("commit", "-qm", "change")

    def wheels(self):
        return sorted(self.output.glob("*.whl"))

    def members(self):
        (wheel,) = self.wheels()
        return members(wheel)

    def components(self):
        """Those of the wheel's SBOM, by name."""
        (text,) = (data for name, data in self.members().items() if name.endswith(".cdx.json"))
        return {each["name"]: each for each in json.loads(text)["components"]}

    def members_of_each(self):
        return list(map(members, self.wheels()))

    def files(self, folder):
        paths = (self.folder / folder).rglob("*")
        return {path.name: path.read_bytes() for path in paths if path.is_file()}


def copy_of_tfbuild(folder):
    """A copy of the package to edit. Python takes it if `folder` is on PYTHONPATH."""
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(REPOSITORY / "tfbuild", folder / "tfbuild", ignore=ignored)


def members(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def make_wheel(folder, files=None, *, name="demo", version="1.0", tag="py3-none-any", requires=()):
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    tree = write(
        folder / f".{uuid.uuid4().hex}",
        {
            f"{stem}.dist-info/METADATA": metadata
            + "".join(f"Requires-Dist: {each}\n" for each in requires),
            f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n",
        }
        | ({f"{name.replace('-', '_')}.py": f"version = {version!r}"} if files is None else files),
    )
    wheel = folder / f"{stem}-{tag}.whl"
    pack(str(tree), str(wheel), 0)
    shutil.rmtree(tree)
    return wheel


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


class QuietFiles(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(folder, handler=QuietFiles, tls=None, host="127.0.0.1"):
    with http.server.ThreadingHTTPServer(
        (host, 0), functools.partial(handler, directory=folder)
    ) as server:
        if tls:
            server.socket = tls.wrap_socket(
                server.socket, server_side=True, do_handshake_on_connect=False
            )
            server.handle_error = lambda *_: None  # clients that do not trust it hang up
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://{host}:{server.server_port}"
        finally:
            server.shutdown()


@contextlib.contextmanager
def serving_packages(folder, handler=QuietFiles, tls=None):
    """At a URL of its own: ports come round again, and the cache remembers each URL's answers."""
    prefix = f"/{time.time_ns()}"

    class WithoutPrefix(handler):
        def translate_path(self, path):
            return super().translate_path(path.removeprefix(prefix))

    with serving(folder, WithoutPrefix, tls) as origin:
        yield origin + prefix


def require(available, reason):
    """Skips on a developer's machine; in CI, nothing may be missing."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def pip_install(folder, *arguments):
    """A plain venv with plain pip. Returns its Python."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    python = folder / "bin/python"
    command = [
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "-q",
        "--no-compile",
        *arguments,
    ]
    subprocess.run(command, check=True, env=environment(PIP_CONSTRAINT=""))
    return python


def auditwheel_glibc(wheel):
    """The oldest glibc for which auditwheel would tag the wheel."""
    command = [sys.executable, "-m", "auditwheel", "show", wheel]
    shown = " ".join(subprocess.check_output(command, text=True).split())
    match = re.search(r'following platform tag: "manylinux_(\d+)_(\d+)_', shown)
    assert match, shown
    return int(match[1]), int(match[2])


def processes_named(word):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if path.read_bytes().startswith(word.encode()):
                found.append(path)
    return found


def hear_interrupts():
    """A test runner started in the background passes on an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def cibuildwheel_ids(folder, env=None):
    """The CPython manylinux builds that cibuildwheel plans, but for 3.15t, which is not served."""
    command = [
        sys.executable,
        "-m",
        "cibuildwheel",
        "--platform=linux",
        "--print-build-identifiers",
    ]
    ids = subprocess.check_output(
        command, cwd=folder, env=environment(**env or {}), text=True
    ).split()
    return sorted(
        each for each in ids if re.fullmatch(r"cp(?!315t)\w+-manylinux_(x86_64|aarch64)", each)
    )


def make(*arguments, **env):
    command = ["make", f"TFBUILD={shlex.join(TFBUILD)}", *map(str, arguments)]
    done = subprocess.run(
        command, cwd=REPOSITORY, env=environment(**env), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr
    return done.stdout
