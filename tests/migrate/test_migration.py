"""`tfbuild init` in a project that has released before."""

import os
import random
import subprocess
import sys
import tomllib

import pytest
import yaml

from support import environment, make_wheel, write
from tfbuild.cache import Cache
from tfbuild.cli.init import closing_lines
from tfbuild.driver.other_builds import other_builds
from tfbuild.driver.request import open_request
from tfbuild.migrate import test_command
from tfbuild.migrate.init import save_settings
from tfbuild.migrate.migration import plan_migration
from tfbuild.migrate.patterns import patterns_for
from tfbuild.settings.cibuildwheel_builds import BUILDS
from tfbuild.settings.config import matches

CIBUILDWHEEL = """
on:
  release:
    types: [published]
env:
  CIBW_SKIP: "*-musllinux_i686"
jobs:
  wheels:
    runs-on: ${{ matrix.os }}
    strategy:
      matrix:
        python: [3.10, 3.11]
        os: [ubuntu-latest, windows-11-arm]
        include:
          - {os: ubuntu-latest, archs: auto i686}
          - {os: ubuntu-24.04-arm, python: 3.11}
    steps:
      - run: echo "CIBW_ENVIRONMENT=FAST=1" >> "$GITHUB_ENV"
        if: runner.os == 'Linux'
      - run: ./generate-sources
      - uses: pypa/cibuildwheel@v3
        env:
          CIBW_BUILD: ${{ matrix.python == '3.10' && 'cp310' || 'cp311' }}-*
          CIBW_ARCHS: ${{ matrix.archs }}
          CIBW_TEST_COMMAND: python -c 'import demo'
          CIBW_TEST_ENVIRONMENT: PLACE=${{ secrets.PLACE }}
          CIBW_BEFORE_ALL_WINDOWS: echo windows
  sdist:
    runs-on: ubuntu-latest
    steps:
      - run: pipx run build --sdist
"""
MATURIN = """
on: push
jobs:
  wheels:
    runs-on: ${{ matrix.platform.runner }}
    strategy:
      matrix:
        platform:
          - {runner: ubuntu-22.04, target: x86_64}
          - {runner: ubuntu-22.04, target: armv7, libc: musllinux_1_2}
          - {runner: macos-14, target: x86_64-apple-darwin}
    steps:
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.platform.target }}
          manylinux: ${{ matrix.platform.libc || 'auto' }}
          args: --release -i python3.12 pypy3.11 --features fast,small
          rust-toolchain: 1.90
"""


@pytest.fixture
def migrate(project, index, tmp_path):
    """All of `init` but the locks and the generated files. Returns the request, and its last words."""

    def migrate(workflow="", published=(), settings="", files=None, **options):
        files = ({".github/workflows/old.yml": workflow} if workflow else {}) | (files or {})
        demo = project(settings=f'index-url = "{index.url}"\n{settings}', files=files, **options)
        for tag in published:
            if tag == "sdist":
                write(index.folder, {"demo/demo-1.0.tar.gz": ""})
            else:
                make_wheel(index.folder / "demo", tag=tag)

        def reopen(command):
            return open_request(demo.folder, command, [], Cache(tmp_path / "cache"))

        migration = plan_migration(reopen("init"))
        save_settings(reopen("init"), reopen, migration, hosted=False)
        return reopen("init"), "\n".join(closing_lines(reopen("init"), migration))

    return migrate


def planned(request):
    return {*request.whole_matrix(), *(build.id for build in other_builds(request))}


def tools_of(request):
    return tomllib.loads((request.project.folder / "pyproject.toml").read_text())["tool"]


@pytest.mark.quick
def test_cibuildwheels_variables_are_saved_for_each_row_of_the_matrix(migrate):
    request, said = migrate(CIBUILDWHEEL, settings="# mine\ncopt = '-DA'")
    systems = ("manylinux_x86_64", "manylinux_i686", "musllinux_x86_64", "win_arm64")
    assert planned(request) == {
        *(f"{python}-{system}" for python in ("cp310", "cp311") for system in systems),
        *("cp311-manylinux_aarch64", "cp311-musllinux_aarch64"),
    }
    settings = request.targets()[0].settings
    assert (settings.test_command, settings.before_all) == ("python -c 'import demo'", "")
    assert ("FAST", "1") in settings.environment and settings.copt == ("-DA",)
    assert (settings.sdist, settings.release_on) == (True, "release")
    assert "nightly" not in settings.workflows and settings.runner == ("ubuntu-24.04",)
    assert tools_of(request)["cibuildwheel"]["windows"]["before-all"] == "echo windows"
    assert "CIBW_TEST_ENVIRONMENT" in said and "./generate-sources" in said
    assert "# mine" in (request.project.folder / "pyproject.toml").read_text()


