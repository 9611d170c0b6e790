"""pip-compile, resolving for the target's machine rather than this one.

Like uv, it takes each package from the first index that has it, and notes which that was.
Neither pip nor pip-tools has a public way to do that, so this is the one place that patches them,
and pyproject.toml bounds their versions.
"""

from __future__ import annotations

import functools
import importlib
import json
import os
import platform
import re
import sys
from typing import Any

_REQUEST = json.loads(os.environ["TFBUILD_REQUEST"])


def _imitate_target() -> None:
    confstr = os.confstr
    glibc = f"glibc {_REQUEST['glibc']}"
    os.confstr = lambda name: glibc if name == "CS_GNU_LIBC_VERSION" else confstr(name)
    os.environ["_PYTHON_HOST_PLATFORM"] = f"linux-{_REQUEST['arch']}"
    platform.machine = lambda: _REQUEST["arch"]


@functools.cache
def _extra_index(package: str) -> str:
    """The URL of the extra index that serves the package, if one does."""
    package = re.sub(r"[-_.]+", "-", package).lower()
    urls: dict[str, str] = _REQUEST["urls"]
    if package in _REQUEST["only_for"]:
        return urls[_REQUEST["only_for"][package]]
    session = importlib.import_module("pip._internal.network.session").PipSession()
    session.verify = os.environ.get("PIP_CERT", True)
    for name, url in urls.items():
        page = f"{url.rstrip('/')}/{package}/"
        if url.startswith("file:"):
            page += "index.html"
        if name not in _REQUEST["only_for"].values() and session.get(page, timeout=60).ok:
            return url
    return ""


def _one_index_per_package() -> None:
    scope = importlib.import_module("pip._internal.models.search_scope").SearchScope
    default = scope.get_index_urls_locations

    def locations(self: Any, project_name: str) -> Any:
        url = _extra_index(project_name)
        return default(scope.create([], [url], False) if url else self, project_name)

    scope.get_index_urls_locations = locations
    # Hashes must come from the files of that index, not from the default one's JSON API.
    repository = importlib.import_module("piptools.repositories.pypi").PyPIRepository
    project = repository._get_project
    repository._get_project = lambda self, wanted: (
        None if _extra_index(wanted.name) else project(self, wanted)
    )


def _note_indexes(path: str) -> None:
    def noted(entry: re.Match[str]) -> str:
        url = _extra_index(entry[1])
        return entry[0] + (f"    # from {url}\n" if url else "")

    with open(path) as file:
        text = re.sub(r"^(\w[\w.-]*).*\n(?: .*\n)*", noted, file.read(), flags=re.MULTILINE)
    with open(path, "w") as file:
        file.write(text)


def main() -> None:
    _imitate_target()
    _one_index_per_package()
    try:
        importlib.import_module("piptools.scripts.compile").cli(standalone_mode=False)
    except Exception as error:
        sys.exit(str(error))
    _note_indexes(sys.argv[sys.argv.index("-o") + 1])


if __name__ == "__main__":
    main()
