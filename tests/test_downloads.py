"""Files are fetched once, retried, and checked."""

import pytest

from support import QuietFiles, serving, sha256, tfbuild, write
from tfbuild.cache import Cache
from tfbuild.errors import Error
from tfbuild.network import Network, fetch


def cutting(times):
    class Handler(QuietFiles):
        requests = 0

        def copyfile(self, source, output):
            Handler.requests += 1
            output.write(source.read(10 if Handler.requests <= times else -1))

    return Handler


@pytest.fixture
def get(tmp_path):
    digest = sha256(write(tmp_path, {"file.bin": b"x" * 1000}) / "file.bin")

    def get(url, expected=digest, **network):
        with Cache(tmp_path / "cache") as cache:
            return fetch(
                f"{url}/file.bin", expected, cache, Network(**network), vanished="it is gone"
            )

    return get


def test_a_cut_download_is_retried_and_then_fetched_no_more(get, tmp_path):
    handler = cutting(2)
    with serving(tmp_path, handler) as url:
        assert get(url).read_bytes() == get(url).read_bytes() == b"x" * 1000
    assert handler.requests == 3


def test_a_download_that_never_completes_leaves_a_usable_cache(get, tmp_path):
    with serving(tmp_path, cutting(4)) as url:
        with pytest.raises(Error, match="cannot download"):
            get(url)
        assert get(url).stat().st_size == 1000


def test_a_wrong_hash_a_missing_file_and_being_offline_are_named(get, tmp_path):
    with serving(tmp_path) as url:
        with pytest.raises(Error, match=r"file\.bin has sha256 \w+, not the pinned 0+"):
            get(url, "0" * 64)
        with pytest.raises(Error, match="404") as caught:
            get(url.replace("//", "//user:secret@") + "/elsewhere")
        assert caught.value.hint == "it is gone" and "secret" not in caught.value.message
        with pytest.raises(Error, match=r"not in the cache: file\.bin"):
            get(url, offline=True)


def test_a_damaged_file_is_fetched_again(get, tmp_path):
    with serving(tmp_path) as url:
        get(url).write_bytes(b"y" * 1000)
        assert get(url).read_bytes() == b"x" * 1000


@pytest.mark.parametrize("variable", ["TFBUILD_CHANNEL_MIRROR", "CONDA_CHANNEL_ALIAS"])
def test_the_channel_mirror_is_used_and_a_vanished_pin_says_what_to_do(project, tmp_path, variable):
    with serving(tmp_path) as url:
        env = {variable: url, "TFBUILD_CACHE_DIR": tmp_path / "cache"}
        message = project().wheel(env=env, status=1).stderr
    assert f"{url}/conda-forge/linux-64/" in message and "tfbuild lock --upgrade" in message


def test_doctor_passes_here_and_names_a_bad_mirror(tmp_path):
    assert all(check["ok"] for check in tfbuild("doctor", "--json", cwd=tmp_path).json)
    with serving(tmp_path) as url:
        checks = tfbuild(
            "doctor", "--json", cwd=tmp_path, env={"PIP_INDEX_URL": url}, status=1
        ).json
    assert [check["name"] for check in checks if not check["ok"]] == ["index"]
