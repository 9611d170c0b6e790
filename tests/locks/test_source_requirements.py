"""Requirements that are built from an sdist, a repository or a folder."""

import shutil
import subprocess

import pytest

from index_server import IN_URL, lock_text, make_sdist, pins, source_files
from support import GIT, Project, make_wheel, module, pip_install, sha256, write
from tfbuild.cache import default_root

BUILD_LOCK = "build_lock_3_11.txt"


def checks(expression, imports="a"):
    return f"--test-command=python -c 'import {imports}; assert {expression}'"


@pytest.mark.parametrize("resolver", ["uv", "pip-tools"])
def test_an_sdist_is_pinned_with_its_build_requirements_and_built_once(
    project, index, tmp_path, resolver
):
    for name in ("tool", "late", "needed"):
        index.add(name)
    index.add("top", requires=["a"])
    on_host = tmp_path / "ran-on-host"
    sdist = index.add_sdist(
        "a",
        requires=["needed"],
        build_requires=["tool"],
        at_build=f"import tool, late; os.system('touch {on_host}')",
        files={"dynamic": "late"},
    )
    settings = f'py = "3.11"\nindex.own = "{index.url}/simple"\nresolver = "{resolver}"'
    demo = project(settings=settings, project='dependencies = ["top"]')
    assert "build a" in demo.tfbuild("lock").stderr
    assert pins(demo) == ["a==1.0", "needed==1.0", "top==1.0"]
    assert all(
        part in lock_text(demo) for part in (sha256(sdist), "# | tool==1.0", "# | late==1.0")
    )
    run = demo.wheel("--locked", checks('a.python == "/opt/env/bin/python"', "a, needed"))
    assert "build a" not in run.stderr and not on_host.exists()


@pytest.fixture
def built_with_tool(locked, index):
    """A locked project whose build needs an sdist, whose own build needs `tool`."""
    index.add("tool")
    at_build = "import tool; open('made', 'w')"
    sdist = index.add_sdist("a", build_requires=["tool"], at_build=at_build)
    demo = locked(script='module demo.c; python -c "import a"', requires=["a"])
    demo.tfbuild("lock")
    return demo, sdist


def test_an_sdists_build_requirements_stay_until_they_are_upgraded(built_with_tool, index):
    demo, _ = built_with_tool
    index.add("tool", "2.0")
    index.add("a", "0.5")
    before = demo.files("requirements")
    assert demo.tfbuild("lock").stdout == "No pin moved.\n" and demo.files("requirements") == before
    assert (
        "| tool (to build a) | 1.0 | 2.0 |" in demo.tfbuild("lock", "-Ptool", "--markdown").stdout
    )


def test_an_sdist_is_built_again_offline_for_a_rebuild(built_with_tool, index):
    demo, _ = built_with_tool
    demo.wheel("--locked")
    shutil.rmtree(index.folder)
    run = demo.tfbuild("rebuild", "wheelhouse", "--offline")
    assert "build a" in run.stderr and "same bytes" in run.stdout


def test_an_sdist_with_other_bytes_is_reported_and_refused(built_with_tool, index):
    demo, sdist = built_with_tool
    shutil.rmtree(default_root() / "downloads" / sha256(sdist))
    index.add_sdist("a")
    assert "not the pinned" in demo.wheel("--locked", status=1).stderr
    assert "not the pinned" in demo.tfbuild("lock", status=1).stderr
    assert "1.0 (other hashes)" in demo.tfbuild("lock", "-Pa").stdout


def test_pip_still_installs_a_lock_that_has_an_sdist(built_with_tool, index, tmp_path):
    lock = built_with_tool[0].folder / "requirements" / BUILD_LOCK
    python = pip_install(
        tmp_path / "venv", "--require-hashes", "-i", f"{index.url}/simple", "-r", lock
    )
    assert subprocess.check_output([python, "-c", "import a; print(a.version)"]) == b"1.0\n"


