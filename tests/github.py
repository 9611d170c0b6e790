"""Plays a workflow as GitHub would: its triggers, conditions, matrices, variables and artifacts.

Of the actions, only checkout and the artifacts' do anything. tfbuild is installed already.
"""

import fnmatch
import json
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from support import environment, write

_TOKEN = re.compile(r"\s*('(?:[^']|'')*'|&&|\|\||[=!]=|[!(),]|[\w.*-]+)")
_EXPRESSION = re.compile(r"\$\{\{((?:'[^']*'|[^'])*?)\}\}")
_STATUS_FUNCTION = re.compile(r"\b(always|cancelled|failure|success)\(")
_LITERALS = {"true": True, "false": False, "null": None}


class Expression:
    """A recursive-descent reader of GitHub's expressions."""

    def __init__(self, text, contexts):
        self._tokens, self._contexts = [*_TOKEN.findall(text), None], contexts
        self.value = self._either()
        assert self._tokens == [None], text

    def _take(self, *wanted):
        return self._tokens.pop(0) if self._tokens[0] in wanted else None

    def _either(self):
        value = self._both()
        while self._take("||"):
            other = self._both()
            value = value or other
        return value

    def _both(self):
        value = self._comparison()
        while self._take("&&"):
            other = self._comparison()
            value = value and other
        return value

    def _comparison(self):
        value = self._term()
        if operator := self._take("==", "!="):
            return (as_text(value).lower() == as_text(self._term()).lower()) == (operator == "==")
        return value

    def _term(self):
        token = self._tokens.pop(0)
        if token == "!":
            return not self._term()
        if token == "(":
            return self._arguments()[0]
        if token.startswith("'"):
            return token[1:-1].replace("''", "'")
        if self._take("("):
            return self._call(token, self._arguments())
        if token in _LITERALS:
            return _LITERALS[token]
        context, *names = token.split(".")
        return _look_up(self._contexts[context], names)

    def _arguments(self):
        values = []
        while not self._take(")"):
            values.append(self._either())
            self._take(",")
        return values

    def _call(self, name, arguments):
        functions = {
            "always": lambda: True,
            "cancelled": lambda: False,
            "contains": lambda values, value: value in (values or ()),
            "fromJSON": json.loads,
            "toJSON": json.dumps,
        }
        return functions[name](*arguments)


def _look_up(value, names):
    if not names or value is None:
        return value
    if names[0] == "*":
        return [_look_up(each, names[1:]) for each in value]
    return _look_up(value.get(names[0]), names[1:])


def as_text(value):
    return json.dumps(value) if isinstance(value, bool) else "" if value is None else str(value)


def expanded(value, contexts):
    """A value that is one expression keeps its type."""
    if isinstance(value, dict):
        return {key: expanded(each, contexts) for key, each in value.items()}
    if not isinstance(value, str):
        return value
    pieces = _EXPRESSION.split(value)
    values = [Expression(text, contexts).value for text in pieces[1::2]]
    if len(values) == 1 and not pieces[0] + pieces[2]:
        return values[0]
    pieces[1::2] = map(as_text, values)
    return "".join(pieces)


def holds(condition, contexts, all_is_well):
    text = str(condition).strip().removeprefix("${{").removesuffix("}}").strip()
    is_wanted = all_is_well or _STATUS_FUNCTION.search(text)
    return bool(is_wanted and Expression(text.replace("True", "true"), contexts).value)


@dataclass
class Played:
    """One job, or one row of its matrix."""

    name: str
    runner: list
    folder: Path
    result: str = "success"
    actions: list = field(default_factory=list)
    outputs: dict = field(default_factory=dict)

    def read(self, name):
        """`log`, `summary`, or `sudo` for what that was asked to run."""
        return (self.folder / name).read_text()


