"""Trying again after failures that may pass, and the hints for those that do not."""

import time
from collections.abc import Callable
from typing import TypeVar

from tfbuild.errors import Error
from tfbuild.util import events, process
from tfbuild.util.redaction import redact

T = TypeVar("T")
_ATTEMPTS = 4
_MAX_STALLS = 2
MAX_PAUSE = 300  # seconds
RETRIED_STATUSES = (408, 429, 500, 502, 503, 504)

UNREACHABLE_HINT = "check the network, the mirror settings, HTTPS_PROXY and SSL_CERT_FILE"
LOGIN_HINT = (
    "the server refuses access; check the URL and the credentials, which may be in the URL, "
    ".netrc, the keyring or UV_INDEX_<NAME>_USERNAME and _PASSWORD"
)
PROXY_LOGIN_HINT = "the proxy refuses access; put its user name and password in its URL"
SERVER_HINT = "the fault is the server's; try again later, or tell whoever runs it"
CERTIFICATE_HINT = "name the server's CA in SSL_CERT_FILE, pip's `cert` or conda's `ssl_verify`"
STALLED_HINT = (
    "check the server and the proxy; for a slow one, raise UV_HTTP_TIMEOUT or conda's "
    "remote_read_timeout_secs"
)
BAD_PAGE_HINT = (
    "check the URL, which for a Python index most often ends in /simple/, and that no login page "
    "stands in the way"
)


class TransientError(Exception):
    """A failure that may be gone at the next attempt. `pause` is what the server asked for."""

    def __init__(self, reason: str, hint: str = UNREACHABLE_HINT, pause: float = 0) -> None:
        super().__init__(reason)
        self.hint = hint
        self.pause = pause


class Stalled(TransientError):
    """The time limit passed. Each further attempt would cost as much."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason, STALLED_HINT)


def retrying(attempt: Callable[[], T], what: str) -> T:
    """Calls `attempt` again after each TransientError, a few times and with growing pauses."""
    failures: list[TransientError] = []
    while True:
        try:
            return attempt()
        except TransientError as error:
            failures.append(error)
        last = failures[-1]
        stalls = sum(isinstance(failure, Stalled) for failure in failures)
        message = redact(f"cannot {what}: {last}")
        if last.pause > MAX_PAUSE:
            raise Error(f"{message}, and the server asks to wait {last.pause:.0f} s", last.hint)
        if len(failures) == _ATTEMPTS or stalls == _MAX_STALLS:
            raise Error(message, last.hint)
        if last.pause:
            events.note(f"waiting {last.pause:.0f} s to {what}, as the server asks")
        _sleep(max(last.pause, 0.25 * 2 ** len(failures)))


def _sleep(seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        process.check_cancelled()
        time.sleep(0.05)
