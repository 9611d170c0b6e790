"""The jobs of the workflows and the commands that they run, for any CI system."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from functools import cached_property

from tfbuild.driver.other_builds import can_make_nightly_sdist, other_builds
from tfbuild.driver.request import Request
from tfbuild.generate import other_platforms
from tfbuild.generate.refusals import check_workflows
from tfbuild.generate.repository import Repository
from tfbuild.generate.runners import Runners
from tfbuild.plan import Target


class JobPlan:
    """Commands are lines of shell. They read ONLY, DATE, URL, EXECUTOR and SOURCE."""

    # Dask's variables, and the secrets that fill them.
    cluster_secrets = (
        ("DASK_DISTRIBUTED__COMM__TLS__CA_FILE", "CLUSTER_CA"),
        ("DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT", "CLUSTER_CERT"),
        ("DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY", "CLUSTER_KEY"),
    )

    def __init__(self, request: Request) -> None:
        self._request = request
        self.settings = request.settings
        self._targets = request.targets()
        check_workflows(request, self._targets)
        self.repository = Repository.of(request.project.source.home)
        self.runners = Runners(request, self._targets)
        self.main = self.runners.on(self.settings.runner)
        self.builds = list(self.runners.builds())
        self.tests = list(self.runners.tests())
        self.other_builds = other_builds(request)
        self.others = list(other_platforms.rows(request, self.other_builds))
        committed = request.config.committed().resolve()
        self.has_remote_cache = bool(committed.remote_cache)
        self.has_cluster = bool(committed.cluster)
        self.has_nightly_sdist = can_make_nightly_sdist(request.project)

    @cached_property
    def cibuildwheel(self) -> other_platforms.Cibuildwheel:
        return other_platforms.cibuildwheel(self._request, self.other_builds)

    @cached_property
    def matrix(self) -> str:
        """Flags with which any runner plans the matrix that this run did."""
        planned = [target.platform.arch for target in self._targets]
        archs = [arch for arch in self.settings.arch if arch in planned] or planned
        flags = ["--arch=" + ",".join(dict.fromkeys(archs))]
        if self._request.config.origins("libc"):
            flags.append("--libc=" + ",".join(self.settings.libc))
        for name in ("py", "cuda", "variant"):
            if chosen := getattr(self.settings, name):
                flags.append(f"--{name}={','.join(chosen)}")
        return shlex.join(flags)

    @property
    def release_tags(self) -> list[str]:
        """A bare version is the tag of the root's project, or of the only one."""
        if self.settings.release_tags:
            return list(self.settings.release_tags)
        folder = self.repository.folder
        versions = ["v[0-9]*", "[0-9]*"]
        names = dict.fromkeys([self._request.project.name, posixpath.basename(folder), folder])
        plain = (name for name in names if re.fullmatch(r"[\w./-]+", name))
        named = [f"{name}{gap}{version}" for name in plain for gap in "-/" for version in versions]
        is_one_of_several = folder and self.repository.has_other_projects
        return named if named and is_one_of_several else versions + named

    @property
    def presubmit_target(self) -> Target:
        cheap = [
            target
            for target in self._targets
            if target.platform.arch == "x86_64" and not target.python.free_threaded
        ] or self._targets
        return next((each for each in cheap if each.python.name == "3.11"), cheap[0])

    def index_url(self, nightly: bool) -> str:
        """Empty for PyPI."""
        return self.settings.nightly_url if nightly else self.settings.release_url

    @property
    def simple_url(self) -> str:
        """Of the release's own index."""
        usual = self.settings.release_url.rstrip("/").removesuffix("/legacy") + "/simple/"
        return self.settings.check_url or usual

    def install(self) -> Iterator[str]:
        """Into the empty environment at $venv, with its dependencies pinned by hash."""
        if not self.settings.install_from:
            yield 'case "$SOURCE" in'
            yield "  git+*@* | https://*sha256=* | . | ./*) ;;"
            yield '  *) echo "Set install-from in [tool.tfbuild] to git+URL@COMMIT." && exit 1 ;;'
            yield "esac"
        yield '"$venv/bin/pip" install --quiet --no-deps -- "$SOURCE"'
        yield from _install_pinned("dependencies.txt")

    def install_dask(self) -> Iterator[str]:
        """Only the jobs that build get it."""
        return _install_pinned("cluster/dependencies.txt")

    def check_locks(self) -> str:
        return f'tfbuild lock --check {self.matrix} --executor "$EXECUTOR"'

    def check_generated(self) -> str:
        return f"tfbuild generate --check {self.matrix}"

    def presubmit(self) -> str:
        only = f"--only {shlex.quote(self.presubmit_target.id)}"
        # Whoever can use the cluster can change a release's wheels.
        where = '--executor "$EXECUTOR"' + (" --cluster=" if self.has_cluster else "")
        return f"tfbuild wheel {self.matrix} {only} {where} --locked -o wheelhouse"

    def presubmit_report(self) -> str:
        return "tfbuild report wheelhouse --partial -o report"

    def build(self, nightly: bool, output: str) -> str:
        """A release uses no cache."""
        kind = '--nightly --date "$DATE"' if nightly else "--no-cache"
        locked = "" if "locked" in self.builds[0] else " --locked"
        return f'tfbuild wheel {self.matrix} --only "$ONLY" -o {output} {kind}{locked}'

    def test(self, nightly: bool, wheels: str, output: str) -> str:
        return (
            f"tfbuild test --project .{'' if nightly else ' --no-cache'} -o {output} {wheels}/*.whl"
        )

    def report(self, runs: str) -> str:
        return f"tfbuild report {runs}{self._native_tests} -o report"

    def compare(self, runs: str) -> str:
        return f"tfbuild diff --published {runs}"

    def publish(self, nightly: bool, runs: str, tag_variable: str) -> str:
        tag = "" if nightly else f' --tag "${tag_variable}"'
        return self._publish(runs) + tag + self._to_own_index(nightly)

    def rehearse(self, runs: str) -> str:
        return f"{self._publish(runs)} --dry-run{self._to_own_index(nightly=False)}"

    def rehearse_on_testpypi(self, runs: str) -> str:
        return f"TWINE_REPOSITORY=testpypi {self._publish(runs)}"

    def _publish(self, runs: str) -> str:
        return f"tfbuild publish {runs}{self._native_tests}"

    def _to_own_index(self, nightly: bool) -> str:
        return ' --repository-url "$URL"' if self.index_url(nightly) else ""

    @property
    def _native_tests(self) -> str:
        is_required = any(row["kind"] == "native" for row in self.tests)
        return " --native-tests aarch64" if is_required else ""

    def upgrade_locks(self) -> str:
        return f"tfbuild lock --upgrade --markdown {self.matrix} --executor {self.main['executor']}"

    def generate_after_locks(self) -> str:
        """Empty if no generated file follows the locks."""
        kinds = [kind for kind in self.settings.generate if kind != "workflows"]
        return f"tfbuild generate {' '.join(kinds)} {self.matrix}" if kinds else ""

    @property
    def updated_folders(self) -> list[str]:
        """Those that a lock update commits."""
        return [self.settings.lock_dir, *(["containers"] if self.generate_after_locks() else [])]


def _install_pinned(file: str) -> Iterator[str]:
    yield '"$venv/bin/pip" install --quiet --no-deps --require-hashes --only-binary :all: \\'
    yield f'  -r "$venv"/lib/*/site-packages/tfbuild/{file}'
