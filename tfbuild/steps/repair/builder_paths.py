"""Finding code that will look for certificates or data where only the builder had them."""

import mmap
import os
import posixpath
import re
from collections.abc import Iterator, Set
from pathlib import Path

from tfbuild.errors import abbreviate
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain import paths
from tfbuild.wheels.bundle import Bundler
from tfbuild.wheels.findings import Finding, error, warning

CHECK = "builder-path"
_WINDOW = 1 << 24
_LONGEST_PATH = 4096
_CERTIFICATES = re.compile(r"/((ssl|tls)/certs?|[\w.-]*(cert|ca-bundle)[\w.-]*\.(pem|crt))/?$")
_CHOOSES_CERTIFICATES = re.compile(
    rb"\bcertifi\b|SSL_CERT_FILE|_CA_BUNDLE|get_default_verify_paths"
)
# Within a prefix: folders that say nothing of data, translations, and what only a compiler reads.
_HARMLESS = re.compile(
    r"(|s?bin|etc|lib|lib64|share|(include|share/locale)(/.*)?|.*\.(c|cc|cpp|cxx|h|hh|hpp|a|o))"
)
_CERTIFICATES_HINT = (
    "TLS will trust nothing on users' machines; have the package pass its own CA file, such as "
    "certifi.where(), to the library"
)
_DATA_HINT = (
    "users lack these; if the package needs them, ship them in the wheel and tell the library "
    "where they are, by its variable or its API"
)
_WAIVE = f'; then set waive = "{CHECK}"'


def check_builder_paths(
    space: Workspace, bundler: Bundler, tree: Path, mended: Set[str]
) -> Iterator[Finding]:
    """Looks at the strings in the wheel's binaries. Those that are `mended` hold an OpenSSL."""
    certificates = []
    data = []
    for edit in bundler.edits:
        library = bundler.bundled.get(edit.member)
        prefixes = {paths.LIBRARIES, paths.PREFIX}
        if library and posixpath.basename(posixpath.normpath(library.folder)) in ("lib", "lib64"):
            prefixes.add(posixpath.normpath(f"{library.folder}/.."))
        named = sorted(set(_named_paths(tree / edit.member, prefixes - {"/", "/usr"})))
        named = [path for path in named if path not in edit.elf.rpath]
        name = library.file.name if library else edit.member
        # A module's own code often lists the usual places of certificates, and tries each.
        trusted = [
            path
            for path in named
            if _CERTIFICATES.search(path) and (library or _has_content(space, path))
        ]
        if trusted:
            certificates.append(f"{name} will look for certificates in {abbreviate(trusted, 2)}")
        elif edit.member in mended and library:
            continue  # OpenSSL does without its settings and its optional modules
        elif found := [path for path in named if _has_content(space, path)]:
            data.append(f"{name} may look for {abbreviate(found, 2)}")
    if certificates:
        sources = (path.read_bytes() for path in tree.rglob("*.py") if path.is_file())
        report = warning if any(map(_CHOOSES_CERTIFICATES.search, sources)) else error
        message = f"{'; '.join(certificates)}, under the builder's prefix"
        yield report(CHECK, message, _CERTIFICATES_HINT + _WAIVE)
    if data:
        yield warning(CHECK, f"{'; '.join(data)}, under the builder's prefix", _DATA_HINT + _WAIVE)


def _named_paths(file: Path, prefixes: set[str]) -> Iterator[str]:
    """Whole strings, or parts of a search path or a URL; not words in a recorded command line."""
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, prot=mmap.PROT_READ) as content:
        for prefix in prefixes:
            pattern = re.escape(os.fsencode(prefix)) + rb"/([\w.+/-]{0,300})(?=[\0:])"
            for match in find_all(re.compile(pattern), content):
                rest = posixpath.normpath("/" + match[1].decode()).lstrip("/")
                in_flag = content[match.start() - 2 : match.start()] in (b"-I", b"-L")
                if not in_flag and not _HARMLESS.fullmatch(rest):
                    yield f"{prefix}/{match[1].decode()}"


def find_all(pattern: re.Pattern[bytes], content: mmap.mmap) -> Iterator[re.Match[bytes]]:
    """A window at a time, so that a huge file never counts as this process's memory."""
    for start in range(0, len(content), _WINDOW):
        yield from pattern.finditer(content, start, start + _WINDOW + _LONGEST_PATH)
        content.madvise(mmap.MADV_DONTNEED)


def _has_content(space: Workspace, path: str) -> bool:
    host = space.root.locate_any(path, space.folder_of)
    if host is None:
        return False
    return os.path.isfile(host) or (os.path.isdir(host) and any(host.iterdir()))
