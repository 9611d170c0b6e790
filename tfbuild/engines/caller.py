"""On whose behalf an action runs. Nothing here can change its result."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tfbuild.steps.action import Action


@dataclass(frozen=True)
class Owner:
    """The project whose folder of compiled objects a step gets."""

    name: str
    id: str  # keeps projects apart, as any project can claim a name
    writer: str  # a digest of the source and the settings, the same for all Pythons


@dataclass(frozen=True)
class Caller:
    """Where an action's progress and its log go."""

    subject: str  # of progress messages, such as a target's id
    log: Path
    owner: Owner | None = None  # None for a wheel that is tested without its project
    reuses: bool = True  # if not, the action runs, and its result is not kept
    on_miss: Callable[[Action], None] | None = None  # called just before a step runs
