"""Running git so that it starts nothing that a repository configures, whoever owns it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from tfbuild.errors import Error
from tfbuild.util import process

_SETTINGS = (
    "safe.directory=*",
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "protocol.allow=never",  # a partial clone would fetch what it lacks
)


@dataclass(frozen=True)
class Git:
    """A git program, with the settings that every call gets."""

    program: Path
    settings: tuple[str, ...] = _SETTINGS
    reads_user_config: bool = True

    def run(self, folder: Path, *arguments: str, feed: bytes | None = None) -> process.Finished:
        options = [word for setting in self.settings for word in ("-c", setting)]
        env = {"GIT_OPTIONAL_LOCKS": "0", "GIT_ALLOW_PROTOCOL": ""}
        if self.reads_user_config:
            names = ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL")
            env |= {name: os.environ[name] for name in names if name in os.environ}
        else:
            env |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
        argv: list[str | Path] = [self.program, *options, *arguments]
        # It only reads this machine's files, and ends once its pipes are closed.
        return process.run(argv, cwd=folder, env=env, feed=feed, ends_by_itself=True)

    def text(self, folder: Path, *arguments: str, feed: bytes | None = None) -> str:
        """The output of a command that must succeed."""
        finished = self.run(folder, *arguments, feed=feed)
        if finished.status:
            raise Error(f"git {arguments[0]} failed in {folder}: {finished.error_text}")
        return os.fsdecode(finished.stdout)

    def fields(self, folder: Path, *arguments: str, paths: Iterable[str] = ()) -> list[str]:
        """For a command with -z. It reads `paths` if it has --stdin."""
        feed = os.fsencode("".join(path + "\0" for path in paths))
        return self.text(folder, *arguments, feed=feed).split("\0")[:-1]

    def names(self, folder: Path, *arguments: str) -> list[str]:
        """What `git ls-files` lists."""
        return self.fields(folder, "ls-files", "-z", *arguments)

    def filters(self, folder: Path) -> set[str]:
        """The filter drivers that are set up for this checkout, such as lfs."""
        found = self.run(folder, "config", "-z", "--name-only", "--get-regexp", r"^filter\..*\.")
        keys = os.fsdecode(found.stdout).split("\0")[:-1]
        return {key.removeprefix("filter.").rpartition(".")[0] for key in keys}

    def without_filters(self, filters: Iterable[str]) -> "Git":
        """A git that runs none of these filter drivers."""
        settings = list(self.settings)
        for name in filters:
            if "=" in name:  # -c would end the key there, and leave the filter on
                raise Error(f"git has a filter named {name}", "rename it in git's configuration")
            settings += [f"filter.{name}.{each}" for each in ("clean=", "process=", "required=no")]
        return replace(self, settings=tuple(settings))
