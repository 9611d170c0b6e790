"""Plays a pipeline as GitLab would: its includes, rules, needs, variables and artifacts.

Every job is a shell on this machine. tfbuild is installed already, so `before_script` installs
nothing: the programs that it calls for that do nothing.
"""

import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import yaml

from support import environment, write

_CONDITION = re.compile(r'\$(\w+) (==|=~) (null|"[^"]*"|/(?:\\.|\[.*?\]|[^/])*/)')
_EMPTY_VENV = """#!/bin/sh
mkdir -p "$3/bin" && printf '#!/bin/sh\\necho "$*" >> "$PIP_CALLS"\\n' > "$3/bin/pip"
chmod +x "$3/bin/pip"
"""


def holds(condition, variables):
    def value(match):
        found = variables.get(match[1])
        if match[2] == "=~":
            return str(bool(re.search(match[3][1:-1], found or "")))
        return str(found == (None if match[3] == "null" else match[3][1:-1]))

    python = _CONDITION.sub(value, condition).replace("&&", "and").replace("||", "or")
    assert re.fullmatch(r"(True|False|and|or|[() ])+", python), condition
    return eval(python)


def merged(base, own):
    """Tables are merged, and all else is replaced."""
    both = {key for key in own if isinstance(own[key], dict) and isinstance(base.get(key), dict)}
    return base | own | {key: merged(base[key], own[key]) for key in both}


def jobs_of(repository):
    own = yaml.safe_load((repository / ".gitlab-ci.yml").read_text())
    jobs = {}
    for included in own.pop("include"):
        jobs = merged(jobs, yaml.safe_load((repository / included["local"][1:]).read_text()))
    jobs = merged(jobs, own)
    return {
        name: merged(jobs.get(job.get("extends"), {}), job)
        for name, job in jobs.items()
        if not name.startswith(".")
    }


@dataclass
class Played:
    name: str
    job: dict
    folder: Path
    result: str = "skipped"

    def read(self, name):
        """`log`, or `pip` for what that was asked to do."""
        return (self.folder / name).read_text()


class GitLab:
    """A project's CI/CD. `env` has its variables; `programs` are put first on the jobs' PATH."""

    def __init__(self, repository, folder, *, env=None, programs=None):
        self._repository, self._folder, self._env = repository, folder, env or {}
        for path in write(folder / "bin", {"python3": _EMPTY_VENV, **(programs or {})}).iterdir():
            path.chmod(0o755)
        self._runs = 0

    def play(self, source, **variables):
        """Its jobs by name; none if no rule matches."""
        variables |= {
            "CI_PIPELINE_SOURCE": source,
            "CI_PIPELINE_CREATED_AT": "2031-02-03T04:05:06Z",
        }
        self._runs += 1
        played = {}
        for number, (name, job) in enumerate(jobs_of(self._repository).items()):
            rule = next((rule for rule in job["rules"] if holds(rule["if"], variables)), None)
            if rule is None:
                continue
            needs = [played[each] for each in job["needs"]]  # GitLab refuses one that is absent
            played[name] = Played(name, job, self._folder / f"run-{self._runs}/{number}")
            if rule.get("when") == "always" or all(each.result == "success" for each in needs):
                self._run(played[name], needs, variables)
        return played

    def _run(self, played, needs, variables):
        job, folder = played.job, played.folder
        work = folder / "work"
        subprocess.run(["git", "clone", "-q", self._repository, work], check=True)
        for needed in needs:
            if (needed.folder / "artifacts").exists():
                shutil.copytree(needed.folder / "artifacts", work, dirs_exist_ok=True)
        env = environment(**self._env) | variables | {"GITLAB_CI": "true"}
        env |= {name: token["aud"] for name, token in job.get("id_tokens", {}).items()}
        for name, value in job["variables"].items():
            if isinstance(value, dict):
                env[name] = value["value"]
            else:
                env[name] = re.sub(r"\$(\w+)", lambda found: env.get(found[1], ""), value)
        env["PATH"] = f"{self._folder}/bin:{Path(sys.executable).parent}:{env['PATH']}"
        env |= {"PIP_CALLS": str(folder / "pip"), "TMPDIR": str(folder)}
        script = "\n".join([*job.get("before_script", ()), *job["script"]])
        with (folder / "log").open("w") as log:
            command = ["bash", "-eo", "pipefail", "-c", script]
            status = subprocess.call(command, cwd=work, env=env, stdout=log, stderr=log)
        played.result = "failure" if status else "success"
        for path in job.get("artifacts", {}).get("paths", ()):
            if (work / path).exists():
                shutil.copytree(work / path, folder / "artifacts" / path)
