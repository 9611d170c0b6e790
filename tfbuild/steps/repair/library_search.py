"""Finding a library in the build's root as the loader would, and then where a linker would."""

import glob
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path

from tfbuild.backend import variables
from tfbuild.steps.workspace import system_folders
from tfbuild.steps.workspace.installed_wheels import build_wheels, target_requirements
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain import paths, provenance
from tfbuild.toolchain.part import Runtime
from tfbuild.wheels import layout
from tfbuild.wheels.bundle import Library, Loader, read_if_sound

# The launcher puts these in every rpath, as the root has no ld.so.conf. So they rank last.
_DEFAULT_FOLDERS = (f"{paths.PREFIX}/lib", f"{paths.PREFIX}/lib64", f"{paths.LIBRARIES}/lib")
_ANSWER = "library-path"


def library_path(space: Workspace) -> list[str]:
    """The folders of `library-path` and of the project's LD_LIBRARY_PATH, expanded in the root."""
    settings = space.target.settings
    if not (settings.library_path or variables.sets_library_path(settings)):
        return []
    words = (variables.fill(each, space.places, quote=False) for each in settings.library_path)
    script = " ".join(["printf %s:", *map(variables.expanding, words), '"$LD_LIBRARY_PATH"'])
    argv = ("/bin/bash", "-c", f"{script} > {paths.STEP}/{_ANSWER}")
    space.check_call("expanding the library path", argv)
    return [piece for piece in space.read(_ANSWER).split(":") if piece]


class LibrarySearch:
    """Looks for the libraries of a finished build. `dependencies` are its wheel's requirements."""

    def __init__(self, space: Workspace, path: Sequence[str], dependencies: Sequence[str]) -> None:
        self._space = space
        self._path = path
        self._dependencies = dependencies
        self._read = cache(read_if_sound)
        self._prefix = target_requirements(space)
        self.wheels = build_wheels(space)

    def find(self, soname: str, loaders: tuple[Loader, ...]) -> Library | None:
        """Passes over files for another CPU, as the loader does."""
        for path, file in self._candidates(soname, loaders):
            elf = self._read(file)
            is_named = posixpath.basename(path) == posixpath.basename(soname)
            if elf and elf.arch == loaders[0].elf.arch and (is_named or elf.soname == soname):
                return Library(file, posixpath.dirname(path), elf, self._supplied(soname, file))
        return None

    def _candidates(self, soname: str, loaders: tuple[Loader, ...]) -> Iterator[tuple[str, Path]]:
        """Each file's path in the root, and on this machine."""
        if "/" in soname:  # a library without a soname is known by the path that the linker got
            yield from self._files([self._absolute(soname)])
            return
        yield from self._files(f"{folder}/{soname}" for folder in self._loader_folders(loaders))
        yield from self._files(f"{paths.PREFIX}/{folder}/{soname}" for folder in ("lib", "lib64"))
        before_all = self._space.context.before_all
        if before_all and self._space.target.shares_before_all:
            yield from self._files(system_folders.libraries(before_all.folder, soname))
        for runtime in self._space.toolchain.runtimes:
            yield from self._in_runtime(runtime, soname)
        # Another file may have loaded it first, through an rpath that is not inherited.
        rpaths = (folder for loader in loaders for folder in self._rpath(loader))
        yield from self._files(f"{folder}/{soname}" for folder in rpaths)
        yield from self._in_wheels(soname)

    def _loader_folders(self, loaders: tuple[Loader, ...]) -> list[str]:
        """In ld.so's order: DT_RPATH with those inherited, LD_LIBRARY_PATH, and DT_RUNPATH."""
        path = [self._absolute(folder) for folder in self._path]
        if not loaders[0].elf.inherits_rpath:
            return path + self._rpath(loaders[0])
        inheriting = (loader for loader in loaders if loader.elf.inherits_rpath)
        return [folder for loader in inheriting for folder in self._rpath(loader)] + path

    def _rpath(self, loader: Loader) -> list[str]:
        origin = posixpath.join(paths.VENV, self._space.target.python.site_packages, loader.folder)
        entries = (entry for entry in loader.elf.rpath if entry not in _DEFAULT_FOLDERS)
        return [self._absolute(layout.expand_origin(entry, origin)) for entry in entries]

    def _absolute(self, path: str) -> str:
        path = path.replace("${LIB}", "lib64").replace("$LIB", "lib64")
        return posixpath.join(self._space.places["package"], path)

    def _files(self, candidates: Iterable[str]) -> Iterator[tuple[str, Path]]:
        """Those that exist. The libraries of Python and of the tools are nobody's to link."""
        for path in candidates:
            place = self._space.resolve(path) if not self._is_in_toolchain(path) else None
            if place and not self._is_in_toolchain(place) and (file := self._space.locate(place)):
                yield path, file

    def _is_in_toolchain(self, path: str) -> bool:
        layers = (layer.path for layer in self._space.root.layers if layer.path != paths.LIBRARIES)
        return posixpath.normpath(path).startswith(tuple(f"{each}/" for each in layers))

    def _in_runtime(self, runtime: Runtime, soname: str) -> Iterator[tuple[str, Path]]:
        layer = self._space.folder_of(runtime.layer)
        for folder in runtime.bundled_from:
            for match in sorted(layer.glob(f"{folder}/{glob.escape(soname)}")):
                path = f"{runtime.layer.path}/{match.relative_to(layer)}"
                file = self._space.locate(path)
                origin = provenance.origin_of(file, layer) if file else None
                if file and (origin.name if origin else "").startswith(runtime.bundled_packages):
                    yield path, file

    def _in_wheels(self, soname: str) -> Iterator[tuple[str, Path]]:
        site = f"{self._prefix}/{self._space.target.python.site_packages}"
        found = sorted(
            self.wheels.named_like(soname), key=lambda pair: pair[0].name not in self.depended_on
        )
        return self._files(f"{site}/{file}" for _, file in found)

    @cached_property
    def depended_on(self) -> set[str]:
        """The build requirements that the wheel depends on, directly or not."""
        return self.wheels.required_by(self._dependencies)

    def _supplied(self, soname: str, file: Path) -> dict[str, str]:
        wheel = self.wheels.owner_of(file)
        if wheel is None or wheel.name not in self.depended_on or "/" in soname:
            return {}
        folders = wheel.library_folders
        return {soname: folders[file.name]} | folders