@pytest.mark.quick
def test_maturin_actions_inputs_are_saved(migrate):
    request, _ = migrate(MATURIN, files={"tests/test_it.py": ""})
    assert tools_of(request)["cibuildwheel"]["test-skip"] == ["pp*-*", "*-musllinux_*"]
    assert planned(request) == {
        *("cp312-manylinux_x86_64", "pp311-manylinux_x86_64", "cp312-musllinux_armv7l"),
        *("cp312-macosx_x86_64", "pp311-macosx_x86_64"),
    }
    settings = request.targets()[0].settings
    assert (settings.glibc, settings.rust, settings.sdist) == ("2.17", "1.90", False)
    assert settings.config_settings == (("build-args", "--features=fast,small"),)


@pytest.mark.quick
def test_the_next_release_has_the_kinds_of_the_latest_and_names_the_rest(migrate):
    kept = {
        "cp315-cp315-manylinux_2_17_x86_64.manylinux_2_28_x86_64": "cp315-manylinux_x86_64",
        "cp315-cp315-manylinux_2_28_aarch64": "cp315-manylinux_aarch64",
        "cp315-cp315t-musllinux_1_2_s390x": "cp315t-musllinux_s390x",
        "cp315-abi3-macosx_11_0_universal2": "cp315-macosx_universal2",
        "graalpy312-graalpy250_312_native-win_amd64": "gp312_250-win_amd64",
        "cp315-cp315-pyemscripten_2026_5_wasm32": "cp315-pyodide_wasm32",
    }
    lost = ("cp313-cp313t-win32", "cp39-cp39-win32", "cp312-cp312-win32")
    request, said = migrate(
        published=[*kept, *lost, "sdist"],
        settings='[tool.cibuildwheel]\nbuild = "cp315* gp* cp39*"\nskip = "cp315*-musllinux_x86_64"',
        project='requires-python = ">=3.10"',
    )
    assert planned(request) >= set(kept.values()) and request.settings.sdist
    assert "for 7 of the 10 in demo 1.0" in said
    assert (
        "builds them: cp313t on win32" in said and "requires-python leaves them out: cp39" in said
    )
    assert "settings leave them out: cp312 on win32" in said


@pytest.mark.quick
def test_a_table_for_a_platform_brings_that_platform(migrate):
    request, said = migrate(settings="[tool.cibuildwheel.macos]\nbefore-all = 'true'")
    assert request.settings.other_platforms == ("linux", "macos") and "no tests were found" in said


@pytest.mark.quick
def test_a_strangers_pure_project_of_the_same_name_changes_nothing(migrate):
    request, said = migrate(published=["py3-none-any", "sdist"])
    assert not request.settings.sdist and "may be another project" in said


@pytest.mark.quick
def test_settings_that_the_project_has_stay(migrate):
    request, _ = migrate(
        MATURIN, settings='glibc = "2.34"\nrunner = "big"\nother_platforms = "macos"'
    )
    settings = request.settings
    assert (settings.glibc, settings.other_platforms) == ("2.34", ("macos",))
    assert settings.runner == ("big",) and "nightly" in settings.workflows


@pytest.mark.quick
@pytest.mark.parametrize(
    ("workflow", "named"),
    [
        ("jobs: [", "old.yml:1: not valid YAML"),
        (
            CIBUILDWHEEL.replace(
                "python: [3.10, 3.11]", "python: ${{ fromJSON(needs.a.outputs.b) }}"
            ),
            "matrix",
        ),
        (CIBUILDWHEEL.replace("FAST=1", "API_TOKEN=hunter2"), "credential"),
    ],
    ids=["broken", "computed", "secret"],
)
def test_what_cannot_be_carried_over_is_named(migrate, workflow, named):
    request, said = migrate(workflow)
    assert named in said and "hunter2" not in said + str(tools_of(request))


@pytest.mark.quick
def test_a_workflow_of_any_shape_is_read_without_a_crash(project, tmp_path):
    chance = random.Random(3)
    demo = project(settings="offline = true")

    def damaged(value):
        if chance.random() < 0.04:
            return chance.choice(["", "${{ a", [], [["a"]], {}, {"a": {"b": "c"}}])
        if isinstance(value, dict):
            return {key: damaged(item) for key, item in value.items()}
        return list(map(damaged, value)) if isinstance(value, list) else value

    request = open_request(demo.folder, "init", [], Cache(tmp_path / "cache"))
    with_jobs = 0
    for text in [CIBUILDWHEEL, MATURIN] * 30:
        demo.write(
            {".github/workflows/old.yml": yaml.dump(damaged(yaml.load(text, yaml.BaseLoader)))}
        )
        with_jobs += bool(plan_migration(request).jobs)
    assert 0 < with_jobs < 60


@pytest.mark.quick
def test_patterns_match_exactly_what_is_wanted():
    chance = random.Random(5)
    for _ in range(20):
        known = chance.sample(BUILDS, 60)
        patterns = patterns_for(known[:30], known[30:])
        assert [matches(patterns, build.id) for build in known] == [True] * 30 + [False] * 30


