"""A /usr, an /opt and an /etc that before-all can write to, and handing its work on to later steps.

A root's /usr is a few links into layers. Here each becomes a folder of links, with room for more.
"""

import os
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tfbuild.steps.workspace import compilers, stand_ins
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain import paths
from tfbuild.util.trees import remove, walk

_PREFIX_FOLDERS = ("bin", "include", "lib", "lib64", "share")
_LIBRARY_FOLDERS = ("/usr/lib64", "/usr/lib")
_ETC_FOLDERS = ("ld.so.conf.d", "profile.d", "yum.repos.d")


def open_for_writing(space: Workspace) -> None:
    """For before-all."""
    links = {path: to for path, to in space.root.links.items() if path.startswith("/usr/")}
    usr = _mount_usr(space)
    for name in _PREFIX_FOLDERS:
        (usr / "local" / name).mkdir(parents=True)
        (usr / name).mkdir()
    for path, destination in links.items():
        if os.path.dirname(path) == "/usr":
            _link_each(usr / os.path.basename(path), destination, space)
        else:
            (usr / path.removeprefix("/usr/")).symlink_to(destination)
    # Scripts and libtool name these by their place.
    _link_each(usr / "bin", f"{paths.EXTRAS}/bin", space)
    for name in stand_ins.programs(space.target.platform):
        (usr / "bin" / name).symlink_to(f"{paths.STAND_INS}/bin/{name}")
    etc = next(layer for layer in space.root.layers if layer.path == "/etc")
    shutil.copytree(space.folder_of(etc), space.writable("/etc"), dirs_exist_ok=True)
    for name in _ETC_FOLDERS:
        (space.writable("/etc") / name).mkdir()
    opt = space.writable("/opt")
    # Docker would make these as root, and then a user could not remove them.
    for path in _taken_in_opt(space):
        (opt / path).mkdir(parents=True, exist_ok=True)


def _taken_in_opt(space: Workspace) -> list[str]:
    places = (*(layer.path for layer in space.root.layers), *space.root.mounts)
    return [path.removeprefix("/opt/") for path in places if path.startswith("/opt/")]


def _mount_usr(space: Workspace) -> Path:
    links = {path: to for path, to in space.root.links.items() if not path.startswith("/usr/")}
    space.root = replace(space.root, links=links)
    _search_usr(space)
    return space.writable("/usr")


def _link_each(folder: Path, destination: str, space: Workspace) -> None:
    layer = next(
        each for each in space.root.layers if f"{destination}/".startswith(f"{each.path}/")
    )
    listed = space.folder_of(layer) / os.path.relpath(destination, layer.path)
    for name in os.listdir(listed):
        if not os.path.lexists(folder / name):
            (folder / name).symlink_to(f"{destination}/{name}")


def _search_usr(space: Workspace) -> None:
    """The compiler looks only in its sysroot. /usr comes after it, as it has a newer glibc."""
    env = space.root.env
    linkopt = [f"-L{env['CMAKE_LIBRARY_PATH']}", *(f"-L{each}" for each in _LIBRARY_FOLDERS)]
    linkopt += ["-Wl,-rpath,/usr/lib", f"-Wl,-rpath-link,{env['CMAKE_LIBRARY_PATH']}:/usr/lib64"]
    compilers.add_flags(space, ["-idirafter", "/usr/include"], linkopt)
    folders = (f"{each}/pkgconfig" for each in (*_LIBRARY_FOLDERS, "/usr/share"))
    space.export({"PKG_CONFIG_LIBDIR": ":".join([env["PKG_CONFIG_LIBDIR"], *folders])})


def keep(space: Workspace, folder: Path) -> None:
    """Moves what before-all left in /usr, /opt and /tmp, which is also its home, to `folder`."""
    for path in _taken_in_opt(space):
        remove(space.writable("/opt") / path.partition("/")[0])
    for name in ("usr", "opt", "tmp"):
        space.writable(f"/{name}").rename(folder / name)


def restore_for_build(space: Workspace, kept: Path) -> None:
    """A copy of /usr, as before-build may add to it."""
    shutil.copytree(kept / "usr", _mount_usr(space), symlinks=True, dirs_exist_ok=True)
    shutil.copytree(kept / "tmp", space.tmp, symlinks=True, dirs_exist_ok=True)
    mountable = dict(_mountable(kept / "opt", "/opt"))
    for name in sorted(os.listdir(kept / "opt")):
        if host := mountable.get(f"/opt/{name}"):
            space.mount(f"/opt/{name}", host)
        else:
            space.warn(f"before-all left the link /opt/{name}, which later steps do not get")


def restore_for_tests(space: Workspace, kept: Path) -> None:
    """Programs and data, but nothing where the loader looks: the wheel must do without that."""
    taken = {*space.root.mounts, *space.root.links, *(layer.path for layer in space.root.layers)}
    found = dict(_mountable(kept / "opt", "/opt"))
    found |= {path: host for path, host in _mountable(kept / "usr", "/usr") if path == paths.PREFIX}
    if not (kept / "usr/share").is_symlink() and (kept / "usr/share").is_dir():
        found |= _mountable(kept / "usr/share", "/usr/share")
    for path in found.keys() - taken:
        space.mount(path, found[path])
    space.export({"PATH": f"{space.root.env['PATH']}:{paths.PREFIX}/bin"})
    own = os.listdir(space.tmp)  # tfbuild writes there, so they must not become links

    def left_out(folder: str, _: list[str]) -> list[str]:
        return own if Path(folder) == kept / "tmp" else []

    shutil.copytree(kept / "tmp", space.tmp, symlinks=True, ignore=left_out, dirs_exist_ok=True)


def _mountable(folder: Path, place: str) -> Iterator[tuple[str, Path]]:
    """A mount follows links on the host, so one is followed here only within the folder."""
    for path in sorted(folder.iterdir()):
        host = path
        if path.is_symlink():
            destination = os.path.normpath(os.path.join(place, os.readlink(path)))
            host = folder / os.path.relpath(destination, place)
        is_inside = os.path.realpath(host) == str(host) and host.is_relative_to(folder)
        if is_inside and ".." not in host.parts and host.exists():
            yield f"{place}/{path.name}", host


def libraries(kept: Path, soname: str) -> Iterator[str]:
    """The paths of before-all's files of this name: ldconfig may have been told to look there."""
    for name in walk(kept, lambda name: name == "source"):
        if os.path.basename(name) == soname:
            yield f"/{name}"
