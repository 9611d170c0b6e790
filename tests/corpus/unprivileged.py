"""A runner with no privilege: Debian 12 in Docker, with its Python and git, and no compiler."""

import contextlib
import os
import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path

from servers import docker_engine
from support import REPOSITORY, environment

USER = 1001  # whom the image has no account for, as in many pods
INDEX_VARIABLES = ("PIP_INDEX_URL", "UV_INDEX_URL")


@dataclass
class Runner:
    """Its home, `folder`, has the same path inside. The cache is there too."""

    host: str
    folder: Path

    def command(self, cwd, *words, **variables):
        options = [word for each in variables.items() for word in ("-e", "{}={}".format(*each))]
        return ["docker", "-H", self.host, "exec", "-w", cwd, *options, "runner", *words]

    def tfbuild(self, cwd, **variables):
        return self.command(cwd, self.folder / ".local/bin/tfbuild", **variables)

    def give(self, path):
        subprocess.run(["chown", "-hR", f"{USER}:{USER}", path], check=True)
        return path


@contextlib.contextmanager
def unprivileged_runner(folder):
    """Docker's default seccomp profile applies. tfbuild is installed as the README says."""

    def call(*command):
        subprocess.run(command, check=True, env=environment(), stdout=subprocess.DEVNULL)

    image = folder / "image.tar"
    packages = "--include=pipx,git,ca-certificates"
    call("mmdebstrap", "--quiet", "--variant=essential", packages, "bookworm", image)
    options = [f"--user={USER}:{USER}", "--cap-drop=ALL", "--security-opt=no-new-privileges"]
    options += ["--network=host", "--init", "-v", f"{folder}:{folder}", "-e", f"HOME={folder}"]
    # So that it reaches the package indexes wherever this machine does.
    certificates = "/etc/ssl/certs/ca-certificates.crt"
    options += ["-v", f"{ssl.get_default_verify_paths().cafile}:{certificates}:ro"]
    options += ["-e", f"PIP_CERT={certificates}"]
    options += [f"--env={name}" for name in INDEX_VARIABLES if name in os.environ]
    with docker_engine() as host:
        call("docker", "-H", host, "import", image, "runner")
        image.unlink()
        call("git", "clone", "-q", REPOSITORY, folder / "tfbuild")
        runner = Runner(host, folder)
        runner.give(folder).chmod(0o755)  # for the sandbox, which builds there too
        call("docker", "-H", host, "run", "-d", "--name=runner", *options, "runner", "sleep", "inf")
        call(*runner.command(folder, "pipx", "install", f"git+file://localhost{folder}/tfbuild"))
        yield runner
