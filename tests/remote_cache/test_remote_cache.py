"""Runners that share an nginx store."""

import json
import os
import shutil
import socket
import ssl
import tempfile
from pathlib import Path

import pytest
import trustme

from servers import closed_port
from support import answers, returning, serving, write
from tfbuild.cache import Cache, default_root
from tfbuild.network import http
from tfbuild.remote_cache import objects
from tfbuild.remote_cache import server as server_module
from tfbuild.remote_cache.entries import Entries
from tfbuild.remote_cache.server import Server
from tfbuild.util import events

UPLOAD = "--remote-cache-upload"
FILES = {
    "core.c": "int core(void) { return 42; }",
    "demo.c": returning("core()", "int core(void);"),
}
SCRIPT = "$CC -fPIC -I$INCLUDE -c core.c; $CC -fPIC -I$INCLUDE -c demo.c; module demo.o core.o"


@pytest.fixture
def demo(project):
    demo = project(SCRIPT, files=FILES)
    demo.commit()
    demo.git("remote", "add", "origin", f"https://example.org/{os.urandom(8).hex()}")
    return demo


def build(demo, url, *flags, **options):
    return demo.wheel(answers(42), f"--remote-cache={url}", *flags, **options)


def reuse(target):
    """Whether the wheel was reused, and otherwise how many objects were."""
    return "wheel" if target["build"]["reused"] else target["build"]["objects_reused"]


def stored(tmp_path):
    return sorted(path for path in (tmp_path / "store/files").rglob("*") if path.is_file())


@pytest.fixture
def other_cache():
    """That of a runner which has the toolchain, and has built nothing."""
    with tempfile.TemporaryDirectory(dir=default_root().parent) as folder:
        for kind in ("downloads", "layers", "locks", "repodata", "resolutions", "tfbuild-uv"):
            (default_root() / kind).mkdir(exist_ok=True)
            Path(folder, kind).symlink_to(default_root() / kind)
        yield {"TFBUILD_CACHE_DIR": folder}


def test_a_clone_on_another_runner_gets_the_wheel_the_pass_and_the_objects(
    demo, webdav, other_cache, tmp_path
):
    url = webdav()
    first = build(demo, url, UPLOAD).target
    demo.git("clone", "-q", ".", tmp_path / "clone")
    origin = demo.git("remote", "get-url", "origin").strip()
    demo.folder = tmp_path / "clone"
    demo.git("remote", "set-url", "origin", origin)
    before = stored(tmp_path)
    second = build(demo, url, env=other_cache).target
    assert (second["sha256"], reuse(second)) == (first["sha256"], "wheel")
    assert second["tests"]["reused"]
    demo.write({"core.c": "int core(void) { return 40 + 2; }"})
    edited = build(demo, url, env=other_cache).target
    assert (reuse(edited), edited["build"]["objects_compiled"]) == (1, 1)
    assert edited["sha256"] == build(demo, url, "--no-cache", UPLOAD).target["sha256"]
    assert stored(tmp_path) == before


def test_another_python_gets_the_objects_that_it_shares(demo, webdav):
    build(demo, webdav(), UPLOAD)
    assert reuse(build(demo, webdav(), py="3.12").target) == 1


def test_a_run_without_it_uses_nothing_that_came_from_it(demo, webdav):
    url = webdav()
    build(demo, url, UPLOAD)
    assert reuse(demo.wheel().target) == 0
    assert reuse(build(demo, url, "--offline").target) == "wheel"


def test_a_result_that_was_made_without_uploading_is_sent_later(demo, webdav):
    url = webdav()
    build(demo, url)
    build(demo, url, UPLOAD)
    assert reuse(build(demo, webdav()).target) == "wheel"


def test_damage_is_a_miss_with_one_warning_and_an_upload_mends_it(demo, webdav, tmp_path):
    first = build(demo, webdav(), UPLOAD).target
    for path in stored(tmp_path):
        if b'"files":' not in path.read_bytes() and path.parent.name == "cas":
            path.write_bytes(bytes(path.stat().st_size))
    run = build(demo, webdav(), UPLOAD)
    assert run.stderr.count("remote cache") == 1 and "damaged" in run.stderr
    assert (run.target["sha256"], reuse(run.target)) == (first["sha256"], 0)
    mended = build(demo, webdav())
    assert reuse(mended.target) == "wheel" and mended.target["tests"]["reused"]
    assert "remote cache" not in mended.stderr


