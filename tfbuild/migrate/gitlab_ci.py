"""Having `.gitlab-ci.yml`, which is the user's own, include the generated pipeline."""

from collections.abc import Iterator

import yaml

from tfbuild.files import write_atomically
from tfbuild.generate.repository import GITLAB_CI, GITLAB_FOLDER, Repository
from tfbuild.util.text import read_text


def include_pipeline(repository: Repository) -> bool:
    """Returns whether it changed the file. One that has an `include` is left to its owner."""
    path = repository.top / GITLAB_CI
    keys = _top_keys(repository)
    if keys is None or "include" in keys:
        return False
    old = path.read_bytes() if path.is_file() else b""
    ending = b"\r\n" if b"\r\n" in old else b"\n"
    lines = [b"include:", f"  - local: {_place(repository)}".encode(), b""]
    gap = ending * (1 if old.endswith(b"\n") else 2) if old else b""
    write_atomically(path, old + gap + ending.join(lines))
    return True


def steps_left(repository: Repository) -> Iterator[str]:
    """What its owner must still do to the file."""
    path = repository.top / GITLAB_CI
    if not path.is_file() or _place(repository).lstrip("/") not in read_text(path):
        yield f"add `local: {_place(repository)}` to the `include` of {GITLAB_CI}"
    stages = (_top_keys(repository) or {}).get("stages")
    if isinstance(stages, yaml.SequenceNode) and "test" not in [
        each.value for each in stages.value
    ]:
        yield f"add `test` to the `stages` of {GITLAB_CI}, as tfbuild's jobs are in that one"


def _place(repository: Repository) -> str:
    return f"/{GITLAB_FOLDER}/{repository.prefix}.yml"


def _top_keys(repository: Repository) -> dict[str, yaml.Node] | None:
    """None if lines that are added at its end would not be further keys."""
    path = repository.top / GITLAB_CI
    try:
        # Only composed, as it may have GitLab's own tags. A header with `spec` comes first.
        documents = list(
            yaml.compose_all(read_text(path) + "\ntfbuild: 0\n" if path.is_file() else "{}")
        )
    except yaml.YAMLError:
        return None
    return {str(key.value): value for key, value in documents[-1].value}
