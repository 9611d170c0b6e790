"""GitHub Actions workflows whose steps are thin calls to tfbuild."""

import json
import posixpath
import re
import tomllib
from functools import partial
from pathlib import Path
from typing import Any

from tfbuild.generate import other_platforms
from tfbuild.generate.own_workflows import called_workflow
from tfbuild.generate.plan import JobPlan
from tfbuild.util.templating import render

_TEMPLATES = Path(__file__).with_name("templates")
# YAML forbids these in a file, or reads them as the end of a line.
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


def workflows(plan: JobPlan) -> dict[str, str]:
    """Each workflow's text, by its path from the project."""
    names = list(plan.settings.workflows)
    values = _values(plan)
    if "docker" in values["executors"]:
        names.append("runner-images")
    return {plan.repository.workflow_files()[name]: _render(name, values) for name in names}


def _render(name: str, values: dict[str, Any]) -> str:
    parts = ["macros", name, *(["pipeline"] if name in ("nightly", "release") else [])]
    template = "".join((_TEMPLATES / f"{part}.jinja").read_text() for part in parts)
    # A first pass finds the steps that need an anchor, as actionlint refuses an unused one.
    uses: list[str] = []
    render(template, uses=uses, repeated=(), **values)
    repeated = {step for step in uses if uses.count(step) > 1}
    return render(template, uses=[], repeated=repeated, **values).rstrip("\n") + "\n"


def _values(plan: JobPlan) -> dict[str, Any]:
    settings = plan.settings
    repository = plan.repository

    def place(*paths: str) -> str:
        return _text(",".join(posixpath.join(repository.folder, path) for path in paths))

    return {
        "plan": plan,
        "settings": settings,
        "repository": repository,
        "folder": repository.folder,
        "prefix": repository.prefix,
        "main": plan.main,
        "fork": plan.runners.on(settings.fork_runner),
        "builds": plan.builds,
        "tests": plan.tests,
        "others": plan.others,
        "executors": {row["executor"] for row in (plan.main, *plan.builds, *plan.tests)},
        "minutes": plan.runners.minutes,
        "uv_version": other_platforms.pinned_packages()["uv"].split()[0].partition("==")[2],
        "before": called_workflow(repository.top, settings.before_release, "before-release"),
        "after": called_workflow(repository.top, settings.after_release, "after-release"),
        "action": partial(_action, on_enterprise_server=settings.enterprise_server),
        "text": _text,
        "place": place,
    }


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
