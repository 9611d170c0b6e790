"""PyPI gets only what is meant for it."""

import pytest

from tfbuild.errors import UsageError
from tfbuild.release.destination import Configured, choose_repository

pytestmark = pytest.mark.quick
OWN = "https://index.example.org/"
PYPIRC = f"[distutils]\nindex-servers = pypi testpypi own\n[own]\nrepository = {OWN}\nusername = me\npassword = made/up"


@pytest.fixture
def choose(at_home, monkeypatch):
    (at_home / ".pypirc").write_text(PYPIRC)
    monkeypatch.delenv("TWINE_PASSWORD", raising=False)

    def call(env, url=None, configured="", pyproject=None):
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        return choose_repository(url, "", Configured(configured, ""), pyproject or {})

    return call


@pytest.mark.parametrize(
    ("env", "options", "url"),
    [
        ({}, {}, "https://upload.pypi.org/legacy/"),
        ({"TWINE_REPOSITORY": "testpypi"}, {}, "https://test.pypi.org/legacy/"),
        ({"TWINE_REPOSITORY": "testpypi"}, {"url": OWN}, OWN),
        ({}, {"configured": OWN}, OWN),
        (
            {"TWINE_REPOSITORY": "pypi", "UV_PUBLISH_URL": OWN},
            {},
            "https://upload.pypi.org/legacy/",
        ),
    ],
)
def test_the_index_is_the_one_that_is_named(choose, env, options, url):
    assert choose(env, **options).url == url


def test_a_repository_of_pypirc_comes_with_its_login(choose):
    repository = choose({"TWINE_REPOSITORY": "own"})
    assert (repository.url, repository.username, repository.password) == (OWN, "me", "made/up")


@pytest.mark.parametrize(
    ("env", "options"),
    [
        ({"TWINE_REPOSITORY": "absent"}, {}),
        ({"UV_PUBLISH_URL": OWN}, {}),
        ({}, {"url": ""}),
        ({}, {"pyproject": {"tool": {"uv": {"publish-url": OWN}}}}),
    ],
)
def test_a_sign_of_another_index_is_never_answered_with_pypi(choose, env, options):
    with pytest.raises(UsageError):
        choose(env, **options)
