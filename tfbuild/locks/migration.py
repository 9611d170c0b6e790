"""How a lock without an `asked` line, as tfbuild 0.1 wrote it, covers dynamic requirements.

It goes by words in the build's scripts. Such a lock stays valid until it is next written.
"""

import re
from pathlib import Path

from tfbuild.project.metadata import Project
from tfbuild.project.source import read_pyproject


def scripts(project: Project) -> list[str]:
    """The files that can compute requirements, if they speak of any."""
    files = [project.folder / "setup.py", project.folder / "setup.cfg"]
    module = project.backend.partition(":")[0].replace(".", "/")
    for folder in project.backend_path:
        files += [project.folder / folder / f"{module}{end}" for end in (".py", "/__init__.py")]
    return [text for text in map(_text, files) if "require" in text]


def named_files(project: Project) -> list[str]:
    """Lists of requirements that the build's own files point to."""
    tools = read_pyproject(project.folder).get("tool")
    backends = (
        {k: v for k, v in tools.items() if k not in ("tfbuild", "cibuildwheel")}
        if isinstance(tools, dict)
        else {}
    )
    text = " ".join([*scripts(project), repr(backends)])
    names = sorted(set(re.findall(r"\w[\w./-]*\.(?:txt|in)\b", text)))
    return [_text(project.folder / name) for name in names if "req" in name or "dep" in name]


def _text(path: Path) -> str:
    return path.read_text("utf-8-sig", "replace") if path.is_file() else ""
