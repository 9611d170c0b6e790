"""Fetching the toolchain's packages."""

import hashlib

import pytest

from support import serving, write
from tfbuild.cache import Cache, default_root
from tfbuild.errors import Error
from tfbuild.network import Network
from tfbuild.toolchain.debian import addresses, fetch_from_debian
from tfbuild.toolchain.packages import DEBIAN
from tfbuild.toolchain.pin_file import shipped_pins


@pytest.mark.parametrize("variable", ["TFBUILD_CHANNEL_MIRROR", "CONDA_CHANNEL_ALIAS"])
def test_the_channel_mirror_is_used_and_a_vanished_pin_says_what_to_do(project, tmp_path, variable):
    with serving(tmp_path) as url:
        env = {variable: url, "TFBUILD_CACHE_DIR": tmp_path / "cache"}
        message = project().wheel(env=env, status=1).stderr
    assert f"{url}/conda-forge/linux-64/" in message and "tfbuild lock --upgrade" in message


def test_the_debian_mirror_alone_is_asked_and_its_files_are_checked(tmp_path):
    (package,) = shipped_pins()["musl x86_64"]
    with serving(tmp_path) as url, Cache(tmp_path / "cache") as cache:
        network = Network(debian_mirror=url)
        assert addresses(package, network) == [f"{url}/pool/main/m/musl/{package.file}"]
        with pytest.raises(Error) as missing:
            fetch_from_debian(package, cache, network)
        assert "debian-mirror" in missing.value.hint
        write(tmp_path, {f"pool/main/m/musl/{package.file}": "other bytes"})
        with pytest.raises(Error, match="not the pinned"):
            fetch_from_debian(package, cache, network)


def test_each_pinned_file_of_debian_has_a_lasting_address():
    packages = [each for pins in shipped_pins().values() for each in pins if each.channel == DEBIAN]
    assert packages
    with Cache(default_root()) as cache:
        for package in packages:
            _, lasting = addresses(package, Network())
            content = fetch_from_debian(package, cache, Network()).read_bytes()
            assert f"/file/{hashlib.sha1(content).hexdigest()}/" in lasting
