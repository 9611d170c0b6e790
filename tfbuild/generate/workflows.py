"""GitHub Actions workflows whose steps are thin calls to tfbuild."""

import json
import posixpath
import re
import shlex
import shutil
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tfbuild.driver.request import Request
from tfbuild.errors import UsageError
from tfbuild.generate import other_platforms
from tfbuild.generate.runners import Runners, committed_settings
from tfbuild.plan import Target
from tfbuild.platforms import target_id
from tfbuild.project.git import Git
from tfbuild.settings.model import Settings
from tfbuild.util import events
from tfbuild.util.digests import digest
from tfbuild.util.redaction import redact
from tfbuild.util.templating import render

_TEMPLATES = Path(__file__).with_name("templates")
_NAMES = ("presubmit", "nightly", "release", "lock-update", "runner-images")
# YAML forbids these in a file, or reads them as the end of a line.
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


def workflow_files(home: Path) -> dict[str, str]:
    """The path from the project of each workflow that it can have. GitHub reads only the root's."""
    folder = _subfolder(home)
    top = "../" * len(Path(folder).parts)
    return {name: f"{top}.github/workflows/{_prefix(folder)}-{name}.yml" for name in _NAMES}


def _subfolder(home: Path) -> str:
    """The project's place in its repository. Empty at the root, and where git ignores it."""
    program = shutil.which("git")
    if program is None or Git(Path(program)).run(home, "check-ignore", "-q", ".").status != 1:
        return ""
    prefix = Git(Path(program)).run(home, "rev-parse", "--show-prefix").stdout
    return prefix.decode(errors="replace").rstrip("/\n")


def _prefix(folder: str) -> str:
    """Keeps the files, caches and branches of one repository's projects apart."""
    if not folder:
        return "tfbuild"
    name = re.sub(r"[^A-Za-z0-9_-]", "", folder.replace("/", "."))
    return f"tfbuild-{folder}" if name == folder else f"tfbuild-{name[-40:]}-{digest(folder)[:4]}"


def workflows(request: Request) -> dict[str, str]:
    """Each workflow's text, by its path from the project."""
    _check(request.settings)
    home = request.project.source.home
    values = _values(request, _subfolder(home))
    files = workflow_files(home)
    if "docker" not in values["executors"]:
        del files["runner-images"]
    return {path: _render(name, values) for name, path in files.items()}


def _render(name: str, values: dict[str, Any]) -> str:
    parts = ["macros", name, *(["pipeline"] if name in ("nightly", "release") else [])]
    template = "".join((_TEMPLATES / f"{part}.jinja").read_text() for part in parts)
    # A first pass finds the steps that need an anchor, as actionlint refuses an unused one.
    uses: list[str] = []
    render(template, uses=uses, repeated=(), **values)
    repeated = {step for step in uses if uses.count(step) > 1}
    return render(template, uses=[], repeated=repeated, **values).rstrip("\n") + "\n"


def _values(request: Request, folder: str) -> dict[str, Any]:
    settings = request.settings
    targets = request.targets()
    runners = Runners(request, targets)
    main = runners.on(settings.runner)
    builds = list(runners.builds())
    tests = list(runners.tests())

    def place(*paths: str) -> str:
        return _text(",".join(posixpath.join(folder, path) for path in paths))

    return {
        "settings": settings,
        "has_remote_cache": bool(committed_settings(request).remote_cache),
        "folder": folder,
        "prefix": _prefix(folder),
        "main": main,
        "fork": runners.on(settings.fork_runner),
        "builds": builds,
        "tests": tests,
        "executors": {row["executor"] for row in (main, *builds, *tests)},
        "others": list(other_platforms.rows(request, targets)),
        "cibuildwheel": {
            "version": _pins()["cibuildwheel"]["version"],
            "command": other_platforms.command(request),
            "variables": other_platforms.variables(request),
        },
        "matrix": shlex.join(_matrix_flags(request, targets)),
        "presubmit_target": _presubmit_target(targets),
        "family_pattern": target_id("*", "$NAME"),
        "action": _action,
        "text": _text,
        "place": place,
        "word": shlex.quote,
    }


def _presubmit_target(targets: Sequence[Target]) -> Target:
    cheap = [
        target
        for target in targets
        if target.platform.arch == "x86_64" and not target.python.free_threaded
    ] or targets
    return next((each for each in cheap if each.python.name == "3.11"), cheap[0])


def _check(settings: Settings) -> None:
    for url in (settings.nightly_url, settings.release_url, settings.install_from):
        if redact(url) != url and not url.startswith("git+ssh://git@"):
            raise UsageError(
                f"{redact(url)} would put a credential in a workflow", "use the TWINE_* secrets"
            )
    if not settings.install_from:
        events.note(
            "without install-from, workflows install tfbuild from the repository variable "
            "TFBUILD_INSTALL_FROM, which pull requests from forks do not get"
        )


def _matrix_flags(request: Request, targets: Sequence[Target]) -> Iterator[str]:
    """Enough for any runner to plan the matrix that this run did."""
    yield "--arch=" + ",".join(
        dict.fromkeys(request.settings.arch or [target.platform.arch for target in targets])
    )
    for name in ("py", "cuda", "variant"):
        if chosen := getattr(request.settings, name):
            yield f"--{name}={','.join(chosen)}"


def _pins() -> dict[str, dict[str, str]]:
    return tomllib.loads((_TEMPLATES / "actions.toml").read_text())


def _action(name: str) -> str:
    pinned = _pins()["/".join(name.split("/")[:2])]
    return f"{name}@{pinned['commit']} # {pinned['version']}"


def _text(value: object) -> str:
    """YAML in which GitHub finds no expression."""
    text = json.dumps(value, ensure_ascii=False).replace("${{", "${{ '${{' }}")
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
