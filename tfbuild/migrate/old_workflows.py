"""Finding the steps of a project's own workflows that run cibuildwheel or maturin-action."""

import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from tfbuild.errors import UsageError
from tfbuild.generate.files import is_generated
from tfbuild.generate.own_workflows import read_workflow, triggers_of
from tfbuild.generate.repository import WORKFLOW_FOLDER
from tfbuild.migrate.expressions import Unknown, expand, holds, unknown_value
from tfbuild.migrate.matrices import Row, matrix_rows
from tfbuild.util.text import read_text, table_at

Tool = Literal["cibuildwheel", "maturin"]

_CIBUILDWHEEL_CALL = re.compile(
    r"(?m)(?:^|&&|;|\s-m|\brun|\buvx)[ \t]*cibuildwheel(?:[@=]\S+)?(?=\s|$)([^\n|;&]*)"
)
_EXPORT = re.compile(r"""\s*echo\s+(.+?)\s*>>\s*"?\$\{?GITHUB_ENV\}?"?\s*""")
_MAKES_SDIST = re.compile(r"\bsdist\b|-m build(?!.*(--wheel|-w\b))|\buv build(?!.*--wheel)")
# Commands that prepare a runner, and leave the source as it is.
_HARMLESS = re.compile(
    r"\s*(#|$|echo\b|ls\b|git (fetch|config)\b|(\S*python\S* -m |uv )?pipx? install\b"
    r"|rustup\b|docker run\b.*(qemu|binfmt))"
)
_NO_RELEASE = {"pull_request", "pull_request_target", "schedule", "merge_group"}


@dataclass(frozen=True)
class OldStep:
    """One step, on one row of its job's matrix."""

    file: str
    tool: Tool
    platform: str  # its runner's: linux, macos or windows
    is_arm: bool
    variables: Mapping[str, str]
    inputs: Mapping[str, str]  # an action's
    arguments: tuple[str, ...]  # a command's
    folder: str  # where it runs, in the repository


@dataclass
class OldWorkflows:
    """What a repository's own workflows show."""

    steps: list[OldStep] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    triggers: set[str] = field(default_factory=set)  # these two of the workflows with such steps
    makes_sdist: bool = False
    are_hosted: bool = False  # there are some, and none names a runner of its own


def read_old_workflows(top: Path) -> OldWorkflows:
    """Those that only check pull requests count only if no other builds wheels."""
    old = OldWorkflows()
    readers = []
    texts = []
    for path in sorted((top / WORKFLOW_FOLDER).glob("*.y*ml")):
        try:
            text = read_text(path)
            if not is_generated(text):
                texts.append(text)
                readers.append(_Reader(path.name, read_workflow(path)))
        except UsageError as error:
            old.unread.append(error.message)
    building = [reader for reader in readers if reader.steps or reader.unread]
    for reader in [each for each in building if set(each.triggers) - _NO_RELEASE] or building:
        old.steps += reader.steps
        old.unread += reader.unread
        old.triggers.update(reader.triggers)
        old.makes_sdist |= reader.makes_sdist
    old.are_hosted = bool(texts) and not any("self-hosted" in text for text in texts)
    return old


def _tool_of(step: Mapping[str, Any]) -> Tool | None:
    action = str(step.get("uses", "")).partition("@")[0].lower()
    call = _CIBUILDWHEEL_CALL.search(str(step.get("run", "")))
    if action.endswith("/cibuildwheel") or (call and "--print-build" not in call[1]):
        return "cibuildwheel"
    return "maturin" if action.endswith("/maturin-action") else None


