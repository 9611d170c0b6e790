"""Pointing a wheel's own OpenSSL at the certificates of the user's system."""

import mmap
import re
from pathlib import Path

from tfbuild.steps.repair.builder_paths import find_all

# OpenSSL reads both of its defaults. Red Hat's family has the file, and the others the folder.
_SYSTEM_PATHS = {b"/cert.pem": b"/etc/pki/tls", b"/certs": b"/etc/ssl"}
_DEFAULT_FILE = re.compile(rb"/cert\.pem\0")
_PATH_BEFORE = re.compile(rb"/[\w.+/-]*\Z")
_LONGEST_PATH = 300


def use_system_certificates(file: Path) -> bool:
    """Rewrites the defaults of an OpenSSL in the binary. Returns whether it has one."""
    with file.open("r+b") as opened, mmap.mmap(opened.fileno(), 0) as content:
        ends = [match.start() for match in find_all(_DEFAULT_FILE, content)]
        starts = (_PATH_BEFORE.search(content[max(0, end - _LONGEST_PATH) : end]) for end in ends)
        homes = [
            home for home in {start[0] for start in starts if start} if _is_openssl(home, content)
        ]
        for home in homes:
            for name, system in _SYSTEM_PATHS.items():
                # The length stays, as code may have it, and the end, which other strings may share.
                new = system.rjust(len(home), b"/")
                position = 0
                while (position := content.find(home + name + b"\0", position)) >= 0:
                    content[position : position + len(home)] = new
                    position += len(home)
    return bool(homes)


def _is_openssl(home: bytes, content: mmap.mmap) -> bool:
    """Whether this is an OPENSSLDIR that only the builder had, and that has room for another."""
    is_systems = home.lstrip(b"/").startswith((b"etc/", b"usr/lib/ssl"))
    if is_systems or len(home) < max(map(len, _SYSTEM_PATHS.values())):
        return False
    return all(content.find(text, 0) >= 0 for text in (home + b"/certs\0", b"SSL_CERT_DIR\0"))
