"""A version from git needs its tag, and a variable of this machine is not dropped in silence."""

import subprocess

from support import GIT, tfbuild

# Like setuptools-scm, it makes a version up if it finds no tag.
FROM_GIT = """
module demo.c
echo ${PRETEND:-$(git describe --tags --abbrev=0 | tr -d v | grep . || echo 0.1).dev1} > /tmp/version
"""


def test_a_shallow_clone_is_refused_until_it_has_its_tag(project, tmp_path):
    demo = project(FROM_GIT, 'py = "3.11"', requires=["setuptools-scm"])
    demo.replace("pyproject.toml", 'version = "1.0"', 'dynamic = ["version"]')
    demo.commit()
    demo.git("tag", "v2.3")
    demo.git("commit", "--allow-empty", "-qm", "later")
    clone = tmp_path / "clone"
    demo.git("clone", "-q", "--depth=1", demo.folder.as_uri(), clone)
    said = tfbuild("wheel", cwd=clone, status=1).stderr
    assert "0.1.dev1 is made up" in said and "git fetch --unshallow --tags" in said
    assert "-0.0.0-" in tfbuild("wheel", "--action_env=PRETEND=0.0.0", cwd=clone).stdout
    subprocess.run([*GIT, "fetch", "-q", "--unshallow", "--tags"], cwd=clone, check=True)
    assert "-2.3.dev1-" in tfbuild("wheel", cwd=clone).stdout


def test_a_variable_that_sets_the_version_must_be_passed(project):
    name = "SETUPTOOLS_SCM_PRETEND_VERSION"
    demo = project(f"module demo.c; echo ${name} > /tmp/version", requires=["setuptools-scm"])
    assert f"--environment-pass {name}" in demo.wheel(env={name: "7.0"}, status=1).stderr
    assert "-7.0-" in demo.wheel("--environment-pass", name, env={name: "7.0"}).target["wheel"]


def test_variables_that_the_build_would_read_are_named_also_for_a_cached_wheel(project):
    demo = project(files={"options.py": "import os; os.environ.get('FAST'), os.environ['HOME']"})
    assert demo.wheel().target["build"]["findings"] == []
    env = {"FAST": "1", "CMAKE_ARGS": "-DA=1", "DEMO_X": "1", "OTHER": "1", "CC": "clang"}
    (finding,) = demo.wheel(env=env).target["build"]["findings"]
    assert "sets CC, CMAKE_ARGS, DEMO_X, FAST, which" in finding["message"]
