"""pip-compile, resolving for the target's machine rather than this one.

Like uv, it takes each package from the first index that has it, and notes which that was.
Neither pip nor pip-tools has a public way to do that, so this is the one place that patches them,
and pyproject.toml bounds their versions.
"""

from __future__ import annotations

import importlib
import json
import os
import platform
import re
import sys
from typing import Any

_REQUEST = json.loads(os.environ["TFBUILD_REQUEST"])


def _imitate_target() -> None:
    _module("pip._vendor.packaging.tags").platform_tags = lambda: iter(_REQUEST["platforms"])
    os.environ["_PYTHON_HOST_PLATFORM"] = f"linux-{_REQUEST['arch']}"
    platform.machine = lambda: _REQUEST["arch"]


def _module(name: str) -> Any:
    return importlib.import_module(name)


def _normalized(package: str) -> str:
    return re.sub(r"[-_.]+", "-", package).lower()


class _Router:
    """Finds the one index that serves each package."""

    def __init__(self) -> None:
        self._found: dict[str, dict[str, Any] | None] = {}

    def index_of(self, package: str, session: Any = None) -> dict[str, Any] | None:
        package = _normalized(package)
        if package not in self._found and session is not None:
            bound = _REQUEST["only_for"].get(package)
            indexes = [bound] if bound else _REQUEST["indexes"]
            having = (index for index in indexes if _has(index, package, session))
            self._found[package] = next(having, None)
        return self._found.get(package)


def _has(index: dict[str, Any], package: str, session: Any) -> bool:
    """pip would pass over an index that fails, and take a stranger's package from the next."""
    if index["flat"]:
        return True
    page = f"{index['url'].rstrip('/')}/{package}/"
    response = session.get(page + "index.html" if page.startswith("file:") else page)
    if not response.ok and response.status_code not in index["missing"]:
        sys.exit(f"{index['address']}/{package}/: HTTP {response.status_code} {response.reason}")
    return bool(response.ok)


def _one_index_per_package(router: _Router) -> None:
    collector = _module("pip._internal.index.collector").LinkCollector
    scope = _module("pip._internal.models.search_scope").SearchScope
    collect = collector.collect_sources
    flat = [index["url"] for index in _REQUEST["indexes"] if index["flat"]]

    def collect_sources(self: Any, project_name: str, **options: Any) -> Any:
        index = router.index_of(project_name, self.session)
        if index and index["flat"]:
            narrow = scope.create(list(dict.fromkeys([index["url"], *flat])), [], False)
        else:
            narrow = scope.create([], [index["url"]] if index else [], False)
        return collect(collector(self.session, narrow), project_name, **options)

    collector.collect_sources = collect_sources
    # Hashes must come from the files of that index, and not from some other's JSON API.
    repository = _module("piptools.repositories.pypi").PyPIRepository
    repository._get_project = lambda *_: None
    # For a file that has no sha256, tfbuild fetches only the wheels that it needs.
    repository._get_file_hash = lambda self, link: (
        f"sha256:{link.hash}" if link.hash_name == "sha256" else "unknown:0"
    )


def _leave_out_excluded() -> None:
    """The project's own old releases, and all that only they need, must not be resolved."""
    provider = _module("pip._internal.resolution.resolvelib.provider").PipProvider
    dependencies = provider.get_dependencies

    def get_dependencies(self: Any, candidate: Any) -> Any:
        found = dependencies(self, candidate)
        return [each for each in found if each.project_name not in _REQUEST["excludes"]]

    provider.get_dependencies = get_dependencies


def _never_build() -> None:
    """--only-binary does not hold for a URL, whose code pip would run on the host."""

    def refuse(self: Any, *arguments: Any, **options: Any) -> None:
        sys.exit(f"{self.req} is required from source by another package; require it directly")

    sdist = _module("pip._internal.distributions.sdist").SourceDistribution
    sdist.prepare_distribution_metadata = refuse


def _note_indexes(path: str, router: _Router) -> None:
    def noted(entry: re.Match[str]) -> str:
        index = router.index_of(entry[1])
        return entry[0] + (f"    # from {index['address']}\n" if index else "")

    with open(path) as file:
        text = re.sub(r"^(\w[\w.-]*).*\n(?: .*\n)*", noted, file.read(), flags=re.MULTILINE)
    with open(path, "w") as file:
        file.write(text)


def main() -> None:
    _imitate_target()
    router = _Router()
    _one_index_per_package(router)
    _leave_out_excluded()
    _never_build()
    try:
        _module("piptools.scripts.compile").cli(standalone_mode=False)
    except Exception as error:
        sys.exit(str(error))
    _note_indexes(sys.argv[sys.argv.index("-o") + 1], router)


if __name__ == "__main__":
    main()
