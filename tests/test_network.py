"""Files are fetched once, retried, and checked."""

import pytest

from support import QuietFiles, serving, sha256, write
from tfbuild.cache import Cache
from tfbuild.errors import Error
from tfbuild.network import Network, fetch

pytestmark = pytest.mark.quick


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


def test_a_wrong_hash_is_named(get, tmp_path):
    message = r"file\.bin has sha256 \w+, not the pinned 0+"
    with serving(tmp_path) as url, pytest.raises(Error, match=message):
        get(url, "0" * 64)


def test_a_missing_file_is_named_without_its_password(get, tmp_path):
    with serving(tmp_path) as url, pytest.raises(Error, match="404") as caught:
        get(url.replace("//", "//user:secret@") + "/elsewhere")
    assert caught.value.hint == "it is gone" and "secret" not in caught.value.message


def test_offline_nothing_is_downloaded(get, tmp_path):
    with serving(tmp_path) as url, pytest.raises(Error, match=r"not in the cache: file\.bin"):
        get(url, offline=True)


def test_a_damaged_file_is_fetched_again(get, tmp_path):
    with serving(tmp_path) as url:
        get(url).write_bytes(b"y" * 1000)
        assert get(url).read_bytes() == b"x" * 1000
