"""Reading the workflows that a project has written itself."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from tfbuild.errors import UsageError
from tfbuild.generate.repository import WORKFLOW_FOLDER
from tfbuild.util.text import read_text, table_at


def read_workflow(path: Path) -> dict[str, Any]:
    """Every scalar stays text: YAML 1.1 would read 3.10 as 3.1, and `on` as true."""
    try:
        return table_at(yaml.load(read_text(path), yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path.name}:{mark.line + 1}" if mark else path.name
        raise UsageError(f"{place}: not valid YAML", "correct that line") from None


def triggers_of(workflow: dict[str, Any]) -> list[str]:
    triggers = workflow.get("on", [])
    return [triggers] if isinstance(triggers, str) else list(map(str, triggers))


@dataclass(frozen=True)
class Called:
    """A reusable workflow, and what its caller must grant it."""

    file: str
    permissions: dict[str, str]
    secrets: list[str]


def called_workflow(top: Path, file: str, setting: str) -> Called | None:
    """Refuses one that GitHub would not call. None if `file` is empty."""
    if not file:
        return None
    path = top / WORKFLOW_FOLDER / file
    if not path.is_file():
        raise UsageError(f"{setting}: there is no {WORKFLOW_FOLDER}/{file}", "correct the name")
    workflow = read_workflow(path)
    if "workflow_call" not in triggers_of(workflow):
        raise UsageError(f"{setting}: {file} cannot be called", "add workflow_call to its `on`")
    inputs = table_at(workflow, "on", "workflow_call", "inputs")
    if required := [name for name in inputs if table_at(inputs, name).get("required") == "true"]:
        raise UsageError(
            f"{setting}: {file} requires the input {required[0]}, and a release passes none",
            "give it a default, or have it read github.ref_name",
        )
    secrets = table_at(workflow, "on", "workflow_call", "secrets")
    names = [name for name in secrets if re.fullmatch(r"\w+", name)]
    return Called(file, _permissions(workflow, file), names)


def _permissions(workflow: dict[str, Any], file: str) -> dict[str, str]:
    """All that its jobs ask for, as a called workflow can have no more than its caller."""
    granted = {"contents": "read"}
    for part in (workflow, *table_at(workflow, "jobs").values()):
        asked = table_at(part).get("permissions", {})
        if not isinstance(asked, dict):
            raise UsageError(f"{file} asks for {asked}", "list the permissions that it needs")
        for scope, level in asked.items():
            if level != "none" and granted.get(scope) != "write":
                granted[scope] = str(level)
    return dict(sorted(granted.items()))
