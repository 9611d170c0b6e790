"""The table of distributions' packages."""

import tomllib
from pathlib import Path

import pytest
import rattler

from tfbuild.cache import Cache, default_root
from tfbuild.network import Network
from tfbuild.steps.workspace.causes import cause
from tfbuild.toolchain import distribution_packages
from tfbuild.toolchain.channel import Channel
from tfbuild.toolchain.repodata import repodata


def test_conda_forge_has_every_package():
    table = tomllib.loads(Path(distribution_packages.__file__).with_suffix(".toml").read_text())
    with Cache(default_root()) as cache:
        channel = Channel(cache, Network())
        mirror, served = channel.on_any_mirror(str), set()
        for subdir in ("linux-64", "noarch"):
            path = repodata(channel, mirror, subdir)
            served.update(
                rattler.SparseRepoData(rattler.Channel("any"), subdir, path).package_names()
            )
    assert {*table["library"], *table["tool"], *table["build-tool"]} <= served


@pytest.mark.quick
@pytest.mark.parametrize(
    ("package", "name"),
    [
        ("libyaml-dev=0.2.5-1", "yaml"),
        ("openssl-devel-1.1.1k", "openssl"),
        ("libusb-1.0-0-dev:amd64", "libusb"),
        ("zlib", "zlib"),
        ("krb5-libs.x86_64", "krb5"),
    ],
)
def test_a_package_is_found_with_its_version_or_architecture(package, name):
    assert distribution_packages.by_package(package).name == name


@pytest.mark.quick
@pytest.mark.parametrize(
    ("line", "advice"),
    [
        (
            "a.c:1:10: fatal error: openssl/ssl.h: No such file or directory",
            'library = ["openssl"]',
        ),
        ("ld: cannot find -lodbc: No such file or directory", 'library = ["unixodbc"]'),
        ("No package 'libxml-2.0' found", 'library = ["libxml2-devel"]'),
        ("  Could NOT find ZLIB (missing: ZLIB_LIBRARY)", 'library = ["zlib"]'),
        (
            "ImportError: libX11.so.6: cannot open shared object file",
            'test-library = ["xorg-libx11"]',
        ),
        ("/bin/sh: line 1: makeinfo: command not found", 'tool = ["texinfo"]'),
        (
            "a.c:1:10: fatal error: ours.h: No such file or directory",
            "name its conda-forge package",
        ),
    ],
)
def test_a_hint_names_the_exact_setting(line, advice):
    assert advice in cause([line], in_tests="ImportError" in line)
