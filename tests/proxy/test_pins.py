"""What is served without a pin, with a changed file, and after the lock is checked or upgraded."""

import shutil
import sys

import pytest

from download_server import forget_file, forget_repository, pinned
from servers import socks_proxy
from support import TFBUILD, answers, require, returning, serving, write

USES_NUMBER = returning("N", '#include "number.h"')


@pytest.fixture
def downloading(project, site):
    """Makes a project whose script gets number.h."""

    def make(script, settings=""):
        return project(
            f"{script}\nmodule demo.c", f'py = "3.11"\n{settings}', {"demo.c": USES_NUMBER}
        )

    return make


def record(demo, site, *flags, **options):
    return demo.tfbuild(
        "lock", "--record", *flags, env=site.env | options.pop("env", {}), **options
    )


@pytest.mark.parametrize(
    "command",
    ["curl {}", "git clone {}", "python -c 'import urllib.request as u; u.urlopen(\"{}\")'"],
)
def test_without_a_pin_it_fails_and_names_the_address(downloading, site, command):
    url = f"{site.https}/number.h"
    failure = downloading(command.format(url)).wheel(status=1).target["failure"]
    assert f"has no pin for {url}" in failure["message"]
    assert "tfbuild lock --record" in failure["hint"]
    assert site.requests == []


def test_clients_that_expect_no_network_still_see_none(project, site):
    script = f"""
        import pytest, requests, urllib.error, urllib.request
        with pytest.raises(requests.ConnectionError):
            requests.get("{site.http}/a")
        with pytest.raises(urllib.error.URLError):
            urllib.request.urlopen("{site.https}/a")
    """
    demo = project(files={"check.py": script})
    run = demo.wheel("--test-requires=pytest requests", "--test-command=python {project}/check.py")
    assert "the test command went on without a download" in run.stderr


def test_a_changed_file_is_refused_until_it_is_upgraded(downloading, site):
    old = site.put("number.h", "#define N 1")
    demo = downloading(f"curl -fsO {site.http}/number.h || echo '#define N 3' > number.h")
    record(demo, site)
    new = site.put("number.h", "#define N 2")
    assert "No pin moved" in record(demo, site).stdout
    forget_file(old)
    assert "not in the cache" in demo.wheel("--offline", status=1).stderr
    assert f"has sha256 {new}, not the pinned {old}" in demo.wheel(status=1).stderr
    assert new[:12] in demo.tfbuild("lock", "--upgrade-package=number.h").stdout
    demo.wheel("--locked", answers(2))


def test_a_download_is_upgraded_by_any_file_name_beside_python_requirements(downloading, site):
    names = ("number-1.0.tar.gz", "number+1.zip")
    for name in names:
        site.put(name, "#define N 1")
    script = "\n".join(f"curl -fso number.h {site.http}/{name}" for name in names)
    demo = downloading(script, 'build-requires = ["iniconfig"]')
    record(demo, site)
    new = {site.put(name, "#define N 2") for name in names}
    demo.tfbuild("lock", *(f"--upgrade-package={name}" for name in names))
    assert {pin["sha256"] for pin in pinned(demo)["files"]} == new
    assert "is not a requirement" in demo.tfbuild("lock", "-P", "other+1.zip", status=2).stderr


def test_rebuild_needs_only_the_manifest_and_fetches_what_is_missing(downloading, site):
    digest = site.put("number.h", "#define N 1")
    hook = f'before-all = "curl -fso /usr/local/number.h {site.http}/number.h"'
    demo = downloading("cp /usr/local/number.h .", hook)
    record(demo, site)
    demo.wheel()
    demo.write({"README": "before-all's result is reused"})
    fetched = demo.wheel().target["build"]["downloads"]
    assert fetched == [{"url": f"{site.http}/number.h", "sha256": digest}]
    forget_file(digest)
    site.requests.clear()
    (demo.folder / "requirements/downloads.lock").unlink()
    demo.tfbuild("rebuild", "wheelhouse")
    assert len(site.requests) == 1


