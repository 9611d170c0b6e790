"""One bundle of the CAs that this machine's clients trust."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tfbuild.client_settings import cargo, conda, python
from tfbuild.util import events
from tfbuild.util.cleanup import at_exit
from tfbuild.util.once import Once

_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\w\s+/=]+-----END CERTIFICATE-----")
_once = Once()


def ca_bundle() -> str:
    """A file that lasts until tfbuild ends. Each client takes one, and would drop the others."""
    return _once("bundle", _write_bundle)


def _write_bundle() -> str:
    named = [os.environ.get(name, "") for name in _VARIABLES]
    named += os.environ.get("SSL_CERT_DIR", "").split(":")
    named += python.connection().certificates + conda.read_settings().connection.certificates
    named += cargo.user_certificates()
    certificates = []
    for place in dict.fromkeys(filter(None, named)):
        found = list(_certificates_in(Path(place)))
        if not found:
            events.warn(f"{place} is set as a CA bundle, but has no certificate in PEM form")
        certificates += found
    # That variable is the usual way to trust nothing else.
    if not os.path.isfile(os.environ.get("SSL_CERT_FILE", "")):
        certificates += _default_certificates()
    with tempfile.NamedTemporaryFile(prefix="tfbuild-", suffix=".pem", delete=False) as file:
        at_exit.callback(Path(file.name).unlink, missing_ok=True)
        file.write(b"\n".join(dict.fromkeys(certificates)) + b"\n")
    os.chmod(file.name, 0o644)  # a container's user reads it
    return file.name


def _default_certificates() -> Iterator[bytes]:
    import ssl

    import certifi

    system = ssl.get_default_verify_paths()
    for place in filter(None, (certifi.where(), system.cafile, system.capath)):
        yield from _certificates_in(Path(place))


def _certificates_in(place: Path) -> Iterator[bytes]:
    for path in sorted(place.glob("*")) if os.path.isdir(place) else [place]:
        with suppress(OSError):  # such folders also hold private keys and dead links
            yield from _CERTIFICATE.findall(path.read_bytes())
