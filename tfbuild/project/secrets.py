"""Recognising files that hold credentials, so that no build gets one that git does not track."""

import re
from pathlib import Path

from tfbuild.util.text import read_start

_NAME = re.compile(
    r"(.*/)?(\.env(\.(?!example|sample|template|dist)[^/]+)?|\.envrc|[._]netrc|\.pypirc|\.npmrc"
    r"|\.pgpass|\.git-credentials|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|\.?secrets?\.(toml|ya?ml|json|env)"
    r"|\.?credentials(\.(json|toml))?|\.(ssh|aws|gnupg|kube)/.*|\.docker/config\.json)"
)
_KEY_STORES = (".p12", ".pfx", ".jks", ".keystore", ".ppk", ".env")
_CONTENT = re.compile(
    # A key follows its header, which a parser of keys has too.
    rb"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:\s|\\n)+[\w+/:-]{7}"
    rb"|\b(?:gh[pousr]_|github_pat_|glpat-|pypi-Ag|xox[abp]-)[\w-]{16}|\bAKIA[A-Z2-7]{16}\b"
)
_TEST_FOLDER = re.compile(r"(^|/)(tests?|testing|testdata|fixtures|examples?)/")
_READ_BYTES = 1 << 16


def has_secret_name(name: str) -> bool:
    """For a folder without git, where a made-up key for tests cannot be told from a real one."""
    return bool(_NAME.fullmatch(name)) and not _TEST_FOLDER.search(name)


def holds_secret(top: Path, name: str) -> bool:
    """Going by the file's name and its start."""
    path = top / name
    if path.is_symlink() or not path.is_file():
        return False
    if _NAME.fullmatch(name) or name.endswith(_KEY_STORES):
        return True
    return bool(_CONTENT.search(read_start(path, _READ_BYTES)))