@pytest.mark.quick
def test_tox_gives_way_to_what_it_runs(migrate):
    tox = (
        "[testenv]\ndeps =\n  six\n  old: mock\ncommands =\n  flake8\n  pytest {posargs:tests/unit}"
    )
    files = {"tox.ini": tox, "tests/unit/test_it.py": ""}
    request, said = migrate(
        settings="[tool.cibuildwheel]\ntest-command = 'tox -c {project}'", files=files
    )
    settings = request.targets()[0].settings
    assert (settings.test_command, settings.test_requires) == ("pytest tests/unit", ("six",))
    assert settings.test_sources == ("tests",) and "tox cannot run" in said


@pytest.mark.quick
def test_the_guess_runs_tests_in_files_that_pytest_would_pass_over_and_none_that_needs_a_network(
    project, tmp_path
):
    case = "import unittest\nclass T(unittest.TestCase):\n  def test_it(self): pass"
    demo = project(files={"tests/tests.py": case, "tests/test_more.py": case})
    demo.write(
        {
            "pytest.ini": "[pytest]\nmarkers =\n  network: needs one",
            "tests/test_net.py": "import pytest\n@pytest.mark.network\ndef test_it(): pass",
        }
    )
    found = open_request(demo.folder, "init", [], Cache(tmp_path / "cache")).project
    command = test_command.from_files(found)["test-command"].replace("{project}", ".")
    env = environment(PATH=f"{os.path.dirname(sys.executable)}:{os.defpath}")
    assert "2 passed, 1 deselected" in subprocess.check_output(
        command, shell=True, cwd=demo.folder, env=env, text=True
    )


@pytest.mark.slow
def test_what_init_writes_passes_its_own_presubmit(project):
    demo = project(files={".github/workflows/old.yml": CIBUILDWHEEL}, name="tfbuild-test-absent")
    demo.commit()
    demo.tfbuild("init", "--py=3.11", "--no-sdist", "--timeout=1h", env={"TFBUILD_COPT": "-DA"})
    jobs = yaml.safe_load(demo.files(".github")["tfbuild-presubmit.yml"])["jobs"]
    env = environment(PATH=f"{os.path.dirname(sys.executable)}:{os.defpath}", EXECUTOR="sandbox")
    scripts = [
        step["run"]
        for step in jobs["presubmit"]["steps"]
        if step.get("name", "").startswith(("Check", "Build"))
    ]
    assert len(scripts) == 3
    subprocess.run(["bash", "-ec", "\n".join(scripts)], cwd=demo.folder, env=env, check=True)
    table = tomllib.loads((demo.folder / "pyproject.toml").read_text())["tool"]["tfbuild"]
    assert (table["copt"], table["timeout"]) == (["-DA"], 3600)


@pytest.mark.quick
def test_the_guess_takes_the_smallest_group_that_has_pytest_and_the_locked_version(migrate):
    groups = "[dependency-groups]\nall = ['a', {include-group = 'dev'}]\ndev = ['pytest-mock']\ndocs = ['b']"
    lock = "[[package]]\nname = 'pytest'\nversion = '8.3'"
    request, _ = migrate(settings=groups, files={"tests/test_it.py": "", "uv.lock": lock})
    assert (request.settings.test_groups, request.settings.test_requires) == (
        ("dev",),
        ("pytest<=8.3",),
    )


@pytest.mark.quick
def test_a_python_whose_requirements_have_left_the_old_glibc_gets_a_newer_one(migrate, index):
    for version, tag in (("1", "cp312-cp312-manylinux2014"), ("2", "cp312-abi3-manylinux_2_28")):
        make_wheel(index.folder / "heavy", name="heavy", version=version, tag=f"{tag}_x86_64")
    request, said = migrate(
        MATURIN.replace("python3.12", "3.12 3.13"), project="dependencies = ['heavy']"
    )
    assert [target.platform.libc.version for target in request.targets()] == ["2.17", "2.28"]
    assert "as heavy has no older wheel" in said


@pytest.mark.quick
@pytest.mark.parametrize(
    ("settings", "is_own"),
    [("", True), ('library = ["yaml"]', False), ('libc = "glibc"', False)],
)
def test_published_musllinux_wheels_are_built_by_tfbuild_if_it_can(migrate, settings, is_own):
    tags = ["cp315-cp315-manylinux_2_28_x86_64", "cp315-cp315-musllinux_1_2_x86_64"]
    request, _ = migrate(published=tags, settings=settings)
    assert planned(request) == {"cp315-manylinux_x86_64", "cp315-musllinux_x86_64"}
    assert ("cp315-musllinux_x86_64" in request.whole_matrix()) == is_own
    assert request.settings.other_platforms == (() if is_own else ("linux",))
