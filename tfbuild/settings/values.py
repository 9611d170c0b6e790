"""Parsers for single values, forgiving of spelling where the meaning is plain."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

from tfbuild.errors import nearest
from tfbuild.platforms import ARCH_ALIASES, CPUS, GLIBCS, PYTHONS
from tfbuild.settings import braces
from tfbuild.settings.kinds import boolean, stripped

Parser = Callable[[object], str]
MAX_COUNT = 10_000
_SECONDS = {
    **dict.fromkeys(("", "s", "sec", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
}
_SIZE_UNITS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}


def _known(word: str, what: str, known: Iterable[str]) -> str:
    if word not in known:
        raise ValueError(f"unknown {what} {word!r}; choose from {', '.join(known)}")
    return word


def one_of(*choices: str) -> Parser:
    return lambda value: _known(stripped(value).lower(), "value", choices)


def server_url(value: object) -> str:
    """The message does not repeat the value, which may hold a password."""
    url = stripped(value)
    if url and not re.fullmatch(r"(?i)https?://[^\s/?#]+(/[^\s?#]*)?", url):
        raise ValueError("expected http://HOST/PATH or https://HOST/PATH, with no ? or #")
    return url


def cluster_address(value: object) -> str:
    """With its scheme, which is Dask's own default if it has none."""
    address = stripped(value)
    found = re.fullmatch(
        r"(tcp://|tls://)?([\w.-]+|\[[\da-fA-F:.]+\]):(\d{1,5})/?", address, re.ASCII
    )
    if found and int(found[3]) < 1 << 16:
        return f"{found[1] or 'tcp://'}{found[2]}:{found[3]}"
    if address:
        raise ValueError("expected tls://HOST:PORT, or tcp://127.0.0.1:PORT")
    return ""


def matching(pattern: str, expected: str) -> Parser:
    """A parser of text that a regular expression must match."""

    def parse(value: object) -> str:
        if not re.fullmatch(pattern, stripped(value), re.ASCII):
            raise ValueError(f"expected {expected}, not {value!r}")
        return stripped(value)

    return parse