def test_wheels_are_preferred_and_an_sdist_that_conflicts_is_passed_over(locked, index):
    index.add("old", "1.0")
    index.add_sdist("old", "2.0")
    index.add_sdist("a", "1.0", requires=["b"], build_requires=["b"])
    index.add_sdist("a", "2.0", requires=["old>=3"])
    index.yank(index.add_sdist("a", "3.0"))
    index.add_sdist("b")
    demo = locked(project='dependencies = ["old", "a"]')
    demo.tfbuild("lock")
    assert pins(demo) == ["a==1.0", "b==1.0", "old==1.0"]
    demo.wheel("--locked", checks('b.version == "1.0"', "b"))


@pytest.mark.slow
def test_a_compiled_sdist_gets_the_projects_library_on_both_architectures(project, index, tmp_path):
    code = module("return PyUnicode_FromString(zlibVersion());", "a", "#include <zlib.h>")
    source = Project(tmp_path / "a-1.0", "module a.c -lz", files={"a.c": code}, name="a")
    (tmp_path / "links").mkdir()
    shutil.make_archive(tmp_path / "links/a-1.0", "gztar", tmp_path, source.folder.name)
    settings = f'find-links = "{tmp_path}/links"\nlibrary = "zlib"\ntest-requires = "a"'
    demo = project('module demo.c; python -c "import a"', settings, requires=["a"])
    run = demo.wheel("--arch=x86_64,aarch64", checks("a.answer()"))
    assert [each["status"] for each in run.json["targets"]] == ["passed", "passed"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at_build": "raise RuntimeError('it broke')"}, "cannot build a==1.0, which has no wheel"),
        ({"build_requires": ["a"]}, "need each other to build: a -> a"),
        ({"files": source_files("other")}, "holds other 1.0, not a==1.0"),
    ],
)
def test_an_sdist_that_cannot_be_built_is_named(locked, index, options, message):
    index.add_sdist("a", **options)
    assert message in locked(requires=["a"]).wheel(status=1).stderr


def test_an_sdist_is_not_built_where_the_project_forbids_it(locked, index):
    index.add_sdist("a")
    demo = locked('environment.PIP_ONLY_BINARY = "b,A"', requires=["a"])
    assert "a's sdist is not built, as PIP_ONLY_BINARY" in demo.wheel(status=1).stderr


def test_archives_and_wheels_by_url_are_pinned_without_their_login(locked, index):
    index.wants_login = True
    sdist, wheel = make_sdist(index.folder / "files", "a"), index.add_new("b")
    urls = (
        f"a @ {index.with_login('files')}/{sdist.name}",
        f"b @ {index.with_login()}/b/{wheel.name}",
    )
    demo = locked(f"test-requires = {list(urls)}")
    demo.tfbuild("lock")
    assert pins(demo) == [url.replace(f"{IN_URL}@", "") for url in urls]
    assert sha256(sdist) in lock_text(demo) and sha256(wheel) in lock_text(demo)
    demo.wheel("--locked", checks("a.version == b.version", "a, b"))


@pytest.fixture
def repository(index):
    """Commits a version of `a`, in a subfolder of a repository that is served over HTTP."""
    folder = index.folder / "a"
    folder.mkdir(parents=True)

    def git(*arguments):
        return subprocess.check_output([*GIT, *arguments], cwd=folder, text=True).strip()

    def commit(version):
        write(folder / "lib", source_files("a", version))
        git("init", "-qb", "main")
        git("add", "-A")
        git("commit", "-qm", version)
        git("update-server-info")
        return git("rev-parse", "HEAD")

    return commit


def test_a_commit_is_fetched_with_its_login_and_then_works_offline(locked, index, repository):
    index.wants_login = True
    commit = repository("1.0")
    repository("2.0")
    url = f"git+{index.with_login('a/.git')}@{commit}#subdirectory=lib"
    demo = locked(f'test-requires = ["a @ {url}"]')
    demo.tfbuild("lock")
    assert pins(demo) == [f"a @ {url}".replace(f"{IN_URL}@", "")]
    shutil.rmtree(index.folder)
    demo.wheel("--locked", "--offline", "--no-cache", checks('a.version == "1.0"'))
    configs = default_root().glob("sources/*/data/clone/.git/config")
    assert not any("made-up" in path.read_text() for path in configs)


