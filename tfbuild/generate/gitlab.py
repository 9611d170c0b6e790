"""A GitLab pipeline whose jobs are thin calls to tfbuild. `.gitlab-ci.yml` includes it."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from tfbuild.generate.gitlab_runners import CIBUILDWHEEL_RUNNERS, IMAGE, runner_of
from tfbuild.generate.plan import JobPlan
from tfbuild.generate.runners import Row
from tfbuild.util.templating import MARK

Job = dict[str, Any]
# A schedule, or a pipeline that is started by hand, says with this variable what it is for.
PURPOSE = "WHEELS"
_HEADER = f"""# {MARK}
#
# A merge request runs the presubmit, and a tag the release. For the rest, set {PURPOSE}
# to nightly or lock-update in a schedule, or to dry-run or testpypi to rehearse a release.
"""
_RUNS = "wheelhouse"
_GLOB_PIECES = {"**": ".*", "*": r"[^\/]*", "?": "?", "+": "+"}
_WRITE_PINS = "import os; open('../tfbuild-pins.txt', 'w').write(os.environ['PINS'])"
_AS_TOKEN = """'!f() { echo username=tfbuild; echo "password=$LOCK_UPDATE_TOKEN"; }; f'"""


def pipeline(plan: JobPlan) -> dict[str, str]:
    """The file's text, by its path from the project."""
    jobs = dict(_Pipeline(plan).jobs())
    blocks = (
        yaml.dump({name: job}, Dumper=_Dumper, sort_keys=False, width=1000)
        for name, job in jobs.items()
    )
    return {plan.repository.gitlab_file(): "\n".join([_HEADER, *blocks])}


class _Dumper(yaml.SafeDumper):
    """Writes scripts as blocks, and no anchors."""

    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