def test_check_builds_when_an_address_may_have_changed(downloading, site):
    site.put("1/number.h", "#define N 1")
    site.put("2/number.h", "#define N 2")
    demo = downloading(f"V=1; curl -fsO {site.http}/$V/number.h || echo '#define N 3' > number.h")
    record(demo, site)
    demo.write({"other.py": ""})
    assert "building" not in demo.tfbuild("lock", "--check").stderr
    demo.replace("build.sh", "V=1", "V=1; true")
    assert "building" in demo.tfbuild("lock", "--check").stderr
    demo.replace("build.sh", "V=1", "V=2")
    assert f"{site.http}/2/number.h" in demo.tfbuild("lock", "--check", status=1).stderr
    assert "went on without a download" in demo.wheel(answers(3)).stderr
    assert "downloads.lock is stale" in demo.wheel("--locked", status=1).stderr
    record(demo, site)
    assert [each["url"] for each in pinned(demo)["files"]] == [f"{site.http}/2/number.h"]


def test_a_mirror_that_failed_fails_again(downloading, site):
    site.put("number.h", "#define N 1")
    demo = downloading(f"curl -fso number.h {site.http}/later.h || curl -fsO {site.http}/number.h")
    assert "HTTP 404" in record(demo, site).stdout
    site.put("later.h", "#define N 2")
    assert "warning" not in demo.wheel("--locked", answers(1)).stderr


def test_a_failed_recording_leaves_the_lock_and_a_log(downloading, site):
    site.put("number.h", "#define N 1")
    demo = downloading(f"curl -fsO {site.http}/number.h")
    record(demo, site)
    before = pinned(demo)
    demo.replace("build.sh", "number.h", "typo.h")
    said = record(demo, site, status=1).stderr
    assert f"{site.http}/typo.h: HTTP 404" in said and pinned(demo) == before
    assert (demo.folder / said.partition("log: ")[2].split()[0]).is_file()


def test_the_tests_downloads_are_pinned_too(project, site):
    site.put("data", "expected")
    command = (
        f"import urllib.request as u; assert b'expected' in u.urlopen('{site.https}/data').read()"
    )
    demo = project(
        settings='py = "3.11"\ntest-command = "python {project}/t.py"', files={"t.py": command}
    )
    record(demo, site)
    site.stop()
    assert demo.wheel("--locked").target["build"]["downloads"] == []


def test_a_branch_stays_at_its_commit_until_it_is_upgraded(downloading, site):
    first = site.commit("b", "#define N 1")
    site.git("b", "checkout", "-qb", "short-lived")
    site.commit("b", "#define N 0")
    site.git("b", "checkout", "-q", "main")
    demo = downloading(
        f"git clone -q {site.http}/git/b; git -C b checkout -q main; cp b/number.h ."
    )
    record(demo, site)
    second = site.commit("b", "#define N 2")
    site.git("b", "branch", "-qD", "short-lived")
    site.git("b", "reflog", "expire", "--expire=all", "--all")
    site.git("b", "gc", "-q", "--prune=now")
    forget_repository(first)
    assert "commits of refs/heads/short-lived" in demo.wheel(answers(1)).stderr
    demo.replace("build.sh", "-q main", f"-q {second}")
    assert "tfbuild lock --record" in demo.wheel(status=1).target["failure"]["hint"]
    record(demo, site, answers(2))
    assert pinned(demo)["repositories"][0]["refs"]["refs/heads/main"] == first
    demo.tfbuild("lock", "--upgrade-package=b")
    assert pinned(demo)["repositories"][0]["refs"] == {"refs/heads/main": second}


def test_only_downloads_get_out_and_no_key_gets_in(downloading, site):
    script = f"""
        if grep -rl 'PRIVATE KEY' /run/proxy /run/tfbuild; then exit 0; fi
        curl -s -d secret {site.http}/a || curl -s -T demo.c {site.https}/b
    """
    said = record(downloading(script), site, status=1).stderr
    assert "/a was refused a POST" in said and "/b was refused a PUT" in said
    assert site.requests == []


def test_the_hosts_login_is_sent_only_when_asked(downloading, site, tmp_path):
    site.put("number.h", "#define N 1")
    site.commit("b", "")
    (tmp_path / "netrc").write_text("machine 127.0.0.2 login me password hunter2")
    env = {"NETRC": tmp_path / "netrc"}
    demo = downloading(
        f"curl -fsO {site.http}/private/number.h; git clone -q {site.http}/private/git/b"
    )
    assert "--download-login" in record(demo, site, env=env, status=1).stderr
    assert not any(login for _, _, login in site.requests)
    record(demo, site, "--download-login=127.0.0.2", env=env)


