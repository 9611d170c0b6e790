"""This machine's settings are read as pip, uv and conda read them."""

import random
import subprocess
import sys

import pytest

from support import write
from tfbuild.cache import Cache
from tfbuild.errors import Error
from tfbuild.indexes.defaults import default_indexes
from tfbuild.network import Network
from tfbuild.toolchain.channel import Channel

pytestmark = pytest.mark.quick

PIP_FILES = ("system/pip/pip.conf", ".pip/pip.conf", ".config/pip/pip.conf", "chosen")
PIP_FORMS = (
    "[global]\nindex-url = {}",
    "[install]\nindex_url: {}",
    "[global]\r\n--index-url =\r\n    {}\r\n",
    "[global]\npypi-url={}",
    "[install]\nindex-url =\n[search]\nindex-url = {}",
)
UV_FILES = ("system/uv/uv.toml", ".config/uv/uv.toml", "chosen")
UV_FORMS = (
    'index-url = "{}"',
    '[pip]\nindex-url = "{}"',
    '[[index]]\nname = "x"\nurl = "{}"\ndefault = true',
    'index = [{{ url = "{}", default = true }}]',
)
PIP = ("pip", "install", "--dry-run", "--disable-pip-version-check", "absent")
UV = ("uv", "pip", "install", "--dry-run", "--no-cache", "--python", sys.executable, "absent")


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    ("command", "files", "forms"),
    [(PIP, PIP_FILES, PIP_FORMS), (UV, UV_FILES, UV_FORMS)],
    ids=["pip", "uv"],
)
def test_the_default_index_is_the_one_that_the_client_asks(
    at_home, monkeypatch, index, command, files, forms, seed
):
    chance = random.Random(seed)
    chosen = {files[0]: forms[0]} | {
        name: chance.choice(forms) for name in chance.sample(files[1:], chance.randint(1, 2))
    }
    write(
        at_home,
        {
            name: form.format(f"{index.url}/{files.index(name)}").encode()
            for name, form in chosen.items()
        },
    )
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(at_home / "system"))
    if "chosen" in chosen:
        monkeypatch.setenv(f"{command[0].upper()}_CONFIG_FILE", str(at_home / "chosen"))
    subprocess.run([sys.executable, "-m", *command], cwd=at_home / "system", capture_output=True)
    (default,) = default_indexes(Network())
    assert [index.url + path for path in index.paths] == [f"{default.url}/absent/"]


@pytest.mark.parametrize(
    ("files", "env", "expected"),
    [
        ({".condarc": "channel_alias: URL/${PLACE}"}, {"PLACE": "x"}, "/x/conda-forge/"),
        (
            {".condarc": "channel_alias: URL/no\ncustom_channels: {conda-forge: URL/x}"},
            {},
            "/x/conda-forge/",
        ),
        ({".condarc": "custom_channels: {conda-forge: URL/x/conda-forge/}"}, {}, "/x/conda-forge/"),
        ({".mambarc": "mirrored_channels:\n  conda-forge: [URL/forge]"}, {}, "/forge/"),
        ({".condarc": "custom_multichannels:\n  conda-forge: [URL/forge]"}, {}, "/forge/"),
        (
            {".condarc": "channels: [URL/ours, URL/conda-forge-remote, defaults]"},
            {},
            "/conda-forge-remote/",
        ),
        ({".config/conda/condarc.d/a.yaml": "channels:\n  - URL/virtual"}, {}, "/virtual/"),
        (
            {
                ".conda/.condarc": "channel_alias: URL/no",
                ".condarc": "\ufeffchannel_alias: URL\r\nchannels:\r\n",
            },
            {},
            "/conda-forge/",
        ),
        (
            {
                ".conda/.condarc": "channel_alias: URL/x #!final",
                ".condarc": "channel_alias: URL/no",
            },
            {"CONDA_CHANNEL_ALIAS": "URL/no"},
            "/x/conda-forge/",
        ),
        (
            {
                ".conda/.condarc": "custom_channels:\n  conda-forge: URL/x  #!final",
                ".condarc": "custom_channels: {conda-forge: URL/no}",
            },
            {},
            "/x/conda-forge/",
        ),
        (
            {".condarc": "channel_alias: URL/no"},
            {"CONDA_CHANNELS": "URL/x/conda-forge"},
            "/x/conda-forge/",
        ),
    ],
)
def test_conda_forges_mirror_is_found(at_home, monkeypatch, tmp_path, files, env, expected):
    url = "https://mirror.example.org"
    write(at_home, {name: text.replace("URL", url) for name, text in files.items()})
    for name, value in env.items():
        monkeypatch.setenv(name, value.replace("URL", url))
    assert Channel(Cache(tmp_path), Network()).on_any_mirror(str) == url + expected


@pytest.mark.parametrize(
    ("name", "text", "place"),
    [
        (".condarc", "a: b\nchannel_alias: https://me:made-up@host: [", ".condarc:2"),
        (".condarc", "channels: conda-forge", "channels"),
        (".pip/pip.conf", "index-url = https://me:made-up@host", "pip.conf:1"),
        (".config/uv/uv.toml", "index = 'https://me:made-up@host'", "uv.toml"),
    ],
)
def test_a_broken_file_is_named_without_its_password(at_home, tmp_path, name, text, place):
    write(at_home, {name: text})
    with pytest.raises(Error, match=place) as caught:
        default_indexes(Network())
        Channel(Cache(tmp_path), Network())
    assert "made-up" not in caught.value.message and caught.value.hint


def test_a_variable_turns_no_index_off_again(at_home, monkeypatch):
    write(
        at_home, {".pip/pip.conf": "[global]\nno-index = true\nindex-url = https://example.org/a"}
    )
    assert default_indexes(Network()) == []
    monkeypatch.setenv("PIP_NO_INDEX", "0")
    assert [index.url for index in default_indexes(Network())] == ["https://example.org/a"]
