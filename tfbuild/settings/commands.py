"""Which settings each command takes as flags, by topic or by name."""

from tfbuild.settings.model import Spec

_BUILDING = ("matrix", "build", "check", "test", "lock", "run")
_NETWORK = ("index-url", "channel-mirror", "debian-mirror", "offline")
_EVERYTHING = (*_BUILDING, "generate")
TAKES = {
    "wheel": _BUILDING,
    "test": (
        *("test", "lock", "run", "package", "py", "cibuildwheel", "waive"),
        *("environment", "environment-pass", "emulated-cpu", "allow-network"),
    ),
    "run": _BUILDING,
    "verify": ("check", "cuda-arch", "cpu-level", *_NETWORK),
    "diff": ("index-url",),
    "lock": _BUILDING,
    "rebuild": ("run", "index", "find-links", "action_env"),
    "doctor": ("executor", "jobs", *_NETWORK),
    "cache": ("cache-size",),
    "init": _EVERYTHING,
    "configure": ("py", "arch", "cuda", "cpu-level"),
    "config": _EVERYTHING,
    "generate": _EVERYTHING,
    "image": (*_BUILDING, "image-repository"),
}
_ON_A_CLUSTER = ("wheel", "init", "config", "generate")
INHERIT_BUILD = ("wheel", "test", "run", "config")


def takes(command: str, spec: Spec) -> bool:
    """Whether the command has a flag for this setting."""
    if spec.name == "cluster":
        return command in _ON_A_CLUSTER
    return spec.topic in TAKES[command] or spec.name in TAKES[command]
