"""The test root, with what only some wheels need: a GPU's driver, or X11 and its like."""

import re
from collections.abc import Set
from dataclasses import replace

from tfbuild.driver.job import Job
from tfbuild.parts.cuda.step import gpu_for
from tfbuild.steps.workspace import excerpt
from tfbuild.toolchain import paths
from tfbuild.toolchain.root import Root
from tfbuild.wheels.wheel import Wheel

_NOT_FOUND = re.compile(r"([\w.+-]+): cannot open shared object file")


def root_for(job: Job, wheel: Wheel, libraries: Set[str]) -> Root:
    """With the on-demand `libraries`, and those that the wheel links."""
    toolchain, root = job.toolchain, job.toolchain.test_root
    needed = {library for elf in wheel.elves.values() for library in elf.needed} | libraries
    folders = [root.env["LD_LIBRARY_PATH"]] if "LD_LIBRARY_PATH" in root.env else []

    def is_test_library(library: str) -> bool:
        folder_of = job.machine.store.folder_of
        return any(root.locate(f"{folder}/{library}", folder_of) for folder in folders)

    wanted = (
        layer
        for name, layer in toolchain.on_demand.items()
        if name in needed and not is_test_library(name)
    )
    layers = list(dict.fromkeys(wanted))
    folders += [f"{layer.path}/lib" for layer in layers]
    driver_stubs = {
        each.path: each for name, each in toolchain.driver_stubs.items() if name in needed
    }
    if gpu_for(job):
        folders.append(paths.DRIVER)
    elif driver_stubs:
        layers += driver_stubs.values()
        folders.append(paths.DRIVER)
    root = replace(root, layers=(*root.layers, *layers))
    return root.plus({}, {"LD_LIBRARY_PATH": ":".join(folders)}) if folders else root


def libraries_missed(job: Job, log_start: int) -> set[str]:
    """Those that the loader looked for and could have had, as for tkinter or a dependency."""
    text = "\n".join(excerpt.read_lines(job.log, log_start))
    return (job.toolchain.on_demand | job.toolchain.driver_stubs).keys() & _NOT_FOUND.findall(text)


def libraries_at_hand(job: Job) -> set[str]:
    """For a shell: the on-demand libraries that need no download, as a test has used them."""
    on_demand = job.toolchain.on_demand.items()
    return {name for name, layer in on_demand if job.machine.cache.has("layers", layer.key)}
