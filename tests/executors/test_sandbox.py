"""What builds and tests can and cannot see."""

import socket
from pathlib import Path

import pytest

from support import TFBUILD, module

PROBE = """
import os, socket, sys
seen = []
if "HOST_VARIABLE" in os.environ:
    seen.append("variable")
if os.path.exists({file!r}) or os.path.exists("/etc/shadow") or os.path.exists("/root"):
    seen.append("file")
if socket.socket().connect_ex(("127.0.0.1", {port})) == 0:
    seen.append("server")
assert seen == sys.argv[1:], seen
"""


@pytest.fixture
def probe(tmp_path):
    (tmp_path / "host.h").write_text("")
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield PROBE.format(file=str(tmp_path / "host.h"), port=server.getsockname()[1])


def test_nothing_of_the_host_is_visible(project, probe, tmp_path):
    headers = (
        tmp_path / "host.h",
        "host.h",
        "zlib.h",
        "openssl/ssl.h",
        "ffi.h",
        "sqlite3.h",
        "curl/curl.h",
    )
    top = "".join(
        f"#if __has_include(<{name}>)\n#error {name} is visible\n#endif\n" for name in headers
    )
    script = """
        python probe.py
        for name in z ssl ffi sqlite3 curl zstd; do
          if gcc -shared -l$name -L$INCLUDE/../../lib -o /tmp/x.so 2>/dev/null; then exit 1; fi
        done
        if touch /usr/bin/x /opt/x /x 2>/dev/null; then exit 1; fi
        module demo.c
    """
    demo = project(script, files={"probe.py": probe, "demo.c": module(top=top)})
    env = {"HOST_VARIABLE": "1", "CPATH": tmp_path, "CFLAGS": "-bogus"}
    target = demo.wheel("--test-command=python {project}/probe.py", env=env).target
    assert (target["status"], target["network"]) == ("passed", False)


def test_allow_network_is_recorded_and_never_reused(project, probe):
    demo = project("python probe.py server; module demo.c", files={"probe.py": probe})
    for _ in range(2):
        target = demo.wheel("--allow-network").target
        assert (target["network"], target["build"]["reused"]) == (True, False)


@pytest.mark.parametrize(
    "glibc",
    [
        pytest.param("2.17", marks=pytest.mark.slow),
        "2.28",
        pytest.param("2.34", marks=pytest.mark.slow),
    ],
)
def test_the_test_root_is_bare_and_on_the_tags_glibc(project, glibc):
    check = f"""
        import ctypes.util, getpass, locale, os, shutil, socket, sqlite3, ssl, zoneinfo
        assert os.confstr("CS_GNU_LIBC_VERSION") == "glibc {glibc}"
        assert not any(map(shutil.which, ("gcc", "cc", "cmake", "ld")))
        assert locale.setlocale(locale.LC_ALL, "") == "C.UTF-8"
        assert getpass.getuser() and socket.gethostbyname("localhost") and zoneinfo.ZoneInfo("Asia/Tokyo")
        assert ctypes.util.find_library("m") == "libm.so.6"
        assert ctypes.CDLL("libstdc++.so.6") and ctypes.CDLL("libz.so.1") and not os.listdir()
    """
    demo = project(files={"check.py": check})
    assert (
        demo.wheel(f"--glibc={glibc}", "--test-command=python {project}/check.py").target["status"]
        == "passed"
    )


def test_the_source_is_not_importable(project):
    files = {"pkg/__init__.py": "raise SystemExit('source')", "only_in_source.py": ""}
    demo = project("mkdir $OUT/pkg; touch $OUT/pkg/__init__.py; module demo.c", files=files)
    command = "! python -c 'import only_in_source' && cd {project} && python -c 'import pkg'"
    assert demo.wheel(f"--test-command={command}").target["status"] == "passed"


def test_a_build_writes_nothing_into_the_project_and_never_sees_the_output(project):
    demo = project("test ! -e wheelhouse; test ! -e out; touch litter; module demo.c")
    demo.commit()
    before = demo.files(".git")
    demo.wheel()
    demo.wheel("--no-cache", "-o", "out")
    assert demo.git("--no-optional-locks", "status", "--porcelain").split() == [
        "??",
        "out/",
        "??",
        "wheelhouse/",
    ]
    assert demo.files(".git") == before
    assert sorted(Path(path).suffix for path in demo.output.iterdir()) == ["", ".whl"]


@pytest.fixture
def denied(bubblewrap):
    """Asks for the sandbox where there are no user namespaces."""
    return {
        "program": [*bubblewrap, "--disable-userns", *TFBUILD],
        "env": {"TFBUILD_EXECUTOR": "sandbox"},
    }


def test_denied_user_namespaces_are_explained(project, denied):
    assert "apparmor_restrict_unprivileged_userns" in project().wheel(**denied, status=1).stderr


def test_denied_user_namespaces_fail_the_doctor(project, denied):
    checks = project().tfbuild("doctor", "--json", **denied, status=1).json
    assert [check["name"] for check in checks if not check["ok"]] == ["executor"]