class GitHub:
    """A repository's Actions. `env` is the runners' own; `programs` are put first on their PATH."""

    def __init__(
        self, repository, folder, *, secrets=None, variables=None, env=None, programs=None
    ):
        self._repository, self._folder, self._env = repository, folder, env or {}
        self._secrets, self._variables = secrets or {}, variables or {}
        programs = {"sudo": '#!/bin/sh\necho "$*" >> "$RUNNER_TEMP/sudo"\n', **(programs or {})}
        for path in write(folder / "bin", programs).iterdir():
            path.chmod(0o755)
        self._runs = 0

    def play(self, file, event_name, event=None, tag=""):
        """Its jobs by name; none if the event does not start it."""
        workflow = yaml.safe_load((self._repository / ".github/workflows" / file).read_text())
        event = {"repository": {"fork": False}, **(event or {})}
        if not _is_started(workflow[True], event_name, event, tag):  # YAML 1.1 reads `on` so
            return {}
        self._runs += 1
        head = _look_up(event, ["pull_request", "head", "repo", "full_name"])
        is_from_fork = head not in (None, "own/demo")
        contexts = {
            "github": {"event": event, "repository": "own/demo", "ref_name": tag, "run_id": 1},
            "secrets": {} if is_from_fork else self._secrets,
            "vars": {} if is_from_fork else self._variables,
        }
        played, finished = [], {}
        for name, job in workflow["jobs"].items():
            needs = job.get("needs", [])
            needs = {
                each: finished[each] for each in ([needs] if isinstance(needs, str) else needs)
            }
            rows = self._play_rows(workflow, name, job, contexts | {"needs": needs})
            results = sorted(row.result for row in rows)
            finished[name] = {"result": results[0], "outputs": rows[-1].outputs}
            played += rows
        return {each.name: each for each in played}

    def _play_rows(self, workflow, name, job, contexts):
        all_is_well = all(each["result"] == "success" for each in contexts["needs"].values())
        if not holds(job.get("if", "true"), contexts, all_is_well):
            return [Played(job["name"], [], self._folder, "skipped")]
        rows = []
        for number, row in enumerate(_look_up(job, ["strategy", "matrix", "include"]) or [{}]):
            folder = self._folder / f"run-{self._runs}/{name}-{number}"
            rows.append(self._play_job(workflow, job, contexts | {"matrix": row}, folder))
        return rows

    def _play_job(self, workflow, job, contexts, folder):
        assert job["timeout-minutes"] > 0
        labels = expanded(job["runs-on"], contexts)
        labels = [labels] if isinstance(labels, str) else labels
        played = Played(expanded(job["name"], contexts), labels, folder)
        write(folder, dict.fromkeys(("log", "summary", "sudo"), ""))
        (folder / "work").mkdir()
        kind = "self-hosted" if "self-hosted" in labels else "github-hosted"
        contexts |= {"runner": {"environment": kind, "temp": str(folder)}, "steps": {}}
        contexts["env"] = expanded(workflow.get("env", {}) | job.get("env", {}), contexts)
        place = _look_up(workflow, ["defaults", "run", "working-directory"]) or "."
        for step in job["steps"]:
            if holds(step.get("if", "true"), contexts, played.result == "success"):
                step = {"working-directory": place} | expanded(step, contexts)
                is_fine = (
                    self._act(step, played) if "uses" in step else self._run(step, played, contexts)
                )
                if not (is_fine or step.get("continue-on-error")):
                    played.result = "failure"
        played.outputs = expanded(job.get("outputs", {}), contexts)
        return played

    def _act(self, step, played):
        action, given = step["uses"].partition("@")[0], step.get("with", {})
        played.actions.append(action)
        work, artifacts = played.folder / "work", played.folder.parent / "artifacts"
        if action == "actions/checkout":
            subprocess.run(["git", "clone", "-q", self._repository, work], check=True)
        elif action == "actions/upload-artifact" and (work / given["path"]).exists():
            hidden = None if given.get("include-hidden-files") else shutil.ignore_patterns(".*")
            shutil.copytree(work / given["path"], artifacts / given["name"], ignore=hidden)
        elif action == "actions/download-artifact":
            found = list(artifacts.glob(given.get("pattern") or given["name"]))
            for each in found:  # a lone artifact gets no folder of its own
                shutil.copytree(each, work / given["path"] / (each.name if found[1:] else ""))
            return bool(found or "pattern" in given)
        return True

    def _run(self, step, played, contexts):
        if step.get("name") == "Install tfbuild":
            return bool(step["env"]["SOURCE"])
        folder, own = played.folder, contexts["env"] | step.get("env", {})
        write(folder, {"output": ""})
        env = environment(**self._env) | {name: as_text(value) for name, value in own.items()}
        env |= {"GITHUB_OUTPUT": folder / "output", "GITHUB_STEP_SUMMARY": folder / "summary"}
        env["GITHUB_WORKSPACE"] = folder / "work"
        env |= {"RUNNER_TEMP": folder, "GITHUB_REF_NAME": contexts["github"]["ref_name"]}
        env["PATH"] = f"{self._folder}/bin:{Path(sys.executable).parent}:{env['PATH']}"
        with (folder / "log").open("a") as log:
            place = folder / "work" / step["working-directory"]
            command = ["bash", "-ec", step["run"]]
            status = subprocess.call(command, cwd=place, env=env, stdout=log, stderr=log)
        outputs = dict(line.split("=", 1) for line in played.read("output").splitlines())
        contexts["steps"][step.get("id")] = {"outputs": outputs}
        return status == 0


def _is_started(triggers, event_name, event, tag):
    if event_name not in triggers:
        return False
    if event_name == "workflow_dispatch":
        return True
    if event_name == "pull_request":
        return event["action"] in triggers[event_name]["types"]
    return not tag or any(fnmatch.fnmatch(tag, each) for each in triggers[event_name]["tags"])


def pull_request(head="own/demo", action="opened", *, draft=False, labels=()):
    """The event."""
    request = {"draft": draft, "labels": [{"name": name} for name in labels]}
    return {"action": action, "pull_request": {**request, "head": {"repo": {"full_name": head}}}}


def require_green(jobs):
    assert jobs
    for job in jobs.values():
        assert job.result == "success", (job.name, job.result != "skipped" and job.read("log"))
