"""Which addresses of a cluster may be used. It does not import Dask."""

import importlib.util
import ipaddress
from urllib.parse import urlsplit

from tfbuild.errors import UsageError

TLS_HINT = (
    "start the scheduler and the workers with --tls-ca-file, --tls-cert and --tls-key, and use "
    "tls://HOST:PORT; the manual's guide to clusters shows how"
)


def is_private(address: str) -> bool:
    """Whether no other machine can read or change what is sent there."""
    parts = urlsplit(address)
    if parts.scheme == "tls" or parts.hostname == "localhost":
        return True
    try:
        return ipaddress.ip_address(parts.hostname or "").is_loopback
    except ValueError:
        return False


def require_usable(address: str) -> None:
    if not is_private(address):
        raise UsageError(f"the cluster at {address} is beyond loopback, and needs TLS", TLS_HINT)
    if importlib.util.find_spec("distributed") is None:
        raise UsageError(
            "a cluster needs Dask, which is not installed",
            "install tfbuild again with its `cluster` extra, as in `pip install '.[cluster]'`, or "
            "build here with --cluster=",
        )
