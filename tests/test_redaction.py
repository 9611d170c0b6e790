"""Credentials reach the build, and no message, log or manifest."""

import base64
import html
import json
import random
import shlex
import string
from urllib.parse import quote_plus

import pytest

from support import serving, sha256, tfbuild, write
from tfbuild.util import redaction


def everything_written(demo, run):
    files = (path for path in demo.output.rglob("*") if path.is_file())
    return run.stdout + run.stderr + "".join(path.read_text("latin-1") for path in files)


@pytest.mark.parametrize("stage", ["before-build", "test-command"])
def test_no_secret_of_a_failed_step_is_written(project, tmp_path, stage):
    data = write(tmp_path, {"data.txt": "sample"}) / "data.txt"
    junit = """echo "<testcase name='a'><failure>$GH_PAT</failure></testcase>" > /run/tfbuild/junit.xml"""
    with serving(tmp_path) as url:
        address = (
            f"{url.replace('//', '//me:SECRETone@')}/data.txt?private_token=SECRETtwo&t=SECRET7x"
        )
        demo = project()
        run = demo.wheel(
            f"--download={address}#sha256={sha256(data)}",
            "--config-settings=api-token=SECRETthree",
            "--copt=-DLICENSE_KEY=SECRETfour",
            "--before-test=true --password SECRETseven",
            "--environment=DB_PASSWORD=SECRETfive",
            "--environment-pass=GH_PAT,DEPLOY,FLAVOUR",
            f"--{stage}=env | grep -e GH_ -e DB_ -e DEPLOY -e FLAVOUR; {junit}; false",
            env={"GH_PAT": "SECRETsix", "DEPLOY": "x9Kq2mZ7pL", "FLAVOUR": "release"},
            status=1,
        )
    written = everything_written(demo, run)
    assert "SECRET" not in written and "x9Kq2mZ7pL" not in written
    assert "| GH_PAT=*" in run.stderr and run.target["variables"]["FLAVOUR"] == "release"


@pytest.mark.parametrize("path", ["t/made-up-word", "x9Kq2mZ7pLw4/team"])
@pytest.mark.parametrize(
    "variable", ["TFBUILD_CHANNEL_MIRROR", "CONDA_CHANNEL_ALIAS", "PIP_INDEX_URL"]
)
def test_a_token_in_a_servers_address_is_not_written(project, tmp_path, variable, path):
    demo = project(requires=["absent"] if variable == "PIP_INDEX_URL" else [])
    with serving(tmp_path) as url:
        env = {variable: f"{url}/{path}/"}
        if variable != "PIP_INDEX_URL":
            env["TFBUILD_CACHE_DIR"] = tmp_path / "cache"
        run = demo.wheel(env=env, status=1)
    written = everything_written(demo, run)
    assert "made-up-word" not in written and "x9Kq2mZ7pLw4" not in written


@pytest.mark.quick
@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_config_shows_no_secret(project, flags):
    shown = project(settings='environment = { API_TOKEN = "SECRETone" }').tfbuild("config", *flags)
    assert "API_TOKEN" in shown.stdout and "SECRET" not in shown.stdout


@pytest.mark.quick
def test_a_usage_error_shows_no_secret(project):
    run = project().tfbuild("wheel", "--download=https://me:SECRETtwo@example.org/a b", status=2)
    assert "SECRET" not in run.stderr


def test_rebuild_takes_a_hidden_setting_from_the_project(project):
    demo = project(
        "echo $CONFIG > $OUT/seen; module demo.c", 'config-settings = { api-token = "SECRETone" }'
    )
    assert "SECRET" not in demo.wheel().stdout
    assert "same bytes" in demo.tfbuild("rebuild", "wheelhouse").stdout
    demo.replace("pyproject.toml", "api-token", "other")
    assert (
        "does not hold the credential in config-settings"
        in tfbuild("rebuild", demo.output, status=1).stderr
    )


@pytest.mark.quick
@pytest.mark.parametrize(
    "text",
    ["RelWithDebInfo", "manylinux2014", "1.2.3rc1", "/usr/local/include", "release", "-DVALUE=40"],
)
def test_ordinary_values_are_not_taken_for_secrets(text):
    assert not redaction.looks_random(text)


@pytest.mark.quick
def test_a_credential_in_a_url_is_hidden_whatever_stands_around_it():
    chance = random.Random(3)
    forms = (
        "https://me:{}@host/a",
        "https://{}@host",
        "http://host/t/{}/x",
        "http://host/a?b=1&token={}",
    )
    for _ in range(300):
        secret = "".join(chance.choices(string.ascii_letters + string.digits + "-_", k=12))
        before, after = ("".join(chance.choices(string.printable, k=8)) for _ in range(2))
        assert secret not in redaction.redact(
            f"{before} {chance.choice(forms).format(secret)} {after}"
        )


@pytest.mark.quick
def test_a_secret_is_hidden_however_it_is_spelled(tmp_path, monkeypatch):
    rng = random.Random(29)
    for _ in range(100):
        monkeypatch.setattr(redaction, "_registered", set())
        middle = "".join(rng.choices("\\'\"&<é /+\t%$", k=4))
        secret = f"madeUp7{middle}Zq81xKw"
        redaction.register(secret)
        spellings = [
            *(repr(secret), repr(repr(secret)), repr(secret.encode()), repr(f"'{secret}\"")),
            *(json.dumps(repr(secret)), quote_plus(secret), html.escape(secret)),
            *(shlex.quote(secret), f"{secret[:7]}...{secret[-7:]}"),
        ]
        (tmp_path / "log").write_text("\n".join(spellings))
        redaction.redact_file(tmp_path / "log")
        for text in (*map(redaction.redact, spellings), (tmp_path / "log").read_text()):
            assert "madeUp7" not in text and "Zq81xKw" not in text, secret
        login = base64.b64encode(f"{'u' * rng.randrange(9)}:{secret}".encode()).decode()
        assert redaction.MASK in redaction.redact(login)
