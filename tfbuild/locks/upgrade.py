"""What `tfbuild lock` may move."""

from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


@dataclass(frozen=True)
class Upgrade:
    """Which existing pins may move."""

    everything: bool = False
    packages: tuple[str, ...] = ()  # each a name, perhaps with a specifier

    def frees(self, name: str) -> bool:
        """Whether this package's pin may move."""
        named = (canonicalize_name(Requirement(package).name) for package in self.packages)
        return self.everything or canonicalize_name(name) in named
