"""What a part of the toolchain can add to resolving, in its `parts/NAME/resolving.py`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tfbuild import parts
from tfbuild.engines.trees import Tree
from tfbuild.locks.declared import Declared
from tfbuild.locks.folder import LockFolder
from tfbuild.locks.lock_diff import Move
from tfbuild.plan import Target
from tfbuild.project.metadata import Project
from tfbuild.project.snapshot import Snapshot
from tfbuild.resolve.requirements import Requirements
from tfbuild.settings.config import Config


@dataclass(frozen=True)
class PartInputs:
    """What a part adds to the action of a build, or of before-all."""

    added_files: Mapping[str, str] = field(default_factory=dict)
    trees: Mapping[str, Tree] = field(default_factory=dict)  # by role
    options: Mapping[str, dict[str, dict[str, str]]] = field(default_factory=dict)  # by part


@dataclass(frozen=True)
class PartLocks:
    """A part's own files in the lock folder, as `tfbuild lock` is to leave them."""

    files: Mapping[Path, str] = field(default_factory=dict)
    obsolete: Sequence[Path] = ()
    moves: Sequence[Move] = ()
    packages: Sequence[str] = ()  # the names of all that they pin


class ResolveExtension:
    """Each method is called for every target, also for one that does not have the part."""

    language = ""  # its value of the `language` setting, if it is a language
    inherited_settings: tuple[str, ...] = ()  # by attribute: those that requirements' builds get
    build_variables = ""  # a regular expression for the variables that steer its tools
    machine_variables = ""  # and one for those that only say where a machine has them

    def is_needed_by(self, project: Project) -> bool:
        """Whether the project's files show its language."""
        return False

    def is_wanted(self, project: Project, config: Config) -> bool:
        """Whether the files or the settings do, and nothing else brings a compiler for it."""
        return False

    def default_settings(self, project: Project, config: Config) -> Config:
        """Those that the project's files give, once `language` is known."""
        return Config(())

    def as_locked(self, target: Target, locks: LockFolder) -> Target:
        """With what `tfbuild lock` decided for it."""
        return target

    def settle(self, requirements: Requirements, declared: Declared | None) -> Requirements:
        """With the toolchain that the requirements call for. `declared` is the backend's word."""
        return requirements

    def inputs(self, requirements: Requirements, snapshot: Snapshot) -> PartInputs:
        return PartInputs()

    def lock_problems(self, requirements: Requirements, snapshot: Snapshot) -> Iterable[str]:
        """All that is missing or stale in its own files of the lock folder."""
        return ()

    def lock(
        self, targets: Sequence[tuple[Requirements, Snapshot]], locks: LockFolder, *, whole: bool
    ) -> PartLocks:
        """Unless the targets are the `whole` matrix, the files that they do not need stay."""
        return PartLocks()


def resolve_extensions() -> list[ResolveExtension]:
    return parts.extensions("resolving")


def build_hooks_of(config: Config) -> list[str]:
    """Those of any target."""
    return [*config.values_of("before-all"), *config.values_of("before-build")]


def tools_of(config: Config) -> list[str]:
    """The specs of any target's `tool`."""
    return [spec for listed in config.values_of("tool") for spec in listed]