def test_a_dead_server_gets_one_warning(demo):
    with closed_port() as url:
        run = build(demo, url, UPLOAD, py="3.11,3.12")
    assert run.stderr.count("remote cache") == 1 and "going on without" in run.stderr


def test_the_login_reaches_the_server_alone(demo, webdav, tmp_path):
    write(tmp_path, {"store/users": "me:{PLAIN}hunter2secret\n"})
    url = webdav("dav_methods PUT; auth_basic cache; auth_basic_user_file users;")
    demo.write(
        {"build.sh": f"env; cat /proc/*/cmdline /run/step/* | tr -d '\\0' || true; {SCRIPT}"}
    )
    env = {"TFBUILD_REMOTE_CACHE": url.replace("://", "://me:hunter2secret@")}
    run = demo.wheel(UPLOAD, "-v", env=env)
    kept = [*demo.files("wheelhouse").values(), *map(Path.read_bytes, stored(tmp_path))]
    text = run.stderr.encode() + b"".join(kept)
    assert stored(tmp_path) and b"hunter2secret" not in text
    assert url.removeprefix("http://").encode() not in b"".join(kept)
    assert "HTTP 401" in build(demo, url, py="3.12").stderr


@pytest.mark.quick
def test_an_address_that_is_not_http_is_refused_without_being_shown(project):
    run = project().tfbuild("wheel", "--remote-cache=me:hunter2@host/cache", status=2)
    assert "expected http://" in run.stderr and "hunter2" not in run.stderr


@pytest.fixture
def warnings():
    heard = []
    with events.listening(lambda event: event.kind == "warning" and heard.append(event.text)):
        yield heard


def entries_at(url):
    return Entries(Server(url, uploads=True))


@pytest.mark.quick
@pytest.mark.parametrize("damage", ["cut", "swapped", "page", "removed", "name"])
def test_a_listing_that_cannot_be_trusted_is_a_miss(webdav, tmp_path, warnings, damage):
    folder, remote = write(tmp_path / "up", {"a": "1", "empty": ""}), entries_at(webdav())
    remote.upload(["one", "two"], folder, ["../up/a" if damage == "name" else "a", "empty"])
    one, two = sorted((tmp_path / "store/files/ac").iterdir())
    if damage == "swapped":
        texts = one.read_bytes(), two.read_bytes()
        one.write_bytes(texts[1])
        two.write_bytes(texts[0])
    elif damage == "removed":
        shutil.rmtree(tmp_path / "store/files/cas")
    elif damage != "name":
        for path in (one, two):
            path.write_bytes(path.read_bytes()[:40] if damage == "cut" else b"<p>" * 10**5)
    assert (remote.listing("one"), remote.listing("two")) == (None, None)
    assert len(warnings) == 1


@pytest.mark.quick
def test_a_pointer_is_read_as_bazel_remote_rewrites_it(webdav, tmp_path):
    remote = entries_at(webdav())
    remote.upload(["key"], write(tmp_path / "up", {"a/b": "1", "empty": ""}), ["a/b", "empty"])
    (pointer,) = (tmp_path / "store/files/ac").iterdir()
    added = {"executionMetadata": {"worker": "127.0.0.1"}}
    pointer.write_text(json.dumps(json.loads(pointer.read_text()) | added))
    assert len(remote.download(remote.listing("key"), tmp_path / "down")) == 2
    assert [(tmp_path / "down" / name).read_text() for name in ("a/b", "empty")] == ["1", ""]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("options", "said"),
    [("", "dav_methods"), ("if ($request_method = PUT) { return 302 /login; }", "HTTP 302")],
)
def test_a_server_that_takes_no_uploads_is_still_read(webdav, tmp_path, warnings, options, said):
    folder = write(tmp_path / "up", {"a": "1", "b": "2"})
    entries_at(webdav()).upload(["old"], folder, ["a"])
    remote = entries_at(webdav(options))
    for name in "ab":
        remote.upload(["new"], folder, [name])
    assert len(warnings) == 1 and said in warnings[0]
    assert remote.listing("old") and remote.listing("new") is None


