"""Where GitLab's jobs run. `.gitlab-ci.yml` can override each of these in its hidden job."""

from typing import Any

from tfbuild.generate.runners import Row

IMAGE = "python:3.12"
_WITH_DOCKER: dict[str, Any] = {
    "image": IMAGE,
    "services": ["docker:dind"],
    "variables": {"DOCKER_HOST": "tcp://docker:2375", "DOCKER_TLS_CERTDIR": ""},
    "before_script": ["apt-get update && apt-get install -y docker.io"],
}
_ADD_EMULATORS = "docker run --rm --privileged tonistiigi/binfmt --install all"
# GitLab.com's own, for cibuildwheel's jobs.
CIBUILDWHEEL_RUNNERS: dict[str, dict[str, Any]] = {
    "linux": _WITH_DOCKER,
    "linux-arm64": _WITH_DOCKER | {"tags": ["saas-linux-small-arm64"]},
    "linux-emulated": _WITH_DOCKER
    | {"before_script": [*_WITH_DOCKER["before_script"], _ADD_EMULATORS]},
    "macos": {
        "image": "macos-15-xcode-16",
        "tags": ["saas-macos-medium-m1"],
        "before_script": ["python3 -m venv ../tfbuild-venv", ". ../tfbuild-venv/bin/activate"],
    },
    "windows": {
        "tags": ["saas-windows-medium-amd64"],
        "before_script": ["choco install -y python312", '$env:Path = "C:\\Python312;$env:Path"'],
    },
}


def runner_of(row: Row) -> str:
    """Which of CIBUILDWHEEL_RUNNERS a job of `other-platforms` needs."""
    if row["platform"] in ("macos", "ios"):
        return "macos"
    if row["platform"] == "windows":
        return "windows"
    if row.get("emulated"):
        return "linux-emulated"
    return "linux-arm64" if row["archs"] in ("aarch64", "armv7l") else "linux"