def test_a_branch_is_pinned_to_a_commit_until_it_is_upgraded(locked, index, repository):
    first = repository("1.0")
    source = f'a = {{ git = "{index.url}/a/.git", branch = "main", subdirectory = "lib" }}'
    demo = locked(f"[tool.uv.sources]\n{source}", project='dependencies = ["a"]')
    demo.tfbuild("lock")
    second = repository("2.0")
    demo.tfbuild("lock")
    assert first in lock_text(demo)
    demo.tfbuild("lock", "-Pa")
    assert second in lock_text(demo)
    demo.replace("pyproject.toml", '"main"', '"mian"')
    assert "has no commit, tag or branch mian" in demo.tfbuild("lock", status=1).stderr


@pytest.fixture
def workspace(tmp_path, index):
    """A project that builds with its sibling `a`, which needs `b` from an index of its own."""
    top = tmp_path / "repository"
    index.add("a", "9.0")
    index.add("b", "9.0")
    index.add("b", "1.0", "private")
    index.add("c")
    own = f'[tool.uv]\nsources.b.index = "own"\nindex = [{{ name = "own", url = "{index.url}/private", explicit = true }}]'
    write(top / "libs/a", source_files("a", requires=["b"], body="print('first')", more=own))
    root = '[tool.uv]\nworkspace.members = ["libs/*"]\nsources.a.workspace = true'
    write(top, {"pyproject.toml": root, ".gitignore": "wheelhouse/"})
    settings = f'index-url = "{index.url}/simple"\npy = "3.11"'
    demo = Project(
        top / "libs/demo", 'module demo.c; python -m a > "$OUT/said"', settings, requires=["a"]
    )
    subprocess.run([*GIT, "init", "-q", top], check=True)
    demo.git("add", "-A", top)
    demo.tfbuild("lock")
    return demo


def test_a_paths_code_can_change_under_a_lock(workspace):
    assert pins(workspace, BUILD_LOCK) == ["a @ file:../a", "b==1.0"]
    for word in ("first", "second"):
        workspace.write({"../a/body.py": f"print({word!r})"})
        workspace.tfbuild("lock", "--check")
        workspace.wheel("--locked")
        assert workspace.members()["said"].decode().strip() == word


def test_a_paths_dependencies_cannot(workspace):
    workspace.replace("../a/pyproject.toml", "['b']", "['b', 'c']")
    for arguments in (("lock", "--check"), ("wheel", "--locked")):
        assert "the dependencies of a changed" in workspace.tfbuild(*arguments, status=1).stderr
    built = workspace.wheel().target["build"]
    assert [pin["name"] for pin in built["requirements"]] == ["a", "b", "c"]


@pytest.mark.parametrize(
    "url",
    [
        "./my%20lib",
        "file:///project/my%20lib",
        "file:///${PROJECT_ROOT}/my%20lib",
        "FOLDER/my%20lib",
    ],
)
def test_every_spelling_of_a_path_gives_one_pin(locked, tmp_path, url):
    demo = locked(requires=["a @ " + url.replace("FOLDER", (tmp_path / "project").as_uri())])
    write(demo.folder / "my lib", source_files("a"))
    demo.tfbuild("lock")
    assert pins(demo, BUILD_LOCK) == ["a @ file:my%20lib"]


def test_a_wheel_in_the_project_can_be_required_by_its_path(locked):
    demo = locked('test-requires = ["a @ vendor/a-1.0-py3-none-any.whl"]')
    make_wheel(demo.folder / "vendor", name="a")
    demo.wheel(checks('a.version == "1.0"'))


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("../outside", "is outside the repository"),
        ("build/a", "git ignores"),
        ("nowhere", "does not exist"),
    ],
)
def test_a_path_that_other_checkouts_lack_is_refused(locked, path, cause):
    demo = locked(requires=[f"a @ ./{path}"])
    demo.commit()
    for folder in ("../outside", "build/a"):
        write(demo.folder / folder, source_files("a"))
    assert f"a is required from {path}, which {cause}" in demo.tfbuild("lock", status=2).stderr
