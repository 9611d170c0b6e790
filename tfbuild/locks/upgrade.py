"""What `tfbuild lock` may move."""

from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


@dataclass(frozen=True)
class Upgrade:
    """Which existing pins may move."""

    everything: bool = False
    packages: tuple[str, ...] = ()  # each a name, perhaps with a specifier
    downloads: tuple[str, ...] = ()  # those whose names could not be a package's

    @property
    def bounds(self) -> tuple[str, ...]:
        """The packages that say more than a name. uv would take a bare a.tar.gz for a path."""
        return tuple(package for package in self.packages if Requirement(package).name != package)

    def frees(self, name: str) -> bool:
        """Whether this package's pin may move."""
        named = (canonicalize_name(Requirement(package).name) for package in self.packages)
        return self.everything or name in self.downloads or canonicalize_name(name) in named
