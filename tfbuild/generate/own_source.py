"""Where this tfbuild came from, in a form that a workflow can install it from."""

import json
import re
import shutil
from importlib import metadata
from pathlib import Path
from typing import Any

from tfbuild.network.downloads import local_path
from tfbuild.project.git import Git
from tfbuild.util.redaction import redact


def own_source() -> str:
    """By pip's direct_url.json. Empty unless a pull request from a fork could fetch it too."""
    try:
        origin = json.loads(metadata.distribution("tfbuild").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return ""
    return source_of(origin)


def source_of(origin: dict[str, Any]) -> str:
    url = origin.get("url", "")
    if folder := local_path(url):
        return _pushed_commit(folder) if "archive_info" not in origin else ""
    if not _is_public(url):
        return ""
    if commit := origin.get("vcs_info", {}).get("commit_id"):
        return f"git+{url}@{commit}"
    sha256 = origin.get("archive_info", {}).get("hashes", {}).get("sha256")
    return f"{url}#sha256={sha256}" if sha256 else ""


def _is_public(url: str) -> bool:
    return url.startswith("https://") and redact(url) == url


def _pushed_commit(clone: Path) -> str:
    program = shutil.which("git")
    if program is None or not (clone / ".git").exists():
        return ""

    def answer(*arguments: str) -> str:
        return Git(Path(program)).run(clone, *arguments).stdout.decode(errors="replace").strip()

    url = re.sub(
        r"^(?:ssh://)?git@([\w.-]+)[:/]", r"https://\1/", answer("config", "remote.origin.url")
    )
    is_pushed = answer("branch", "--remotes", "--list", "origin/*", "--contains", "HEAD")
    return f"git+{url}@{answer('rev-parse', 'HEAD')}" if is_pushed and _is_public(url) else ""
