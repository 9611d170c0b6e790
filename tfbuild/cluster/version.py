"""Telling one tfbuild from another. Every version must keep this module's name and its function."""

import tfbuild
from tfbuild.util.own_code import own_code


def identity() -> str:
    return f"{tfbuild.__version__} ({own_code()[:12]})"
