"""Each client's downloads are recorded, and replayed with the server gone."""

import pytest

from bazel_project import bazel_project
from download_server import pinned
from support import answers, returning, write

USES_BOTH = returning("A + B", '#include "a.h"\n#include "b.h"')
PYTHON = "python -c \"import {0}, sys; open('$2', 'wb').write({1})\" $1"
CLIENTS = {
    "curl": ("curl -fsSIL $1 && curl -fsSL $1 -o $2", ()),
    "wget": ("wget -q $1 -O $2", ("--tool=wget",)),
    "urllib": (PYTHON.format("urllib.request as u", "u.urlopen(sys.argv[1]).read()"), ()),
    "requests": (
        PYTHON.format("requests", "requests.get(sys.argv[1]).content"),
        ("--build-requires=requests",),
    ),
    "file(DOWNLOAD)": (
        'echo "file(DOWNLOAD $1 $PWD/$2 TLS_VERIFY ON)" > get.cmake; cmake -P get.cmake',
        (),
    ),
}


def records_and_replays(demo, site, *flags):
    """Returns what recording printed."""
    flags = ("--py=3.11", *flags)
    printed = demo.tfbuild("lock", "--record", *flags, env=site.env).stdout
    first = demo.tfbuild("wheel", "--locked", "--json", *flags).target
    site.stop()
    again = demo.tfbuild("wheel", "--locked", "--offline", "--no-cache", "--json", *flags).target
    assert (again["status"], again["sha256"]) == ("passed", first["sha256"])
    return printed


@pytest.mark.slow
@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_of_files(project, site, client):
    command, flags = CLIENTS[client]
    files = {
        f"{site.http}/to/{site.https}/a.h": site.put("a.h", "#define A 40"),
        f"{site.https}/to/{site.http}/b.h": site.put("b.h", "#define B 2"),
    }
    script = "get() {{ {}; }}; get {} a.h; get {} b.h; module demo.c".format(command, *files)
    demo = project(script, files={"demo.c": USES_BOTH})
    printed = records_and_replays(demo, site, answers(42), *flags)
    assert {each["url"]: each["sha256"] for each in pinned(demo)["files"]} == files
    assert all(url in printed for url in files)
    assert [demo.components()[name]["hashes"][0]["content"] for name in ("a.h", "b.h")] == list(
        files.values()
    )


@pytest.mark.slow
@pytest.mark.long
def test_fetchcontent_with_an_archive_and_a_repository_on_arm64(project, site):
    site.put_archive("a.tar.gz", {"a.h": "#define A 40"})
    commit = site.commit("b", "#define B 2")
    site.commit("b", "#define B 3")
    cmake = f"""
        cmake_minimum_required(VERSION 3.24)
        project(demo NONE)
        include(FetchContent)
        FetchContent_Declare(a URL {site.https}/a.tar.gz)
        FetchContent_Declare(b GIT_REPOSITORY {site.https}/git/b GIT_TAG {commit})
        FetchContent_MakeAvailable(a b)
    """
    script = "cmake -B build; cp build/_deps/b-src/number.h b.h; module demo.c -Ibuild/_deps/a-src"
    demo = project(script, files={"CMakeLists.txt": cmake, "demo.c": USES_BOTH})
    records_and_replays(demo, site, answers(42), "--arch=aarch64")
    assert demo.components()["b"]["version"] == commit


def test_mesons_wraps(project, site):
    subproject = {"meson.build": "project('a')", "a.h": "#define A 40"}
    digest = site.put_archive("a.tar.gz", subproject)
    write(site.folder, {"git/b/meson.build": "project('b')"})
    site.commit("b", "#define B 2")
    site.git("b", "tag", "-am", "one", "v1")
    files = {
        "meson.build": "project('demo')",
        "subprojects/a.wrap": f"""
            [wrap-file]
            directory = top
            source_url = {site.https}/a.tar.gz
            source_filename = a.tar.gz
            source_hash = {digest}
        """,
        "subprojects/b.wrap": f"[wrap-git]\nurl = {site.http}/git/b\nrevision = v1\ndepth = 1",
        "demo.c": USES_BOTH,
    }
    script = (
        "meson subprojects download; cp subprojects/b/number.h b.h; module demo.c -Isubprojects/top"
    )
    demo = project(script, files=files, requires=["meson"])
    records_and_replays(demo, site, answers(42))


@pytest.mark.slow
def test_a_clone_with_a_submodule_and_a_commit_that_no_branch_has(project, site):
    inner = site.commit("inner", "#define B 2")
    site.git(
        "inner", "reset", "-q", "--soft", site.git("inner", "commit-tree", "-mx", "HEAD^{tree}")
    )
    site.commit("outer", "#define A 40")
    site.git("outer", "update-index", "--add", "--cacheinfo", f"160000,{inner},inner")
    (site.folder / "git/outer/inner").mkdir()
    (site.folder / "git/outer/.gitmodules").write_text(
        '[submodule "inner"]\npath = inner\nurl = ../inner\n'
    )
    outer = site.commit("outer", "#define A 40")
    script = f"""
        git clone -q --recursive {site.http}/to/{site.https}/git/outer
        cp outer/number.h a.h; cp outer/inner/number.h b.h; module demo.c
    """
    demo = project(script, files={"demo.c": USES_BOTH})
    records_and_replays(demo, site, answers(42))
    assert [demo.components()[name]["version"] for name in ("outer", "inner")] == [outer, inner]
    demo.tfbuild("rebuild", "wheelhouse")


@pytest.mark.slow
@pytest.mark.long
def test_bazels_http_archive(tmp_path, site):
    demo, (_, test) = bazel_project(tmp_path)
    (tmp_path / "rules.tar.gz").rename(site.folder / "rules.tar.gz")
    demo.replace("WORKSPACE", "https://rules.invalid", site.https)
    demo.tfbuild("lock", "--record", "--py=3.11", test, env=site.env)
    site.stop()
    assert demo.wheel("--locked", test).target["status"] == "passed"
