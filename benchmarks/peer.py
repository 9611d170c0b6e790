"""cibuildwheel on a private Docker engine, with an image that is made here."""

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from support import environment
from tfbuild.cache import Cache, default_root
from tfbuild.network import Network
from tfbuild.platforms import Python
from tfbuild.toolchain.layers import Layers
from tfbuild.toolchain.pins import Pins
from tfbuild.toolchain.store import Store
from timing import UV, call

IMAGE = "peer"
TOOLS = ("auditwheel", "patchelf")
BUILD_REQUIRES = ("setuptools", "wheel", "pkgconfig", "cppy", "setuptools-scm")
FOR_NUMPY = ("meson-python", "cython", "ninja")


def make_image(folder, pythons, env):
    """Debian's GCC, and tfbuild's own Pythons, so that both sides compile with the same flags.

    Every download is in the image, as a wheel in /wheels.
    """
    root = folder / "root"
    call(
        "mmdebstrap",
        "--variant=apt",
        "--include=g++,ccache,git,pkg-config",
        "bookworm",
        root,
    )
    with Cache(default_root()) as cache:
        layers = Layers("x86_64", Pins(cache, Network()).of)
        for python in map(Python, pythons):
            layer = layers.python(python, "x86_64")
            prefix = shutil.copytree(
                Store(cache, Network()).folder_of(layer), root / layer.path[1:], symlinks=True
            )
            (prefix.parent / f"{python.abi}-{python.abi}").symlink_to(prefix.name)
            extra = TOOLS if python.name == "3.11" else ()
            program = prefix / "bin/python3"
            call(
                UV,
                "pip",
                "install",
                "--compile-bytecode",
                "--system",
                "-p",
                program,
                "pip",
                "build",
                *BUILD_REQUIRES,
                *extra,
            )
            call(
                program,
                "-m",
                "pip",
                "download",
                "-d",
                root / "wheels",
                "pip",
                "pytest",
                "virtualenv",
                *FOR_NUMPY,
                *BUILD_REQUIRES,
            )
            for script in (path for path in prefix.glob("bin/*") if path.read_bytes()[:2] == b"#!"):
                script.write_text(script.read_text().replace(str(root), ""))
    for tool in TOOLS:
        (root / "usr/local/bin" / tool).symlink_to(f"/opt/python/cp311-x86_64/bin/{tool}")
    shutil.copy(UV, root / "usr/local/bin")
    call("tar", "-C", root, "-cf", folder / "image.tar", ".")
    settings = "PATH=/usr/local/bin:/usr/bin:/bin PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels"
    settings += " UV_OFFLINE=1 UV_FIND_LINKS=/wheels"
    call("docker", "import", "-c", f"ENV {settings}", folder / "image.tar", IMAGE, env=env)
    shutil.rmtree(root)


@dataclass
class Peer:
    host: str
    objects: Path

    def build(self, source, pythons, entry, *, tuned=False, cold=False, config_settings=""):
        if cold:
            shutil.rmtree(self.objects, ignore_errors=True)
        self.objects.mkdir(exist_ok=True)
        (empty := self.objects.with_name("empty.toml")).write_text("[tool.cibuildwheel]\n")
        settings = {
            "BUILD": " ".join(f"{Python(each).abi}-manylinux_x86_64" for each in pythons),
            "MANYLINUX_X86_64_IMAGE": IMAGE,
            "DEPENDENCY_VERSIONS": "latest",
            "AUDIT_COMMAND": "",
            "CONFIG_SETTINGS": config_settings,
            "TEST_REQUIRES": " ".join(entry.get("test-requires", ())),
            "TEST_COMMAND": entry["test-command"],
            "CONTAINER_ENGINE": f"docker; create_args: --network=none -v {self.objects}:/ccache",
        }
        if tuned:
            settings["BUILD_FRONTEND"] = "build[uv]; args: --no-isolation"
            settings["ENVIRONMENT"] = "PATH=/usr/lib/ccache:$PATH CCACHE_DIR=/ccache"
        env = environment(
            DOCKER_HOST=self.host, **{f"CIBW_{name}": value for name, value in settings.items()}
        )
        output = self.objects.with_name("peer-wheels")
        call(
            sys.executable,
            "-m",
            "cibuildwheel",
            "--platform=linux",
            "--config-file",
            empty,
            "--output-dir",
            output,
            cwd=source,
            env=env,
        )
