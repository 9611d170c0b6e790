"""The jobs that run cibuildwheel, as the real cibuildwheel reads them."""

import re
import subprocess
import sys
from importlib import metadata

import pytest
import yaml

from support import environment
from tfbuild.generate.other_platforms import pinned_packages
from tfbuild.settings.cibuildwheel_builds import BUILDS, USUAL_ARCHS

pytestmark = pytest.mark.quick
OPTIONS_OF_A_BUILD = """
import os, sys
from cibuildwheel.options import CommandLineArguments, Options
options = Options(sys.argv[1], CommandLineArguments.defaults(), os.environ).build_options(sys.argv[2])
print(options.environment.as_dictionary({"HOME": "/home"}), options.test_command, options.before_all, sep="\\n")
"""


def cibuildwheel(folder, *arguments, env=None):
    command = [sys.executable, *arguments]
    return subprocess.check_output(command, cwd=folder, env=environment(**env or {}), text=True)


def identifiers(folder, **env):
    return set(
        cibuildwheel(folder, "-m", "cibuildwheel", "--print-build-identifiers", env=env).split()
    )


def other_jobs(demo):
    """Each job's row and variables, by its name."""
    demo.tfbuild("generate", "workflows")
    job = yaml.safe_load(demo.files(".github")["tfbuild-release.yml"])["jobs"]["other"]
    (step,) = (step for step in job["steps"] if step.get("name") == "Build and test")
    return {
        row["name"]: (
            row,
            {
                name: re.sub(r"\$\{\{ matrix.(\w+) }}", lambda found, row=row: row[found[1]], value)
                for name, value in step["env"].items()
            },
        )
        for row in job["strategy"]["matrix"]["include"]
    }


@pytest.mark.parametrize("platform", USUAL_ARCHS)
def test_the_table_of_builds_is_that_of_the_pinned_cibuildwheel(project, platform):
    assert pinned_packages()["cibuildwheel"].startswith(
        f"cibuildwheel=={metadata.version('cibuildwheel')} "
    )
    theirs = identifiers(
        project().folder, CIBW_PLATFORM=platform, CIBW_ARCHS="all", CIBW_ENABLE="all"
    )
    ours = {build.id for build in BUILDS if build.platform == platform}
    # It lists PyPy and GraalPy for a Mac only if that has this machine's CPU.
    assert theirs <= ours and all(re.match("[pg]p.*macosx", name) for name in ours - theirs)


def test_linux_is_all_that_the_project_selects_and_tfbuild_does_not_build(project):
    theirs = """
        [tool.cibuildwheel]
        build = "cp311-* cp315t-* pp311-* cp38-*"
        skip = "*-musllinux_i686"
        enable = "pypy"
        archs = "x86_64 i686 s390x"
    """
    demo = project(settings=f"other-platforms = 'linux'\n{theirs}")
    jobs = other_jobs(demo)
    handed = [name for _, env in jobs.values() for name in identifiers(demo.folder, **env)]
    run = demo.tfbuild("wheel", "--dry-run")
    assert sorted(handed + run.stdout.split()) == sorted(
        identifiers(demo.folder, CIBW_PLATFORM="linux")
    )
    assert "skipped" not in run.stderr and "any more: cp38" in run.stderr
    assert {name for name, (row, _) in jobs.items() if row.get("emulated")} == {
        "manylinux_s390x",
        "musllinux_s390x",
    }


def test_the_projects_own_settings_hold_and_tfbuilds_fill_in(project):
    settings = r"""
        py = "3.12"
        language = "rust"
        other-platforms = ["windows", "musllinux"]
        environment = { A = 'a "b" \$c $HOME', B = "ours", OWN = "{prefix}/lib" }
        test-command = "ours"
        [tool.cibuildwheel]
        skip = "*-win32"
        environment = { B = "theirs" }
        linux = { test-command = "on-linux", before-all = "theirs" }
        windows = { archs = ["auto", "ARM64"] }
    """
    demo = project(settings=settings)
    jobs = other_jobs(demo)
    assert {name: row["build"] for name, (row, _) in jobs.items()} == {
        "windows": "cp312-win_amd64",
        "windows-arm64": "cp312-win_arm64",
        "musllinux_x86_64": "cp312-musllinux_x86_64",
    }

    def options(name):
        row, env = jobs[name]
        return cibuildwheel(
            demo.folder, "-c", OPTIONS_OF_A_BUILD, row["platform"], row["build"], env=env
        ).splitlines()

    variables = str({"HOME": "/home", "A": 'a "b" $c /home', "B": "theirs"})
    assert options("windows") == [variables, "ours", ""]
    assert options("musllinux_x86_64")[:2] == [variables, "on-linux"]
    assert re.fullmatch("if .*rustup.*fi && theirs", options("musllinux_x86_64")[2])


def test_each_libc_has_a_job_of_its_own_and_cibuildwheel_gets_the_rest(project):
    settings = """
        py = "3.12"
        libc = ["glibc", "musl"]
        arch = ["x86_64", "aarch64"]
        other-platforms = "linux"
        [[tool.tfbuild.overrides]]
        select = "*_aarch64"
        language = "fortran"
    """
    demo = project(settings=settings)
    assert [row["build"] for row, _ in other_jobs(demo).values()] == ["cp312-musllinux_aarch64"]
    job = yaml.safe_load(demo.files(".github")["tfbuild-release.yml"])["jobs"]["build"]
    built = {
        row["name"]: demo.tfbuild("wheel", "--dry-run", "--only", row["only"]).stdout.split()
        for row in job["strategy"]["matrix"]["include"]
    }
    assert built == {
        "x86_64": ["cp312-manylinux_x86_64"],
        "aarch64": ["cp312-manylinux_aarch64"],
        "musllinux_x86_64": ["cp312-musllinux_x86_64"],
    }
