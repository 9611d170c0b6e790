"""Keeping credentials out of messages, logs and manifests.

Some are known by their place, such as a URL's password. The rest are known by value: whatever
reads a setting or a variable that holds one calls `register`, and `redact` then hides it anywhere.
"""

import base64
import hashlib
import html
import json
import mmap
import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from urllib.parse import quote, quote_plus, unquote

MASK = "****"
HIDDEN = "hidden:"
_SHORTEST = 4  # hiding every "1" or "on" would garble a log, and protect nothing
_SHORTEST_PIECE = 6  # of a secret that is shortened with an ellipsis, or in base64
_SECRET_NAME = re.compile(
    r"TOKEN(?!IZ)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|AUTH(?!OR)|AUTHORIZATION|COOKIE|WEBHOOK"
    r"|KEY(?!WORD|BOARD)|SIGNATURE|(?<![A-Z])(?:PAT|PASS|CREDS?|DSN|JWT|SIG|BEARER)(?![A-Z])"
    r"|[_.-]PWD?(?![A-Z])",
    re.IGNORECASE,
)
# Their values may look random, and a rebuild needs them.
_PUBLIC_NAME = re.compile(
    r"(FLAGS|ARGS|VERSION|SHA|COMMIT|REV|REVISION|REF|PATH|DIR|TYPE)$", re.IGNORECASE
)
_WORD = re.compile(r"[a-z]+\d*[a-z]?|[A-Z]+\d*|(?:[A-Z][a-z]+)+\d*|\d+")
_NOT_A_SECRET = re.compile(r"true|false|none|\d{1,5}", re.IGNORECASE)
# In each, group 1 is the credential.
_BY_PLACE = (
    re.compile(r"\w://([^/\s]*)@"),
    re.compile(r"\w://[^/\s]*+(?:/[^/\s]*+){0,3}?/t/([^/\s]+)/"),  # conda's tokens
    re.compile(r"(?i)\bauthorization: *(?:bearer|basic|token) +([\w.~+/=-]+)"),
    re.compile(r"(?i)(?<!\S)--[\w-]{0,30}(?:token|password|secret|api-key) +([^\s$\"'-]\S*)"),
    re.compile(r"\b((?:gh[pousr]_|github_pat_|glpat-|pypi-Ag|xox[abp]-)[\w-]{16,})"),
)
_QUERY_PARAMETER = re.compile(r"(?<=[?&])([\w.-]{1,64})=([^\s&#\"'\\]+)")
_ASSIGNMENT = re.compile(r"""(?<![\w.-])([\w.-]{1,64})=\\?["']?([^\s&#;,"'\\$`]+)""")

_registered: set[str] = set()


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def looks_random(text: str) -> bool:
    """Whether it has a run of letters and digits that is no word and no number."""
    runs = re.findall(r"[A-Za-z0-9]{7,}", text)
    return any(len(run) >= 20 or not _WORD.fullmatch(run) for run in runs)


def secret_hash(name: str, value: str) -> str:
    """Slow to compute, so that a short secret is hard to guess from it."""
    hashed = hashlib.pbkdf2_hmac("sha256", value.encode(errors="replace"), name.encode(), 20_000)
    return HIDDEN + hashed.hex()[:16]


def register(value: str) -> None:
    """Has `redact` hide this value from now on."""
    forms = {value, unquote(value), *map(str.strip, value.splitlines())}
    for form in forms:
        if len(form) >= _SHORTEST and MASK not in form and not _NOT_A_SECRET.fullmatch(form):
            escaped = {form, *_escaped(form)}
            # A report quotes a message that quotes the value.
            _registered.update(escaped, *map(_escaped, escaped), _in_base64(form))


def _escaped(value: str) -> set[str]:
    """How Python, JSON, URLs, XML and shells spell the value, without the quotes around it."""
    data = value.encode(errors="surrogateescape")
    return {
        repr(value)[1:-1],
        repr(value + "'\"")[1:-4],  # within a longer text that has both kinds of quote
        ascii(value)[1:-1],
        repr(data)[2:-1],
        json.dumps(value)[1:-1],
        json.dumps(value, ensure_ascii=False)[1:-1],
        quote(data),
        quote(data, safe=""),
        quote_plus(data),
        html.escape(value),
        html.escape(value, quote=False),
        value.replace("'", "'\\''"),
        shlex.quote(f" {value}")[2:-1],
    }


