"""A step's root, as its own worker reads files in it and as another worker makes it again."""

import pickle
from dataclasses import dataclass
from pathlib import Path

from tfbuild.cluster.credentials import redacted
from tfbuild.files import write_atomically
from tfbuild.plan import Target
from tfbuild.steps.action import Action
from tfbuild.toolchain.layer import FolderOf
from tfbuild.toolchain.pin_file import PinTable
from tfbuild.toolchain.root import Mount, Root


@dataclass(frozen=True)
class RootOrder:
    """Gives the same layers on any machine. It holds no secret."""

    target: Target
    toolchain: PinTable
    is_for_before_all: bool
    layers: tuple[str, ...]  # the keys that it must arrive at


@dataclass(frozen=True)
class Announcement:
    """From a step's process to its worker, before each command."""

    order: RootOrder
    layers: dict[str, Path]  # by their paths in the root
    mounts: dict[str, Mount]
    links: dict[str, str]


def layer_keys(root: Root) -> tuple[str, ...]:
    return tuple(layer.key for layer in root.layers)


def announce(file: Path, action: Action, folder_of: FolderOf, root: Root) -> None:
    order = RootOrder(
        redacted(action.target),
        action.toolchain,
        action.step.root == "before_all",
        layer_keys(root),
    )
    announcement = Announcement(
        order,
        {layer.path: folder_of(layer) for layer in root.layers},
        {path: Mount(mount.host.resolve(), mount.writable) for path, mount in root.mounts.items()},
        dict(root.links),
    )
    write_atomically(file, pickle.dumps(announcement))


def read_announcement(file: Path) -> Announcement:
    announcement: Announcement = pickle.loads(file.read_bytes())
    return announcement
