"""What pkg-config lacks for a library. conda-forge often leaves out its dependencies' headers."""

import re
from collections import deque
from collections.abc import Iterator

from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain import distribution_packages
from tfbuild.util.text import read_start

_NOT_FOUND = re.compile(r"Package '([\w.+-]+)', required by '([\w.+-]+)', not found")
_REQUIRES = re.compile(r"^Requires(?:\.private)?:(.*)", re.MULTILINE)
_MODULE = re.compile(r"([\w.+-]+)(?:\s*[<>=!]+\s*[^\s,]+)?")
_MAX_BYTES = 10**5


def hint(space: Workspace, output: str) -> str:
    """pkg-config names only the first that is missing; this names all. Empty if it said none."""
    found = _NOT_FOUND.search(output)
    if not found:
        return ""
    modules = list(_missing(space, found[2])) or [found[1]]
    known = {module: distribution_packages.by_module(module) for module in modules}
    packages = sorted({f'"{each.name}"' for each in known.values() if each})
    packages += [f"the package of {module}.pc" for module, each in known.items() if not each]
    return f"{found[2]} needs further development files; add {', '.join(packages)} to `library`"


def _missing(space: Workspace, start: str) -> Iterator[str]:
    folders = space.root.env["PKG_CONFIG_LIBDIR"].split(":")
    seen = {start}
    pending = deque([start])
    while pending:
        module = pending.popleft()
        file = next(filter(None, (space.locate(f"{each}/{module}.pc") for each in folders)), None)
        if file is None:
            yield module
            continue
        lines = _REQUIRES.findall(read_start(file, _MAX_BYTES).decode(errors="replace"))
        required = dict.fromkeys(_MODULE.findall(" ".join(lines)))
        pending += [name for name in required if name not in seen]
        seen.update(required)
