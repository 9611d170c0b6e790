"""Writes down each setuptools extension that fails, as a build may go on without it."""

from __future__ import annotations

import importlib
from typing import Any


def record_in(path: str) -> None:
    """From now on, appends the name of each extension that fails to this file."""
    command = importlib.import_module("distutils.command.build_ext").build_ext
    build = command.build_extension

    def build_extension(self: Any, extension: Any) -> None:
        try:
            build(self, extension)
        except Exception:
            with open(path, "a", encoding="utf-8") as file:
                print(self.get_ext_fullname(extension.name), file=file)
            raise

    build_extension.__module__ = build.__module__
    command.build_extension = build_extension