def test_the_builds_own_credentials_are_sent_and_never_kept(downloading, site):
    digest = site.put("number.h", "#define N 1")
    site.commit("b", "")
    script = f"""
        curl -fs -u me:$PASSWORD -o number.h "{site.https}/private/number.h?token=$PASSWORD"
        git clone -q {site.https.replace("://", "://me:$PASSWORD@")}/private/git/b
    """
    demo, env = downloading(script, 'environment-pass = "PASSWORD"'), {"PASSWORD": "hunter2"}
    said = record(demo, site, env=env)
    demo.wheel("--locked", answers(1), env=env)
    written = [*demo.files("requirements").values(), *demo.files("wheelhouse").values()]
    written += [*demo.members().values(), (said.stdout + said.stderr).encode()]
    assert not any(b"hunter2" in each or b"bWU6aHVudGVyMg" in each for each in written)
    assert "no pin" in demo.wheel(env={"PASSWORD": "another"}, status=1).stderr
    forget_file(digest)
    site.requests.clear()
    demo.wheel("--no-cache", env=env | site.env, status=1)
    assert [login for _, _, login in site.requests] == [None]


@pytest.mark.slow
@pytest.mark.long
def test_a_gigabyte_passes_through_in_little_memory(project, site):
    with (site.folder / "big").open("wb") as file:
        file.truncate(10**9)
    script = f"test $(curl -fs {site.https}/big | wc -c) = {10**9}; module demo.c"
    demo = project(script, 'py = "3.11"')
    demo.wheel(status=1)  # installs the toolchain
    code = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
    measuring = {"program": (sys.executable, "-c", code, *TFBUILD), "env": site.env}
    for command in (("lock", "--record"), ("wheel", "--locked")):
        kilobytes = int(demo.tfbuild(*command, **measuring).stdout.split()[-1])
        forget_file(pinned(demo)["files"][0]["sha256"])
        print(command, kilobytes)
        assert kilobytes < 200_000


@pytest.mark.quick
@pytest.mark.parametrize("flag", ["--check", "--offline", "--allow-network"])
def test_recording_refuses_what_would_record_nothing(project, flag):
    assert flag.strip("-") in project().tfbuild("lock", "--record", flag, status=2).stderr


def test_a_redirect_to_the_hosts_own_address_is_refused(downloading, site, tmp_path):
    with serving(write(tmp_path / "own", {"number.h": "#define N 1"})) as own:
        demo = downloading(f"curl -fsO {site.http}/to/{own}/number.h")
        assert "which is the host's own" in record(demo, site, status=1).stderr


def test_a_slow_server_and_a_plain_one_for_git_through_a_companys_proxy(downloading, site):
    site.put("number.h", "#define N 1")
    site.commit("b", "")
    site.git("b", "clone", "-q", "--bare", ".", site.folder / "plain.git")
    site.git("b", "-C", site.folder / "plain.git", "update-server-info")
    get = f"import urllib.request as u; u.urlopen('{site.https}/slow/number.h', timeout=4.5).read()"
    script = f"""
        curl -fsO {site.https}/slow/number.h & python -c "{get}"; wait $!
        git clone -q {site.http}/plain.git; test -f plain/number.h
    """
    require(shutil.which("microsocks"), "it needs Debian's microsocks")
    with socks_proxy("127.0.0.3") as proxy:
        record(
            downloading(script), site, env={"ALL_PROXY": proxy, "NO_PROXY": None, "no_proxy": None}
        )
    assert site.clients == {"127.0.0.3"}


def test_an_outage_is_not_pinned_unless_a_mirror_has_the_file(downloading, site):
    site.put("number.h", "#define N 1")
    down = f"curl -fsO {site.http}/private/number.h"
    demo = downloading(f"{down} || echo '#define N 2' > number.h")
    assert "went on without a download" in record(demo, site, status=1).stderr
    assert not (demo.folder / "requirements/downloads.lock").exists()
    record(demo, site, "--waive=download")
    assert "has HTTP 401 for" in demo.wheel("--locked", status=1).stderr
    demo.replace("build.sh", "echo '#define N 2' > number.h", f"curl -fsO {site.http}/number.h")
    record(demo, site)
    demo.wheel("--locked", answers(1))