def _in_base64(value: str) -> Iterator[str]:
    """The part that is the same whatever surrounds it, as a user name does in a login."""
    data = value.encode(errors="surrogateescape")
    for start in range(3):
        whole_groups = data[start : start + (len(data) - start) // 3 * 3]
        if len(whole_groups) >= _SHORTEST_PIECE:
            yield base64.b64encode(whole_groups).decode()


def _shortened(secret: str) -> Iterator[tuple[str, str, str]]:
    """Each end of it, between its dots. pytest and reprlib cut the middle out of a long value."""
    for length in range(min(len(secret) - 1, 240), _SHORTEST_PIECE - 1, -1):
        yield "", secret[:length], "..."
        yield "...", secret[-length:], ""


def register_setting(name: str, value: str) -> None:
    """Registers the value if its name suggests a secret, and any credential inside it."""
    if is_secret_name(name) and not value.startswith("$"):
        register(value)
    for credential in _credentials_in(value):
        register(credential)


def register_host_variable(name: str, value: str) -> None:
    """CI hands secrets over as variables of any name, so here the value's looks count too."""
    register_setting(name, value)
    if not _PUBLIC_NAME.search(name) and (looks_random(value) or is_secret_name(value)):
        register(value)


def register_server(url: str) -> None:
    """Some indexes and mirrors take their token as a folder of the URL."""
    register_setting("", url)
    if not url.startswith("http"):
        return
    for folder in url.partition("?")[0].split("/")[3:]:
        if looks_random(folder):
            register(folder)


def _credentials_in(text: str) -> Iterator[str]:
    for pattern in _BY_PLACE:
        for found in pattern.findall(text):
            user, _, password = found.partition(":")
            # Alone, a user name is either a token or as plain as "git".
            if password or pattern is not _BY_PLACE[0] or looks_random(user):
                yield password or found
    for name, value in _ASSIGNMENT.findall(text):
        if is_secret_name(name) and name != "key":  # as in sorted(key=...)
            yield value
    yield from (pair[1] for pair in _QUERY_PARAMETER.findall(text) if _is_secret_parameter(*pair))


def _is_secret_parameter(name: str, value: str) -> bool:
    return is_secret_name(name) or (looks_random(value) and not _PUBLIC_NAME.search(name))


def registered_in(texts: Iterable[str]) -> list[str]:
    """The registered secrets that any of the texts holds."""
    joined = "\0".join(texts)
    return [secret for secret in _longest_first() if secret in joined]


def _longest_first() -> list[str]:
    return sorted(_registered, key=len, reverse=True)


def _pieces_in(contains: Callable[[str], bool]) -> Iterator[tuple[str, str, str]]:
    """The secrets that a text may hold, whole or shortened, each with what stands around it."""
    secrets = _longest_first()
    yield from (("", secret, "") for secret in secrets)
    for secret in secrets if secrets and contains("...") else ():
        if contains(secret[:_SHORTEST_PIECE]) or contains(secret[-_SHORTEST_PIECE:]):
            yield from _shortened(secret)


def redact(text: str) -> str:
    """The text with every known or recognisable credential masked."""
    for before, secret, after in _pieces_in(text.__contains__):
        text = text.replace(before + secret + after, before + MASK + after)
    for pattern in _BY_PLACE:
        text = pattern.sub(_masked, text)
    return _QUERY_PARAMETER.sub(_masked_parameter, text)


def _masked_parameter(match: re.Match[str]) -> str:
    return f"{match[1]}={MASK}" if _is_secret_parameter(match[1], match[2]) else match[0]


def _masked(match: re.Match[str]) -> str:
    text = match.string
    return text[match.start() : match.start(1)] + MASK + text[match.end(1) : match.end()]


def redact_file(path: Path, start: int = 0) -> None:
    """Overwrites the registered secrets from `start` on. In place, as a log can be huge."""
    if not _registered or path.stat().st_size <= start:
        return
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
        for piece in _pieces_in(lambda part: content.find(os.fsencode(part), start) >= 0):
            before, secret, after = map(os.fsencode, piece)
            masked = before + b"*" * len(secret) + after
            position = start
            while (position := content.find(before + secret + after, position)) >= 0:
                content[position : position + len(masked)] = masked
                position += len(masked)
