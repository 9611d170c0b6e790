"""Writing generated files, and telling when they have drifted."""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfbuild.driver.request import Request
from tfbuild.errors import UsageError
from tfbuild.executors.docker.images import builder_files
from tfbuild.files import write_together
from tfbuild.generate import github, gitlab
from tfbuild.generate.bazel import PLATFORMS, bazel_files
from tfbuild.generate.plan import JobPlan
from tfbuild.generate.repository import Repository
from tfbuild.project.replaced import keep_copies
from tfbuild.util.digests import digest
from tfbuild.util.templating import MARK

# Where each kind's files are, so that one which is no longer generated is found.
_PLACES = {
    "containers": ("containers/*.Dockerfile", "containers/builders/*"),
    "bazelrc": ("containers/*.bazelrc", f"{PLATFORMS}/BUILD.bazel"),
}
_SIGNED_MARK = re.compile(re.escape(MARK) + r" \[[0-9a-f]{8}\]")


@dataclass(frozen=True)
class Change:
    """A generated file that differs from the one on disk. None means that there is no file."""

    name: str
    path: Path
    old: str | None
    new: str | None

    @property
    def loses_edits(self) -> bool:
        """Whether the old file may hold something that tfbuild did not write."""
        return self.old is not None and not _is_as_written(self.name, self.old)

    def diff(self) -> str:
        old, new = ((text or "").splitlines(keepends=True) for text in (self.old, self.new))
        return "".join(difflib.unified_diff(old, new, f"a/{self.name}", f"b/{self.name}"))


def _rendered(request: Request, kind: str) -> dict[str, str]:
    if kind == "workflows":
        return _workflows(request)
    if kind == "bazelrc":
        return bazel_files(request)
    images = request.images()
    files = {f"{image.name}.Dockerfile": image.dockerfile for image in images}
    files |= builder_files(images)
    return {f"containers/{name}": text for name, text in files.items()}


def _workflows(request: Request) -> dict[str, str]:
    if not request.settings.workflows:
        return {}
    write = gitlab.pipeline if request.settings.ci == "gitlab" else github.workflows
    return write(JobPlan(request))


def _signed(name: str, text: str) -> str:
    """With a checksum of its name and content, which a copy or an edit makes untrue."""
    return text.replace(MARK, f"{MARK} [{digest(name, text)[:8]}]", 1)


def _is_as_written(name: str, text: str) -> bool:
    return is_generated(text) and text == _signed(name, _SIGNED_MARK.sub(MARK, text, count=1))


def _generated_earlier(home: Path, kind: str) -> set[str]:
    """Users keep files of their own in these folders, often begun as a copy of a generated one."""
    if kind != "workflows":
        names = (str(path.relative_to(home)) for each in _PLACES[kind] for path in home.glob(each))
        return {name for name in names if _is_as_written(name, _text(home / name) or "")}
    repository = Repository.of(home)
    files = repository.workflow_files()
    # tfbuild 0.1 put a subfolder's workflows in that folder.
    reserved = {*files.values(), *(f".github/workflows/tfbuild-{name}.yml" for name in files)}
    reserved.add(repository.gitlab_file())
    return {name for name in reserved if is_generated(_text(home / name))}


def changes(request: Request, kinds: Sequence[str]) -> Iterator[Change]:
    """What generating these kinds would write or remove."""
    home = request.project.source.home
    for kind in kinds:
        files = {name: _signed(name, text) for name, text in _rendered(request, kind).items()}
        for name in sorted({*files, *_generated_earlier(home, kind)}):
            change = Change(name, home / name, _text(home / name), files.get(name))
            if change.old != change.new:
                yield change


def kinds_in_use(request: Request) -> list[str]:
    """Those of which the project has a generated file."""
    home = request.project.source.home
    return [kind for kind in request.settings.generate if _generated_earlier(home, kind)]


def generated_files(request: Request) -> list[Path]:
    """Those that are on disk."""
    home = request.project.source.home
    kinds = request.settings.generate
    return [home / name for kind in kinds for name in sorted(_generated_earlier(home, kind))]


def apply(pending: Sequence[Change], home: Path) -> None:
    """Makes the changes, or none if one would overwrite a file of the user's."""
    if foreign := [
        each.name for each in pending if each.old is not None and not is_generated(each.old)
    ]:
        raise UsageError(
            f"tfbuild did not write {', '.join(foreign)}", "move it away; nothing was changed"
        )
    keep_copies([each.path for each in pending if each.loses_edits], home)
    write_together({each.path: each.new for each in pending if each.new is not None})
    for each in pending:
        if each.new is None:
            each.path.unlink()


def _text(path: Path) -> str | None:
    """With LF line ends, whatever git checked out."""
    return path.read_text("utf-8-sig", "replace") if path.is_file() else None


def is_generated(text: str | None) -> bool:
    """Whether the text bears tfbuild's mark."""
    return MARK in (text or "")[:200]