class _Pipeline:
    def __init__(self, plan: JobPlan) -> None:
        self._plan = plan
        self._settings = plan.settings
        self._prefix = plan.repository.prefix
        self._folder = plan.repository.folder

    def jobs(self) -> Iterator[tuple[str, Job]]:
        wanted = self._settings.workflows
        yield f".{self._prefix}", self._base()
        if {"nightly", "release"}.intersection(wanted):
            for name in dict.fromkeys(map(runner_of, self._plan.others)):
                yield f".{self._prefix}-{name}", CIBUILDWHEEL_RUNNERS[name]
        if "presubmit" in wanted:
            yield f"{self._prefix} presubmit", self._presubmit()
        for name in ("nightly", "release"):
            if name in wanted:
                yield from self._release(name)
        if "lock-update" in wanted:
            yield f"{self._prefix} lock-update", self._lock_update()

    def _base(self) -> Job:
        source = self._settings.install_from
        script = [
            *self._enter_folder(),
            f"SOURCE={shlex.quote(source)}" if source else "SOURCE=$TFBUILD_INSTALL_FROM",
            "unset TFBUILD_INSTALL_FROM  # it is no setting of the project's",
            "venv=$(mktemp -d)",
            'python3 -m venv "$venv"',
            *self._plan.install(),
            'PATH="$venv/bin:$PATH"',
        ]
        return {
            "image": IMAGE,
            # Versions may come from tags.
            "variables": {"GIT_DEPTH": "0", "GIT_SUBMODULE_STRATEGY": "recursive"},
            "before_script": ["\n".join(script) + "\n"],
        }

    def _enter_folder(self) -> list[str]:
        return [f"cd ./{shlex.quote(self._folder)}"] if self._folder else []

    def _job(self, row: Row, condition: str, script: list[str], **keys: Any) -> Job:
        job: Job = {"extends": f".{self._prefix}"}
        if row["runner"]:
            job["tags"] = list(row["runner"])
        job["timeout"] = f"{self._plan.runners.minutes([row])} minutes"
        job["rules"] = [{"if": condition}]
        return job | {"needs": [], **keys, "script": script}

    def _kept(self, *paths: str) -> Job:
        return {"when": "always", "paths": [posixpath.join(self._folder, path) for path in paths]}

    def _kept_report(self, *paths: str) -> Job:
        junit = posixpath.join(self._folder, "report/junit.xml")
        return self._kept(*paths, "report") | {"reports": {"junit": junit}}

    def _presubmit(self) -> Job:
        """Drafts run it too, as GitLab starts no pipeline when one becomes ready."""
        plan = self._plan
        variables = {"EXECUTOR": plan.main["executor"]}
        if plan.has_remote_cache:
            variables["TFBUILD_REMOTE_CACHE"] = "$REMOTE_CACHE_READ_URL"
            variables["TFBUILD_REMOTE_CACHE_UPLOAD"] = "false"
        script = [
            plan.check_locks(),
            f"env -u TFBUILD_REMOTE_CACHE {plan.check_generated()}",
            f"{plan.presubmit()} || status=$?",
            plan.presubmit_report(),
            'exit "${status:-0}"',
        ]
        return self._job(
            plan.main,
            '$CI_PIPELINE_SOURCE == "merge_request_event"',
            script,
            interruptible=True,
            variables=variables,
            artifacts=self._kept_report(_RUNS),
        )

    def _release(self, kind: str) -> Iterator[tuple[str, Job]]:
        """A release's jobs, or a nightly's."""
        plan = self._plan
        nightly = kind == "nightly"
        start = f"{self._prefix} {kind}"
        is_real = _is("nightly") if nightly else self._is_release_tag()
        condition = is_real if nightly else f"({is_real}) || {_is('dry-run')} || {_is('testpypi')}"
        jobs = {
            f"{start} build {row['name']}": self._build(row, nightly, condition)
            for row in plan.builds
        }
        for row in plan.tests:
            wheels = f"{_RUNS}/run-{row['name']}"
            output = f"{wheels}.{row['kind']}"
            jobs[f"{start} test {row['name']} {row['kind']}"] = self._job(
                row,
                condition,
                [plan.test(nightly, wheels, output)],
                needs=[f"{start} build {row['name']}"],
                variables={"TFBUILD_EXECUTOR": row["executor"]},
                artifacts=self._kept(output),
            )
        jobs |= {
            f"{start} cibuildwheel {row['name']}": self._other(row, condition)
            for row in plan.others
        }
        if nightly and self._settings.nightly_check:
            variables = {"TFBUILD_EXECUTOR": plan.main["executor"]}
            checks = [
                f"bash -ec {shlex.quote(command)}" for command in self._settings.nightly_check
            ]
            jobs[f"{start} checks"] = self._job(plan.main, condition, checks, variables=variables)
        jobs[f"{start} report"] = self._report(nightly, condition, list(jobs))
        yield from jobs.items()
        publish = plan.publish(nightly, _RUNS, "CI_COMMIT_TAG")
        yield f"{start} publish", self._upload(kind, is_real, publish, list(jobs))
        if not nightly:
            rehearsals = {
                "dry-run": plan.rehearse(_RUNS),
                "testpypi": plan.rehearse_on_testpypi(_RUNS),
            }
            for name, command in rehearsals.items():
                yield f"{start} {name}", self._upload(name, _is(name), command, list(jobs))

    def _is_release_tag(self) -> str:
        tags = "|".join(map(_as_regex, self._plan.release_tags))
        return f"$CI_COMMIT_TAG =~ /^({tags})$/ && ${PURPOSE} == null"

    def _build(self, row: Row, nightly: bool, condition: str) -> Job:
        plan = self._plan
        output = f"{_RUNS}/run-{row['name']}"
        variables = {"ONLY": row["only"]}
        if plan.has_cluster:
            variables |= {variable: f"${secret}" for variable, secret in plan.cluster_secrets}
        else:
            variables["TFBUILD_EXECUTOR"] = row["executor"]
        if "sdist" in row:
            has_sdist = row["sdist"] and (plan.has_nightly_sdist or not nightly)
            variables["TFBUILD_SDIST"] = str(has_sdist).lower()
        if "locked" in row:
            variables["TFBUILD_LOCKED"] = str(row["locked"]).lower()
        if nightly and plan.has_remote_cache:
            variables["TFBUILD_REMOTE_CACHE"] = "$REMOTE_CACHE_UPLOAD_URL"
            variables["TFBUILD_REMOTE_CACHE_UPLOAD"] = "true"
        script = ['DATE=$(date -u -d "$CI_PIPELINE_CREATED_AT" +%Y%m%d)'] if nightly else []
        if plan.has_cluster:
            script.append("\n".join(plan.install_dask()) + "\n")
        script.append(plan.build(nightly, output))
        return self._job(row, condition, script, variables=variables, artifacts=self._kept(output))

    def _other(self, row: Row, condition: str) -> Job:
        """Its script is for PowerShell too."""
        cibuildwheel = self._plan.cibuildwheel
        output = f"{_RUNS}/run-{row['name']}"
        variables = {
            "GIT_DEPTH": "0",
            "GIT_SUBMODULE_STRATEGY": "recursive",
            "PINS": "\n".join(cibuildwheel.pins),
            "CIBW_PLATFORM": row["platform"],
            "CIBW_ARCHS": row["archs"],
            "CIBW_BUILD": row["build"],
        }
        script = [
            f'python -c "{_WRITE_PINS}"',
            "python -m pip install --require-hashes --only-binary :all: -r ../tfbuild-pins.txt",
            *self._enter_folder(),
            *([f"rustup target add {row['rust']}"] if "rust" in row else []),
            cibuildwheel.command(output),
        ]
        return {
            "extends": f".{self._prefix}-{runner_of(row)}",
            "rules": [{"if": condition}],
            "needs": [],
            "variables": variables | _as_text(cibuildwheel.variables),
            "artifacts": self._kept(output),
            "script": script,
        }

    def _report(self, nightly: bool, condition: str, needs: list[str]) -> Job:
        plan = self._plan
        script = [f"mkdir -p {_RUNS}", plan.report(_RUNS)]
        if not nightly:  # a release may mean to drop something
            index = (
                f"TFBUILD_INDEX_URL={shlex.quote(plan.simple_url)} "
                if plan.index_url(nightly)
                else ""
            )
            script.append(f"{index}{plan.compare(_RUNS)} || true")
        job = self._job(plan.main, condition, script, needs=needs, artifacts=self._kept_report())
        return job | {"rules": [{"if": condition, "when": "always"}]}

    def _upload(self, environment: str, condition: str, command: str, needs: list[str]) -> Job:
        keys: Job = {"needs": needs, "environment": environment}
        keys["resource_group"] = f"{self._prefix}-{environment}"
        url = self._plan.index_url(nightly=environment == "nightly")
        if url and environment != "testpypi":
            keys["variables"] = _as_text({"URL": url})
        else:
            # twine and sigstore look for a variable that is named after the audience.
            audiences = ("testpypi" if environment == "testpypi" else "pypi", "sigstore")
            keys["id_tokens"] = {f"{each.upper()}_ID_TOKEN": {"aud": each} for each in audiences}
        return self._job(self._plan.main, condition, [command], **keys)

    def _lock_update(self) -> Job:
        plan = self._plan
        push = [
            f"git -c credential.helper= -c credential.helper={_AS_TOKEN} push --force",
            '-o merge_request.create -o merge_request.target="$CI_COMMIT_BRANCH"',
            f'"$CI_PROJECT_URL.git" HEAD:refs/heads/{self._prefix}/locks',
        ]
        script = [
            "message=$(mktemp)",
            """printf 'Update the locks\\n\\n' > "$message\"""",
            f'{plan.upgrade_locks()} >> "$message"',
            *filter(None, [plan.generate_after_locks()]),
            shlex.join(["git", "add", "--", *plan.updated_folders]),
            "if git diff --cached --quiet; then exit 0; fi",
            'git -c user.name=tfbuild -c user.email="tfbuild@$CI_SERVER_HOST" commit -F "$message"',
            " ".join(push),
        ]
        return self._job(plan.main, _is("lock-update"), script, environment="lock-update")


def _is(purpose: str) -> str:
    return f'${PURPOSE} == "{purpose}"'


def _as_text(variables: Mapping[str, str]) -> Job:
    """GitLab would expand a $ in them."""
    return {name: {"value": value, "expand": False} for name, value in variables.items()}


def _as_regex(pattern: str) -> str:
    """`release-tags` has GitHub's patterns, in which ? and + repeat what is before them."""
    pieces = re.findall(r"\*\*|\[[\w-]+\]|.", pattern)
    return "".join(map(_piece_as_regex, pieces))


def _piece_as_regex(piece: str) -> str:
    if piece in _GLOB_PIECES:
        return _GLOB_PIECES[piece]
    is_literal_symbol = len(piece) == 1 and piece.isascii() and not re.fullmatch(r"[\w-]", piece)
    return f"\\{piece}" if is_literal_symbol else piece