@pytest.mark.quick
def test_a_slow_or_silent_server_is_given_up(webdav, tmp_path, warnings, monkeypatch):
    uploader = entries_at(webdav())
    uploader.upload(["key"], write(tmp_path / "up", {"a": os.urandom(10**6)}), ["a"])
    files = uploader.listing("key")
    monkeypatch.setattr(server_module, "_GRACE_SECONDS", 0.3)
    slow = entries_at(webdav("limit_rate 2k;"))
    assert slow.download(files, tmp_path / "down") == [] and slow.listing("key") is None
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert entries_at(f"http://127.0.0.1:{silent.getsockname()[1]}").listing("key") is None
    assert len(warnings) == 2 and all("too slow" in each for each in warnings)


@pytest.mark.quick
def test_links_that_a_build_leaves_among_its_objects_lead_nowhere(webdav, tmp_path):
    name = "0" * 40
    host = write(tmp_path / "host", {name: "private"})
    folder = write(tmp_path / "objects", {f"a/{name}": "object", "a/stats": ""})
    (folder / "b").symlink_to(host)
    (folder / "a" / ("1" * 40)).symlink_to(host / name)
    os.mkfifo(folder / "a" / ("2" * 40))
    remote = entries_at(webdav())
    loan = objects.Loan(folder, ["key"])
    with Cache(tmp_path / "cache") as cache, objects.shared(remote, cache, loan, print):
        for path in folder.glob("a/*"):
            os.utime(path, follow_symlinks=False)
    assert [file.name for file in remote.listing("objects/key")] == [f"a/{name}"]
    objects.move_in([f"b/{name}"], write(tmp_path / "in", {f"b/{name}": "new"}), folder)
    assert (host / name).read_text() == "private"


@pytest.mark.quick
def test_a_store_that_refuses_missing_keys_stays_in_use(webdav, tmp_path, warnings):
    as_s3 = (
        "if (!-e $request_filename) { set $m $request_method; } if ($m ~ GET|HEAD) { return 403; }"
    )
    remote = entries_at(webdav(f"dav_methods PUT; {as_s3}"))
    assert remote.listing("key") is None
    remote.upload(["key"], write(tmp_path / "up", {"a": "1"}), ["a"])
    assert remote.listing("key") and warnings == []


@pytest.mark.quick
def test_an_upload_follows_a_redirect_that_keeps_its_body(webdav, tmp_path, warnings):
    store = webdav()
    entries_at(webdav(f"return 307 {store}$request_uri;")).upload(
        ["key"], write(tmp_path / "up", {"a": "1"}), ["a"]
    )
    assert entries_at(store).listing("key") and warnings == []


@pytest.mark.quick
def test_a_deeply_nested_answer_is_a_miss(webdav, tmp_path, warnings):
    remote = entries_at(webdav())
    remote.upload(["key"], write(tmp_path / "up", {"a": "1"}), ["a"])
    (pointer,) = (tmp_path / "store/files/ac").iterdir()
    pointer.write_text('{"a":' + "[" * 90_000)
    assert remote.listing("key") is None and len(warnings) == 1


@pytest.mark.quick
def test_the_machines_client_certificate_is_shown(tmp_path, monkeypatch, warnings):
    authority = trustme.CA()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("me").private_key_and_cert_chain_pem.write_to_path(tmp_path / "me.pem")
    monkeypatch.setattr(http, "ca_bundle", lambda: str(tmp_path / "ca.pem"))
    with serving(tmp_path, tls=tls) as url:
        monkeypatch.setenv("SSL_CLIENT_CERT", str(tmp_path / "me.pem"))
        assert entries_at(url).listing("key") is None and warnings == []
        monkeypatch.delenv("SSL_CLIENT_CERT")
        assert entries_at(url).listing("key") is None and len(warnings) == 1
