"""GitHub Actions workflows whose steps are thin calls to tfbuild."""

import json
import posixpath
import re
import shlex
import tomllib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from tfbuild.driver.other_builds import can_make_nightly_sdist, other_builds
from tfbuild.driver.request import Request
from tfbuild.generate import other_platforms
from tfbuild.generate.own_workflows import called_workflow
from tfbuild.generate.refusals import check_workflows
from tfbuild.generate.repository import Repository
from tfbuild.generate.runners import Runners, are_hosted
from tfbuild.plan import Target
from tfbuild.util.templating import render

_TEMPLATES = Path(__file__).with_name("templates")
# YAML forbids these in a file, or reads them as the end of a line.
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


def workflows(request: Request) -> dict[str, str]:
    """Each workflow's text, by its path from the project."""
    names = list(request.settings.workflows)
    if not names:
        return {}
    targets = request.targets()
    check_workflows(request, targets)
    repository = Repository.of(request.project.source.home)
    values = _values(request, targets, repository)
    if "docker" in values["executors"]:
        names.append("runner-images")
    return {repository.workflow_files()[name]: _render(name, values) for name in names}


def _render(name: str, values: dict[str, Any]) -> str:
    parts = ["macros", name, *(["pipeline"] if name in ("nightly", "release") else [])]
    template = "".join((_TEMPLATES / f"{part}.jinja").read_text() for part in parts)
    # A first pass finds the steps that need an anchor, as actionlint refuses an unused one.
    uses: list[str] = []
    render(template, uses=uses, repeated=(), **values)
    repeated = {step for step in uses if uses.count(step) > 1}
    return render(template, uses=[], repeated=repeated, **values).rstrip("\n") + "\n"


def _values(request: Request, targets: Sequence[Target], repository: Repository) -> dict[str, Any]:
    settings = request.settings
    runners = Runners(request, targets)
    main = runners.on(settings.runner)
    builds = list(runners.builds())
    tests = list(runners.tests())
    others = other_builds(request)

    def place(*paths: str) -> str:
        return _text(",".join(posixpath.join(repository.folder, path) for path in paths))

    return {
        "settings": settings,
        "has_remote_cache": bool(request.config.committed().resolve().remote_cache),
        "has_nightly_sdist": can_make_nightly_sdist(request.project),
        "repository": repository,
        "folder": repository.folder,
        "prefix": repository.prefix,
        "main": main,
        "fork": runners.on(settings.fork_runner),
        "builds": builds,
        "tests": tests,
        "executors": {row["executor"] for row in (main, *builds, *tests)},
        "is_all_hosted": are_hosted([main, *builds, *tests]),
        "minutes": runners.minutes,
        "others": list(other_platforms.rows(request, others)),
        "cibuildwheel": {
            "pins": other_platforms.pins(request, others),
            "command": other_platforms.command(request),
            "variables": other_platforms.variables(request, others),
        },
        "uv_version": other_platforms.pinned_packages()["uv"].split()[0].partition("==")[2],
        "tags": settings.release_tags or _usual_tags(request.project.name, repository),
        "before": called_workflow(repository.top, settings.before_release, "before-release"),
        "after": called_workflow(repository.top, settings.after_release, "after-release"),
        "matrix": shlex.join(_matrix_flags(request, targets)),
        "presubmit_target": _presubmit_target(targets),
        "action": partial(_action, on_enterprise_server=settings.enterprise_server),
        "text": _text,
        "place": place,
        "word": shlex.quote,
    }


def _usual_tags(project: str, repository: Repository) -> list[str]:
    """A bare version is the tag of the root's project, or of the only one."""
    versions = ["v[0-9]*", "[0-9]*"]
    names = dict.fromkeys([project, posixpath.basename(repository.folder), repository.folder])
    plain = (name for name in names if re.fullmatch(r"[\w./-]+", name))
    named = [f"{name}{gap}{version}" for name in plain for gap in "-/" for version in versions]
    is_one_of_several = repository.folder and repository.has_other_projects
    return named if named and is_one_of_several else versions + named


def _presubmit_target(targets: Sequence[Target]) -> Target:
    cheap = [
        target
        for target in targets
        if target.platform.arch == "x86_64" and not target.python.free_threaded
    ] or targets
    return next((each for each in cheap if each.python.name == "3.11"), cheap[0])


def _matrix_flags(request: Request, targets: Sequence[Target]) -> Iterator[str]:
    """Enough for any runner to plan the matrix that this run did."""
    planned = [target.platform.arch for target in targets]
    archs = [arch for arch in request.settings.arch if arch in planned] or planned
    yield "--arch=" + ",".join(dict.fromkeys(archs))
    if request.config.origins("libc"):
        yield "--libc=" + ",".join(request.settings.libc)
    for name in ("py", "cuda", "variant"):
        if chosen := getattr(request.settings, name):
            yield f"--{name}={','.join(chosen)}"


def _action(name: str, *, on_enterprise_server: bool) -> str:
    pins = tomllib.loads((_TEMPLATES / "actions.toml").read_text())
    if on_enterprise_server:
        pins |= pins["enterprise-server"]
    pinned = pins["/".join(name.split("/")[:2])]
    return f"{name}@{pinned['commit']} # {pinned['version']}"


def _text(value: object) -> str:
    """YAML in which GitHub finds no expression."""
    text = json.dumps(value, ensure_ascii=False).replace("${{", "${{ '${{' }}")
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
