"""A tarfile that has extraction filters."""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING or sys.version_info >= (3, 11, 4):
    import tarfile
else:  # as on Debian 12
    from backports import tarfile

__all__ = ["tarfile"]
