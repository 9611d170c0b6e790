"""A digest of tfbuild itself, which is an input of all that it builds."""

from pathlib import Path

import tfbuild
from tfbuild.util.digests import digest, sha256_of
from tfbuild.util.once import Once
from tfbuild.util.trees import walk

_once = Once()  # every target's thread asks at the same moment


def own_code() -> str:
    return _once("digest", _digest_of_files)


def _digest_of_files() -> str:
    package = Path(tfbuild.__file__).parent
    names = walk(package, lambda name: name.endswith("__pycache__"))
    return digest(tfbuild.__version__, {name: sha256_of(package / name) for name in names})
