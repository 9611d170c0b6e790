"""A package index on loopback, which can want a login, use TLS, and fail on request."""

import base64
import contextlib
import hashlib
import io
import tarfile
import uuid
from urllib.parse import urlsplit

from support import QuietFiles, make_wheel, serving_packages

USER, PASSWORD = "builder", "made-up/p@ss:w0rd"
IN_URL = f"{USER}:made-up%2Fp%40ss%3Aw0rd"
NETRC = f"machine 127.0.0.1 login {USER} password {PASSWORD}\n"

# A backend that needs nothing. It says where it ran, and counts on a sandbox to do no harm.
BACKEND = """
import os, pathlib, sys, tomllib, zipfile

def get_requires_for_build_wheel(config_settings=None):
    return pathlib.Path("dynamic").read_text().split() if os.path.exists("dynamic") else []

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    project = tomllib.loads(pathlib.Path("pyproject.toml").read_text())["project"]
    name, version = project["name"], project["version"]
    body = pathlib.Path("body.py").read_text()
    exec(pathlib.Path("at_build.py").read_text())
    info = f"{name}-{version}.dist-info"
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    lines += [f"Requires-Dist: {each}" for each in project["dependencies"]]
    with zipfile.ZipFile(f"{wheel_directory}/{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", f"version = {version!r}\\npython = {sys.executable!r}\\n{body}")
        wheel.writestr(f"{info}/METADATA", "\\n".join(lines) + "\\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(f"{info}/RECORD", "".join(f"{each},,\\n" for each in [*wheel.namelist(), f"{info}/RECORD"]))
    return os.path.basename(wheel.filename)
"""


def source_files(
    name, version="1.0", *, requires=(), build_requires=(), body="", at_build="", more=""
):
    """The files of a pure-Python project that no cache has seen."""
    pyproject = f"""[build-system]
requires = {list(build_requires)}
build-backend = "backend"
backend-path = ["."]
[project]
name = "{name}"
version = "{version}"
dependencies = {list(requires)}
{more}
"""
    files = {"pyproject.toml": pyproject, "backend.py": BACKEND, "at_build.py": at_build}
    return files | {"body.py": f"{body}\n# {uuid.uuid4().hex}"}


def make_sdist(folder, name, version="1.0", files=None, **options):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}-{version}.tar.gz"
    with tarfile.open(path, "w:gz") as archive:
        for member, text in (source_files(name, version, **options) | (files or {})).items():
            info = tarfile.TarInfo(f"{name}-{version}/{member}")
            info.size = len(text.encode())
            archive.addfile(info, io.BytesIO(text.encode()))
    return path


class Index:
    """Each folder of it is an index; `simple` is the usual one."""

    def __init__(self, folder):
        self.folder, self.url = folder, None
        self.digest = "sha256"  # the one that its pages give, if any
        self.absolute_links = False
        self.wants_login = False
        self.only_from = None  # a client's address
        self.fault = None  # gets the handler, and returns true if it has answered
        self.yanked = set()
        self.paths = []

    def add(self, name, version="1.0", where="simple", **options):
        wheel = make_wheel(self.folder / where / name, name=name, version=version, **options)
        self.write_page(wheel.parent)
        return wheel

    def add_new(self, name, version="1.0", where="simple", **options):
        """A wheel that no cache has."""
        text = f"version = {version!r}\nwhere = {where!r}\n# {uuid.uuid4().hex}"
        return self.add(name, version, where, files={f"{name}.py": text}, **options)

    def add_sdist(self, name, version="1.0", where="simple", **options):
        sdist = make_sdist(self.folder / where / name, name, version, **options)
        self.write_page(sdist.parent)
        return sdist

    def yank(self, file):
        self.yanked.add(file)
        self.write_page(file.parent)

    def write_page(self, folder):
        links = []
        for file in (*folder.glob("*.whl"), *folder.glob("*.tar.gz")):
            href = (
                f"{self.url}/{file.relative_to(self.folder)}" if self.absolute_links else file.name
            )
            if self.digest:
                href += f"#{self.digest}={hashlib.new(self.digest, file.read_bytes()).hexdigest()}"
            yanked = ' data-yanked="broken"' if file in self.yanked else ""
            links.append(f'<a href="{href}"{yanked}>{file.name}</a>')
        (folder / "index.html").write_text("<!DOCTYPE html>" + "".join(links))

    def with_login(self, where="simple", login=IN_URL):
        return f"{self.url}/{where}".replace("://", f"://{login}@")


def answer(handler, status, body=b"", **headers):
    handler.send_response(status)
    for name, value in {
        "Content_Type": "text/html",
        "Content_Length": len(body),
        **headers,
    }.items():
        handler.send_header(name.replace("_", "-"), str(value))
    handler.end_headers()
    if handler.command != "HEAD":
        handler.wfile.write(body)
    return True


@contextlib.contextmanager
def serving_index(folder, tls=None):
    index = Index(folder)
    expected = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()

    class Handler(QuietFiles):
        def send_head(self):
            self.path = self.path.removeprefix(urlsplit(index.url).path)
            index.paths.append(self.path)
            del self.headers["If-Modified-Since"]
            if index.only_from not in (None, self.client_address[0]):
                answer(self, 403)
            elif index.wants_login and self.headers["Authorization"] != expected:
                answer(self, 401, WWW_Authenticate='Basic realm="index"')
            elif not (index.fault and index.fault(self)):
                return super().send_head()
            return None

    with serving_packages(folder, Handler, tls) as index.url:
        yield index


def lock_text(demo, name="requirements_lock_3_11.txt"):
    return (demo.folder / "requirements" / name).read_text()


def pins(demo, name="requirements_lock_3_11.txt"):
    lines = lock_text(demo, name).splitlines()
    return [line.removesuffix(" \\") for line in lines if line[0] not in " #"]
