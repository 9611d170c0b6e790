"""The user names and passwords of servers. They are kept in memory, and registered as secrets."""

import base64
import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from tfbuild.client_settings.model import Connection, without_login
from tfbuild.util import process
from tfbuild.util.once import Once
from tfbuild.util.redaction import register, register_setting
from tfbuild.util.serialize import to_json

_STORE_SECONDS = 30  # a locked keyring waits for a person


class Login(NamedTuple):
    """Either may be empty: a token can be the user name, and a keyring may have the password."""

    user: str = ""
    password: str = ""


_known: dict[str, Login] = {}  # by an address that ends in a slash, for all that is below it
_asked = Once()


def remember(url: str, login: Login = Login()) -> str:  # noqa: B008
    """Keeps the login in the URL, or else this one, for its server. Returns the URL without it."""
    register_setting("", url)
    if not url.lower().startswith(("http://", "https://")):
        return url
    inline = _inline(url)
    login = Login(inline.user or login.user, inline.password or login.password)
    register(login.password)
    prefix = without_login(url).rstrip("/") + "/"
    if not _known.get(prefix, Login()).password and (any(login) or prefix not in _known):
        _known[prefix] = login
    return without_login(url)


def _inline(url: str) -> Login:
    found = re.match(r"\w+://([^/:]*)(?::([^/]*))?@", url)
    return Login(unquote(found[1]), unquote(found[2] or "")) if found else Login()


def given_for(url: str) -> Login | None:
    """The login that was given for this address, or for the nearest one above it."""
    if (inline := _inline(url)).password:
        return inline
    logins = (_known[prefix] for prefix in _prefixes(url))
    return next(filter(any, (*logins, inline)), None)


def _prefixes(url: str) -> list[str]:
    address = without_login(url) + "/"
    return sorted(filter(address.startswith, list(_known)), key=len, reverse=True)


def _origin(url: str) -> str:
    return "/".join(without_login(url).split("/")[:3]) + "/"


def _on_same_server(url: str) -> list[str]:
    """The remembered addresses: those above this one, and then the server's others."""
    others = (prefix for prefix in list(_known) if prefix.startswith(_origin(url)))
    return list(dict.fromkeys([*_prefixes(url), *others]))


def login_for(url: str) -> Login | None:
    """What to send at first. An index's files are often outside its own folder."""
    from requests.utils import get_netrc_auth

    given = given_for(url)
    if given and given.password:
        return given
    saved = get_netrc_auth(url)
    if saved and (given is None or given.user == saved[0]):
        register(saved[1])
        return Login(*saved)
    return given or next(filter(any, map(_known.__getitem__, _on_same_server(url))), None)


def with_login(url: str) -> str:
    """For a client that takes a login only in the URL."""
    login = given_for(url)
    if login is None:
        return url
    text = ":".join(quote(each, safe="") for each in (login if login.password else login[:1]))
    return without_login(url).replace("://", f"://{text}@", 1)


def ask_stores(url: str, connection: Connection) -> Login | None:
    """After a refusal: the login that uv's store or the keyring has. Each is asked once."""
    prefix = next(iter(_on_same_server(url)), _origin(url))

    def ask() -> Login | None:
        user = (login_for(url) or Login()).user
        login = next(_stored(prefix, user, connection), None)
        if login:
            register(login.password)
            _known[prefix] = login
        return login

    return _asked(prefix, ask)


def _stored(prefix: str, user: str, connection: Connection) -> Iterator[Login]:
    helper = [sys.executable, "-m", "uv", "auth", "helper", "--protocol=bazel", "get"]
    if basic := re.search(r'"Basic ([\w+/=]+)"', _answer(helper, to_json({"uri": prefix}))):
        yield Login(*base64.b64decode(basic[1]).decode(errors="replace").split(":", 1))
    if connection.keyring == "disabled":
        return
    # The user's own program has their backends.
    program = shutil.which("keyring")
    keyring = [program] if program else [sys.executable, "-m", "keyring"]
    for service in (prefix, prefix.rstrip("/"), urlsplit(prefix).netloc):
        if user:
            lines = [user, *_answer([*keyring, "get", service, user]).splitlines()]
        else:
            lines = _answer([*keyring, "get", service, "--mode", "creds"]).splitlines()
        if len(lines) == 2:
            yield Login(*lines)


def _answer(argv: Sequence[str], feed: bytes | None = None) -> str:
    try:
        finished = process.run(argv, env=os.environ, feed=feed, timeout=_STORE_SECONDS)
    except process.TimedOut:
        return ""
    return "" if finished.status else finished.stdout.decode(errors="replace")