class _Reader:
    """Reads a workflow as a release would run it."""

    def __init__(self, file: str, workflow: dict[str, Any]) -> None:
        self._file = file
        self._workflow = workflow
        self.triggers = triggers_of(workflow)
        self.steps: list[OldStep] = []
        self.unread: list[str] = []
        self.makes_sdist = False
        for name, job in table_at(workflow, "jobs").items():
            self._read_job(name, table_at(job))

    def _note(self, text: str) -> None:
        self.unread.append(f"{self._file}: {text}")

    def _read_job(self, name: str, job: dict[str, Any]) -> None:
        steps = [table_at(step) for step in job.get("steps", ())]
        for step in steps:
            self.makes_sdist |= bool(_MAKES_SDIST.search(f"{step.get('run')}\n{step.get('with')}"))
        if re.search("wheel|pypi", str(job.get("uses"))) and not str(job["uses"]).startswith("./"):
            self._note(f"the job {name} is in another repository, {job['uses']}")
        if not any(map(_tool_of, steps)):
            return
        try:
            for row in matrix_rows(table_at(job, "strategy").get("matrix", {})):
                self._read_row(job, steps, row)
        except Unknown:
            self._note(f"only a run would tell the matrix or the runner of the job {name}")

    def _contexts(self, job: dict[str, Any], row: Row) -> dict[str, Any]:
        github = {"ref": "refs/tags/v1", "ref_type": "tag", "workspace": "."}
        github["event_name"] = "release" if "release" in self.triggers else "push"
        unknown = ("repository", "repository_owner", "ref_name", "sha", "token")
        contexts: dict[str, Any] = {"matrix": row, "inputs": self._default_inputs(), "env": {}}
        contexts["github"] = dict.fromkeys(unknown, unknown_value()) | github
        runs_on = job.get("runs-on", "")
        listed = runs_on if isinstance(runs_on, list) else [runs_on]
        labels = " ".join(expand(str(label), contexts) for label in listed).lower()
        system = next((name for name in ("Windows", "macOS") if name.lower() in labels), "Linux")
        is_arm = re.search("arm|aarch64", labels) or (
            system == "macOS" and not re.search(r"intel|macos-1[0-3]\b|(?<!x)large", labels)
        )
        return contexts | {"runner": {"os": system, "arch": "ARM64" if is_arm else "X64"}}

    def _default_inputs(self) -> dict[str, Any]:
        """Only of a called workflow; a release that a tag starts has none."""
        inputs = table_at(self._workflow, "on", "workflow_call", "inputs")
        return {name: table_at(inputs, name).get("default", unknown_value()) for name in inputs}

    def _read_row(self, job: dict[str, Any], steps: list[dict[str, Any]], row: Row) -> None:
        contexts = self._contexts(job, row)
        for part in (self._workflow, job):
            contexts["env"] |= self._expanded(table_at(part, "env"), contexts)
        earlier_commands: list[str] = []
        for step in steps:
            if not holds(str(step.get("if", "true")), contexts):
                continue
            if tool := _tool_of(step):
                self.steps.append(self._old_step(tool, job, step, contexts))
                if earlier_commands:
                    self._note(f"`{earlier_commands[0]}` runs before the build; see `before-all`")
            else:
                earlier_commands += self._read_script(str(step.get("run", "")), contexts)

    def _read_script(self, script: str, contexts: dict[str, Any]) -> Iterator[str]:
        """Takes the variables that it sets for later steps. Yields its other commands."""
        for line in script.splitlines():
            if export := _EXPORT.fullmatch(line):
                with suppress(ValueError):
                    name, _, value = " ".join(shlex.split(export[1])).partition("=")
                    if re.search(r"\$[({]?\w|`", value) and "'" not in export[1][:1]:
                        value = "${{ steps.shell }}"  # only the shell could tell
                    contexts["env"] |= self._expanded({name: value}, contexts)
            elif not _HARMLESS.match(line):
                yield line.strip()[:60]

    def _expanded(self, table: Mapping[str, Any], contexts: dict[str, Any]) -> dict[str, str]:
        values = {}
        for name, value in table.items():
            try:
                values[name] = expand(str(value), contexts).strip()
            except Unknown:
                if name.startswith("CIBW_") or name.islower():
                    self._note(f"only a run would tell the value of {name}")
        return values

    def _old_step(
        self, tool: Tool, job: dict[str, Any], step: dict[str, Any], contexts: dict[str, Any]
    ) -> OldStep:
        variables = contexts["env"] | self._expanded(table_at(step, "env"), contexts)
        contexts = contexts | {"env": variables}
        given = table_at(step, "with")
        if "run" in step:
            defaults = (table_at(part, "defaults", "run") for part in (job, self._workflow))
            folders = (part.get("working-directory") for part in (step, *defaults))
            given = {"run": step["run"], "working-directory": next(filter(None, folders), ".")}
        inputs = self._expanded(given, contexts)
        call = _CIBUILDWHEEL_CALL.search(inputs.get("run", "").replace("\\\n", " "))
        return OldStep(
            file=self._file,
            tool=tool,
            platform=contexts["runner"]["os"].lower(),
            is_arm=contexts["runner"]["arch"] == "ARM64",
            variables=variables,
            inputs=inputs,
            arguments=tuple(words_of(call[1]) if call else ()),
            folder=inputs.get("working-directory", "."),
        )


def words_of(arguments: str) -> list[str]:
    try:
        return shlex.split(arguments, comments=True)
    except ValueError:
        return arguments.split()
