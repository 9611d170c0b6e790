"""Telling from what uv or pip printed why it failed."""

import re
from collections.abc import Iterator

from tfbuild.cache import disk
from tfbuild.errors import Error
from tfbuild.network import Network, retries
from tfbuild.util.redaction import redact

_NAME = r"([A-Za-z0-9][\w.-]*)"
_URL = r"(https?://[^\s)`]+)"
_NO_SOLUTION = "no solution found|ResolutionImpossible|no matching distribution"
_MISMATCH_HINT = "the index serves other bytes than were locked; relock only if you trust them"
# The first that matches gives the hint.
_CAUSES = (
    ("407 Proxy|proxy authori[sz]ation|proxy authentication", retries.PROXY_LOGIN_HINT),
    ("401 Unauthorized|403 Forbidden|missing credentials", retries.LOGIN_HINT),
    (r"HTTP status server error|429 Too Many|too many \d+ error|: HTTP \d+", retries.SERVER_HINT),
    ("unexpected (JSON|HTML)|Unsupported `Content-Type`", retries.BAD_PAGE_HINT),
    ("invalid peer certificate|CERTIFICATE_VERIFY_FAILED", retries.CERTIFICATE_HINT),
    ("timed out|network timeout", retries.STALLED_HINT),
    ("error sending request|error decoding response|ConnectionError", retries.UNREACHABLE_HINT),
)


class HashMismatch(Error):
    """A file that uv fetched, now or earlier, is not the pinned one."""


class NoSolution(Error):
    """The indexes answered, and nothing that they list meets the requirements."""

    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message, hint)
        self._text = " ".join(message.split())

    @property
    def without_wheels(self) -> list[str]:
        """The packages that a version was passed over of, as it has no wheel for the target."""
        return re.findall(rf"Wheels are required for `{_NAME}`", self._text)

    @property
    def unlisted(self) -> list[str]:
        """The packages whose page did not list what was needed."""
        return re.findall(rf"(?:are no versions|is no version) of {_NAME}", self._text)

    @property
    def words(self) -> set[str]:
        """Every package that it names is among these."""
        return set(re.findall(_NAME, self._text))


def yanked_warning(requirement: str, reason: str) -> str:
    name = requirement.partition("==")[0]
    remedy = f"`tfbuild lock --upgrade-package {name}` moves off it, if the requirements allow"
    return f"{requirement} is yanked{f' ({reason})' if reason else ''}; {remedy}"


def yanked(output: str) -> Iterator[str]:
    """uv's warnings of yanked releases, in our words."""
    for requirement, reason in re.findall(r'`(\S+)` is yanked(?: \(reason: "(.*)"\))?', output):
        yield yanked_warning(requirement, reason)


def busy_url(error_text: str) -> str:
    """The address that got an answer which can come with Retry-After; empty if none did."""
    found = re.search(rf"\((?:429|503) [\w ]+\) for url \({_URL}", " ".join(error_text.split()))
    return found[1] if found else ""


def refused_url(error_text: str) -> str:
    """The address that wanted a login; empty if none did."""
    text = " ".join(error_text.split())
    found = re.search(rf"An index (?:URL )?\({_URL}|\(40[13] \w+\) for url \({_URL}", text)
    return (found[1] or found[2]) if found else ""


def client_error(what: str, error_text: str, network: Network) -> Error:
    """An Error from what uv or pip printed, with a hint if that shows the cause."""
    lines = [
        line for line in error_text.splitlines() if not line.startswith(("Using ", "warning: Req"))
    ]
    report = "\n".join(line.removeprefix("error: ") for line in lines)
    text = " ".join(error_text.split())
    hint = _fault_hint(text, network)
    status = re.search("401 Unauthorized|403 Forbidden", text)
    url = refused_url(text)
    if status and url:
        # uv tells of a refusal as of a conflict, with the cause as an afterthought.
        report = f"{url}: HTTP {status[0]}"
    message = redact(f"cannot {what}:\n{report}")
    if "hash mismatch" in text.lower():
        return HashMismatch(message, _MISMATCH_HINT)
    if hint or not re.search(f"{_NO_SOLUTION}|404 Not Found", text, re.IGNORECASE):
        return Error(message, hint)
    return NoSolution(message, _no_solution_hint(what, text))


def _fault_hint(text: str, network: Network) -> str:
    """Empty unless the client's own words show that the requirements are not at fault."""
    if hint := disk.hint_if_full(text):
        return hint
    if network.offline and re.search(
        "(?i)network (was|connectivity is) disabled|in the cache", text
    ):
        return "the cache lacks what is named above; run once without --offline"
    return next((hint for cause, hint in _CAUSES if re.search(cause, text, re.IGNORECASE)), "")


def _no_solution_hint(what: str, text: str) -> str:
    if what.startswith("install"):
        return "if a pinned file has left the index, run `tfbuild lock --upgrade-package NAME`"
    if "not found in the package registry" in text:
        return "check the name; if the package is elsewhere, set `index` or --find-links"
    if "--index-strategy" in text:
        return (
            "a package comes only from the first place that has it; add a version that fits "
            "there, or bind it to another index with `index-for`"
        )
    return "loosen one of these requirements, or leave this Python out with --py"
