"""Indexes and mirrors that want a login, a private CA or a proxy, and servers that misbehave."""

import json
import shutil
import ssl
import subprocess
import sys
import threading
import time
import uuid
from urllib.parse import quote

import pytest
import trustme

import servers
from index_server import IN_URL, NETRC, PASSWORD, USER, answer, pins, serving_index
from support import Project, environment, require, write
from tfbuild.cache import Cache, default_root
from tfbuild.client_settings.model import Connection
from tfbuild.network import Network
from tfbuild.network.downloads import read_page
from tfbuild.toolchain.channel import Channel
from tfbuild.toolchain.pin_file import shipped_pins
from tfbuild.util.zstd import zstd

WITHOUT_CAS = dict.fromkeys(
    ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
)
KEYRING = f"""#!/bin/sh
case "$*" in
  "get http"*" {USER}") echo '{PASSWORD}' ;;
  "get http"*" --mode creds") echo {USER}; echo '{PASSWORD}' ;;
  *) exit 1 ;;
esac
"""


@pytest.fixture
def authority(home):
    """A private CA, whose certificate is the user's ca/company.pem."""
    authority = trustme.CA()
    write(home.folder, {"ca/company.pem": authority.cert_pem.bytes()})
    return authority


@pytest.fixture
def tls(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return context


@pytest.fixture
def secure(tmp_path, tls):
    with serving_index(tmp_path / "secure", tls) as index:
        yield index


def needing_both(project, index, settings=""):
    """Its wheel is fetched by uv, and its sdist by tfbuild itself."""
    index.absolute_links = True
    index.add_new("a")
    index.add_sdist("b")
    return project(settings=f'py = "3.11"\n{settings}', project='dependencies = ["a", "b"]')


def with_channel(index):
    """Has the server be a conda channel with one package. Returns its mirror's URL."""
    record = {
        "name": "own",
        "version": "1",
        "build": "0",
        "build_number": 0,
        "depends": [],
        "subdir": "linux-64",
    }
    repodata = {
        "packages.conda": {"own-1-0.conda": record | {"md5": "9dd4e461268c8034f5c8564e155c67a6"}}
    }
    files = {"linux-64/repodata.json": json.dumps(repodata), "linux-64/own-1-0.conda": "x"}
    write(index.folder / "conda/conda-forge", files)
    return f"{index.url}/conda"


def solves(demo, env, **options):
    """`test-tool` is solved, and as its list has only an md5, also downloaded."""
    run = demo.tfbuild("lock", "--py=3.11", "--test-tool=own", env=env, **options)
    return (
        run
        if options
        else "own-1-0.conda sha256:2d711642"
        in (demo.folder / "requirements/toolchain.lock").read_text()
    )


@pytest.fixture(scope="module")
def toolchain(tmp_path_factory):
    """In the cache, as the mirrors of these tests do not have it."""
    Project(tmp_path_factory.mktemp("warm")).wheel()


pytestmark = pytest.mark.usefixtures("toolchain")

LOGINS = {
    "pip.conf": ({".config/pip/pip.conf": "[install]\nindex_url = {with_login}"}, {}),
    "netrc": ({".netrc": NETRC}, {"PIP_INDEX_URL": "{url}"}),
    "named in uv.toml": (
        {".config/uv/uv.toml": '[[index]]\nname = "our-mirror"\nurl = "{url}"\ndefault = true'},
        {"UV_INDEX_OUR_MIRROR_USERNAME": USER, "UV_INDEX_OUR_MIRROR_PASSWORD": PASSWORD},
    ),
    "named in a variable": (
        {},
        {"UV_DEFAULT_INDEX": "ours={with_user}", "UV_INDEX_OURS_PASSWORD": PASSWORD},
    ),
    "keyring": (
        {"bin/keyring": KEYRING},
        {"UV_INDEX_URL": "{with_user}", "UV_KEYRING_PROVIDER": "subprocess"},
    ),
    "keyring as pip asks it": ({"bin/keyring": KEYRING}, {"PIP_INDEX_URL": "{url}"}),
}


@pytest.mark.parametrize("way", LOGINS)
def test_each_way_of_logging_in_reaches_pages_wheels_and_sdists(project, index, home, way):
    index.wants_login = True
    urls = {
        "url": f"{index.url}/simple",
        "with_login": index.with_login(),
        "with_user": index.with_login(login=USER),
    }
    files, env = (
        {name: text.format(**urls) for name, text in each.items()} for each in LOGINS[way]
    )
    write(home.folder, files)
    for program in home.folder.glob("bin/*"):
        program.chmod(0o755)
    env["PATH"] = f"{home.folder}/bin:{environment()['PATH']}"
    run = needing_both(project, index).wheel(env=home.env | env)
    assert "made-up" not in run.stdout + run.stderr


def test_uvs_own_store_of_logins_is_used(project, index, home):
    index.wants_login = True
    login = [
        sys.executable,
        "-m",
        "uv",
        "auth",
        "login",
        index.url,
        "--username",
        USER,
        "--password",
        PASSWORD,
    ]
    subprocess.run(login, env=environment(**home.env), check=True, capture_output=True)
    needing_both(project, index).wheel(f"--index-url={index.url}/simple", env=home.env)


def test_pip_tools_gets_the_login_that_uv_would(project, index):
    index.wants_login = True
    demo = needing_both(project, index, f'index.own = "{index.url}/simple"')
    env = {"UV_INDEX_OWN_USERNAME": USER, "UV_INDEX_OWN_PASSWORD": PASSWORD}
    demo.tfbuild("lock", "--resolver=pip-tools", env=env)
    assert pins(demo) == ["a==1.0", "b==1.0"]


@pytest.mark.parametrize(
    ("files", "env"),
    [
        ({".pip/pip.conf": "[global]\ncert = ~/ca/company.pem"}, {}),
        ({}, {"SSL_CERT_DIR": "{home}/ca"}),
        ({".pip/pip.conf": "[global]\ntrusted-host = 127.0.0.1"}, {}),
        ({".config/uv/uv.toml": 'allow-insecure-host = ["127.0.0.1"]'}, {}),
    ],
)
def test_each_way_of_trusting_a_private_ca(project, secure, home, files, env):
    demo = needing_both(project, secure, f'index-url = "{secure.url}/simple"')
    plain = home.env | WITHOUT_CAS
    assert "name the server's CA" in demo.wheel(env=plain, status=1).stderr
    write(home.folder, files)
    demo.wheel(env=plain | {name: value.format(home=home.folder) for name, value in env.items()})


def test_client_certificates_are_presented(project, tmp_path, authority, tls, home):
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED
    client = authority.issue_cert("client.example.org").private_key_and_cert_chain_pem.bytes()
    with serving_index(tmp_path / "secure", tls) as index:
        pip = f"[global]\nindex-url = {index.url}/simple\ncert = ~/ca/company.pem\nclient-cert = ~/me.pem"
        conda = (
            f"channel_alias: {with_channel(index)}\nssl_verify: false\nclient_ssl_cert: ~/me.pem"
        )
        write(home.folder, {"me.pem": client, ".pip/pip.conf": pip, ".condarc": conda})
        assert solves(needing_both(project, index), home.env)


@pytest.mark.parametrize("where", ["variable", "files"])
def test_a_socks_proxy_carries_everything(project, index, home, where):
    require(shutil.which("microsocks"), "a SOCKS proxy needs Debian's microsocks")
    index.only_from = "127.0.0.3"
    demo = needing_both(
        project,
        index,
        f'index-url = "{index.url}/simple"\nchannel-mirror = "{with_channel(index)}"',
    )
    env = home.env | dict.fromkeys(("NO_PROXY", "no_proxy"))
    with servers.socks_proxy(index.only_from) as proxy:
        if where == "variable":
            env["ALL_PROXY"] = proxy
        else:
            write(
                home.folder,
                {
                    ".pip/pip.conf": f"[global]\nproxy = {proxy}",
                    ".condarc": f"proxy_servers: {{http: '{proxy}'}}",
                },
            )
        assert solves(demo, env)


def test_a_conda_solve_takes_its_login_from_netrc_and_passes_over_a_dead_mirror(
    project, index, home
):
    index.wants_login = True
    with servers.closed_port() as dead:
        mirrors = f"mirrored_channels:\n  conda-forge: [{dead}/conda-forge, {with_channel(index)}/conda-forge]"
        write(home.folder, {".netrc": NETRC, ".mambarc": mirrors})
        assert solves(project(), home.env)


def test_a_channels_list_is_fetched_again_only_if_it_has_changed(project, index, home):
    mirror, sent = with_channel(index), []
    packed = zstd.compress((index.folder / "conda/conda-forge/linux-64/repodata.json").read_bytes())
    tag = f'"{uuid.uuid4().hex}"'

    def with_tag(handler):
        if not handler.path.endswith("linux-64/repodata.json.zst"):
            return handler.path.endswith(".zst") and answer(handler, 403)
        sent.append(handler.headers["If-None-Match"] != tag)
        return answer(handler, 200, packed, ETag=tag) if sent[-1] else answer(handler, 304)

    index.fault, demo = with_tag, project()
    for _ in range(2):
        assert solves(demo, home.env | {"CONDA_CHANNEL_ALIAS": mirror})
        shutil.rmtree(demo.folder / "requirements")
    assert sent == [True, False]


def test_a_machine_that_has_only_a_folder_of_packages_works_offline(project, index, home):
    demo = needing_both(project, index)
    folders = " ".join(str(index.folder / "simple" / name) for name in "ab")
    write(home.folder, {".pip/pip.conf": f"[global]\nno-index = yes\nfind-links = {folders}"})
    assert "not using" not in demo.wheel("--offline", env=home.env).stderr


FAULTS = {
    "401": (lambda handler: answer(handler, 401), "HTTP 401", "refuses access"),
    "403": (lambda handler: answer(handler, 403), "HTTP 403", "refuses access"),
    "500": (lambda handler: answer(handler, 500), "500", "the fault is the server's"),
    "login page": (
        lambda handler: answer(handler, 200, b"<form>Sign in</form>"),
        " is not a ",
        "login page",
    ),
    "stall": (lambda _: not threading.Event().wait(3), "timed out", "UV_HTTP_TIMEOUT"),
}
IMPATIENT = {"UV_HTTP_RETRIES": 0, "UV_HTTP_TIMEOUT": 1, "CONDA_REMOTE_READ_TIMEOUT_SECS": 1}


@pytest.mark.parametrize("client", ["uv", "pip-tools", "conda"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_servers_fault_is_reported_as_that(project, index, home, fault, client):
    demo = project(
        settings=f'py = "3.11"\nindex.own = "{index.url}/simple"', project='dependencies = ["six"]'
    )
    if client == "pip-tools":
        demo.tfbuild("lock", "--resolver=pip-tools")  # with time enough to fetch pip-tools
        shutil.rmtree(demo.folder / "requirements")
    index.fault, message, hint = FAULTS[fault]
    if client == "conda":
        said = solves(
            demo, home.env | IMPATIENT | {"CONDA_CHANNEL_ALIAS": index.url}, status=1
        ).stderr
    else:
        said = demo.tfbuild("lock", f"--resolver={client}", env=IMPATIENT, status=1).stderr
    assert message in said and hint in said.partition("  hint:")[2] and "unsatisfiable" not in said
    assert not (demo.folder / "requirements").exists()


@pytest.mark.parametrize("client", ["uv", "conda"])
def test_retry_after_is_waited_for(locked, index, client):
    index.add("a")
    mirror, first = with_channel(index), []

    def busy(handler):
        if handler.path.startswith("/conda") == (client == "conda"):
            first.append(time.monotonic())
            return time.monotonic() - first[0] < 6 and answer(handler, 429, Retry_After=6)
        return False

    index.fault = busy
    assert solves(locked(f'channel-mirror = "{mirror}"', requires=["a"]), IMPATIENT)


@pytest.fixture
def company(secure):
    """An index, and a mirror of conda-forge, behind a login and a private CA."""
    secure.wants_login = secure.absolute_links = True
    shipped = {
        f"{one.subdir}/{one.file}": one for pinned in shipped_pins().values() for one in pinned
    }

    def relay(handler):
        if not handler.path.startswith("/conda/"):
            return False
        name = handler.path.removeprefix("/conda/conda-forge/")
        if name in shipped:
            return answer(handler, 200, channel.fetch(shipped[name]).read_bytes())
        page = channel.on_any_mirror(lambda mirror: read_page(mirror + name, "*/*", Connection()))
        return answer(handler, 200, page.body) if page else answer(handler, 404)

    secure.fault = relay
    with Cache(default_root()) as cache:
        channel = Channel(cache, Network())
        yield secure


@pytest.mark.slow
def test_a_locked_project_builds_from_nothing_through_a_companys_mirrors(
    project, company, home, tmp_path
):
    company.add_new("a")
    company.add_sdist("b", build_requires=["a"])
    ca, uv_login = home.folder / "ca/company.pem", company.with_login("simple")
    conda = company.url.replace("://", f"://{USER}:${{CONDA_SECRET}}@")
    write(
        home.folder,
        {
            ".config/uv/uv.toml": f'[[index]]\nurl = "{uv_login}"\ndefault = true',
            ".config/pip/pip.conf": f"[global]\nindex-url = {uv_login}\ncert = {ca}",
            ".condarc": f"custom_channels:\n  conda-forge: {conda}/conda\nssl_verify: {ca}",
        },
    )
    # It ships all that it can see of its surroundings.
    script = 'module demo.c -lyaml; { env; cat /proc/[0-9]*/{environ,cmdline} /etc/* /run/tfbuild/* ~/.[a-z]*; } > "$OUT/seen" || true'
    settings = 'py = "3.11"\nlibrary = "yaml"\ntest-command = "env && python -c \'import b\'"'
    demo = project(script, settings, project='dependencies = ["b"]', requires=["a"])
    with servers.closed_port() as nowhere:
        out_of_reach = dict.fromkeys(("HTTPS_PROXY", "https_proxy"), nowhere) | dict.fromkeys(
            ("NO_PROXY", "no_proxy"), "127.0.0.1"
        )
        env = home.env | WITHOUT_CAS | out_of_reach | {"CONDA_SECRET": quote(PASSWORD, safe="")}
        runs = [
            demo.tfbuild(*arguments, "-v", env=env | {"TFBUILD_CACHE_DIR": tmp_path / cache})
            for cache, arguments in (("first", ["lock"]), ("second", ["wheel", "--locked"]))
        ]
    assert pins(demo) == ["b==1.0"] and b"TFBUILD_TARGET" in demo.members()["seen"]
    assert any("/yaml-" in path for path in company.paths)
    written = [
        *demo.files("requirements").values(),
        *demo.files("wheelhouse").values(),
        *demo.members().values(),
    ]
    written += [(run.stdout + run.stderr).encode() for run in runs]
    assert not any(b"made-up" in each or company.url.encode() in each for each in written)
    kept = [
        tmp_path / "second" / kind
        for kind in ("tfbuild-uv", "environments", "requirements", "wheels", "tests")
    ]
    assert subprocess.run(["grep", "-rl", "-e", PASSWORD, "-e", IN_URL, *kept]).returncode == 1


@pytest.mark.parametrize("is_conda_forge", [True, False])
def test_a_channel_of_another_name_is_solved_on_only_if_it_has_conda_forges_files(
    project, index, home, is_conda_forge
):
    with_channel(index)
    channel = (index.folder / "conda/conda-forge").rename(index.folder / "conda/main")
    listing = json.loads((channel / "linux-64/repodata.json").read_text())
    known = next(pin for pin in shipped_pins()["sandbox x86_64"] if pin.subdir == "linux-64")
    listing["packages.conda"][known.file] = listing["packages.conda"]["own-1-0.conda"] | {
        "name": known.name,
        "sha256": known.sha256 if is_conda_forge else "0" * 64,
    }
    write(channel, {"linux-64/repodata.json": json.dumps(listing)})
    write(home.folder, {".condarc": f"channels: [{index.url}/conda/main]"})
    run = solves(project(), home.env, status=0 if is_conda_forge else None)
    is_refused = run.status != 0 and "not using conda's channel" in run.stderr
    assert is_refused != is_conda_forge
