"""What only an attempt at a build can show that the build needs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Adjustments:
    """How an attempt differs from the first."""

    emulates: bool = False  # in a cross build, the backend runs on the target's own Python
    headers: str = ""  # the compilers get the headers of this older Python


class BuildAgain(Exception):
    """The build is to start again in a fresh workspace."""

    def __init__(self, adjustments: Adjustments, reason: str) -> None:
        super().__init__(reason)
        self.adjustments, self.reason = adjustments, reason