name = matching(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?", "a name of letters, digits, . _ and -")
variable = matching(r"[A-Za-z_]\w*", "the name of a variable")
action_env = matching(r"(?s)=?[A-Za-z_]\w*|[A-Za-z_]\w*=.*", "NAME or NAME=VALUE")
gcc = matching(r"\d+(\.\d+){0,2}", "a version such as 14")
cpu_level = matching(r"x86-64(-v[234])?|armv[89](\.\d)?-a(\+\w+)*", "x86-64-v3, armv8.2-a or alike")


repository = matching(
    r"[a-z0-9][a-z0-9.-]*(:\d+(?=/))?(/[a-z0-9][a-z0-9._-]*)*", "HOST/NAME in lower case"
)
# tfbuild is not on PyPI, so a bare name would install a stranger's package.
pinned_source = matching(
    r"|git\+\S+@[0-9a-f]{40}|https?://\S+#sha256=[0-9a-f]{64}|\.|\.?/.+",
    "git+URL@COMMIT, URL#sha256=HASH or ./PATH",
)


def python(value: object) -> str:
    word = stripped(value).lower()
    spelled = re.fullmatch(r"(?:cp|py|c?python)?-?3[._]?(\d+)(t?)", word)
    return _known(f"3.{spelled[1]}{spelled[2]}" if spelled else word, "Python", PYTHONS)


def arch(value: object) -> str:
    word = stripped(value).lower()
    return _known(ARCH_ALIASES.get(word, word), "architecture", CPUS)


def glibc(value: object) -> str:
    word = stripped(value).lower().removeprefix("manylinux").strip("_").replace("_", ".")
    return _known("2.17" if word == "2014" else word, "glibc", GLIBCS)


def rust(value: object) -> str:
    """`stable` is the pinned version, as is no value."""
    word = stripped(value).lower().removeprefix("v")
    return matching(r"|stable|1\.\d+(\.\d+)?", "a release such as 1.90")(word).removeprefix(
        "stable"
    )


def bazel(value: object) -> str:
    return matching(r"|\d+(\.\d+){0,2}", "a release such as 7 or 7.7.1")(stripped(value))


def cuda(value: object) -> str:
    word = stripped(value).lower().removeprefix("cuda").removeprefix("cu")
    return matching(r"none|1[23](\.\d)?", "none, 12, 13 or a minor such as 12.6")(word)


def cuda_arch(value: object) -> str:
    word = stripped(value).lower()
    if dotted := re.fullmatch(r"(\d+)\.(\d[af]?)(\+ptx)?", word):
        word = f"compute_{dotted[1]}{dotted[2]}"
    return matching(r"(sm|compute)_\d{2,3}[af]?", "sm_90, sm_90a, compute_90 or 9.0")(word)


def requirement(value: object) -> str:
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        return str(Requirement(stripped(value)))
    except InvalidRequirement:
        raise ValueError(f"{value!r} is not a requirement such as 'pytest>=8'") from None


def pip_argument(value: object) -> str:
    """A requirement, or an option or a path, which is checked when it is followed."""
    word = stripped(value)
    return word if word.startswith(("-", ".", "/", "{")) else requirement(word)


def inner_path(value: object) -> str:
    """A relative path that stays inside the project."""
    path = PurePosixPath(stripped(value).replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts:
        raise ValueError(f"{value!r} is not a path inside the project")
    return str(path)


def count(value: object) -> int:
    number = int(matching(r"\d{1,9}", "a whole number")(value))
    if number > MAX_COUNT:
        raise ValueError(f"{number} is over the limit of {MAX_COUNT}")
    return number


def duration(value: object) -> float:
    """In seconds, from 90, 90s, 10m or 1h30m. `none` is 0."""
    word = str(value).strip().lower()
    if word in ("", "none"):
        return 0
    parts = re.findall(r"([0-9]{1,7}(?:\.[0-9]{1,9})?) ?([a-z]*) ?", word)
    is_whole = "".join(map("".join, parts)) == word.replace(" ", "")
    has_units = all(unit in _SECONDS for _, unit in parts)
    if not (is_whole and has_units) or not all(unit for _, unit in parts[:-1]):
        raise ValueError(f"expected a duration such as 90s, 10m or 1h30m, not {value!r}")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in parts)
    if seconds > 365 * _SECONDS["d"]:
        raise ValueError(f"{value!r} is over the limit of a year")
    return seconds


def size(value: object) -> int:
    """In bytes, from 500, 100MB or 1.5GiB."""
    match = re.fullmatch(r"(\d{1,18}(?:\.\d{1,18})?)\s*([kmgt]?)(i?)b?", stripped(value).lower())
    if not match:
        raise ValueError(f"expected a size such as 100MB, not {value!r}")
    base = 1024 if match[3] else 1000
    return int(float(match[1]) * base ** _SIZE_UNITS[match[2]])


def pattern(value: object) -> str:
    braces.expand(stripped(value))
    return stripped(value)


def day(value: object) -> str:
    """A date as YYYYMMDD."""
    word = str(value).strip().replace("-", "")
    try:
        if not word or datetime.strptime(word, "%Y%m%d").strftime("%Y%m%d") == word:
            return word
    except ValueError:
        pass
    raise ValueError(f"expected a date as YYYYMMDD, not {value!r}")


def moment(value: object) -> str:
    """A date or time as RFC 3339 in UTC, so that it means the same in every time zone."""
    if value == "":
        return ""
    try:
        parsed = datetime.fromisoformat(str(value).strip())
    except ValueError:
        raise ValueError(f"expected a date such as 2026-01-31, not {value!r}") from None
    return parsed.isoformat() + ("" if parsed.tzinfo else "Z")


@dataclass(frozen=True)
class Download:
    """A file that a step gets, pinned by its hash."""

    url: str
    sha256: str
    name: str
    unpack: bool


def download(value: object) -> Download:
    """A table, or `URL#sha256=HASH`."""
    from tfbuild.archives import SUFFIXES

    if not isinstance(value, dict):
        url, _, sha256 = stripped(value).partition("#sha256=")
        value = {"url": url, "sha256": sha256}
    keys = ("url", "sha256", "name", "unpack")
    for key in value:
        if key not in keys:
            raise ValueError(f"unknown key {key}; {nearest(key, keys)}")
    url = matching(r"(https?|file)://\S+", "an http, https or file URL")(value.get("url", ""))
    sha256 = matching(r"[0-9a-fA-F]{64}", "a sha256 of 64 digits")(value.get("sha256", ""))
    file = unquote(urlsplit(url).path).rpartition("/")[2]
    suffix = next((suffix for suffix in SUFFIXES if file.endswith(suffix)), "")
    unpack = boolean(value.get("unpack", bool(suffix)))
    label = value.get("name", file.removesuffix(suffix) if unpack else file)
    return Download(url, sha256.lower(), matching(r"\w[\w.+-]*", "a plain name")(label), unpack)
