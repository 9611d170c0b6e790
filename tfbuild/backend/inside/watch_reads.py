"""Records which files this process reads, writes and lists, and which programs it starts."""

from __future__ import annotations

import json
import os
import sys
from typing import Any

_STARTS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn")


def record_in(path: str) -> None:
    """A line of JSON for each. Forked processes add theirs."""
    log = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
    seen = set()

    def note(action: str, subject: str) -> None:
        if (action, subject) not in seen:
            seen.add((action, subject))
            os.write(log, json.dumps([action, subject]).encode() + b"\n")

    def hear(event: str, arguments: Any) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            action = "write" if arguments[2] & os.O_WRONLY else "read"
            note(action, os.path.abspath(os.fsdecode(arguments[0])))
            note(action, os.path.realpath(os.fsdecode(arguments[0])))
        elif event in ("glob.glob", "pathlib.Path.glob"):
            pattern = os.path.join(*map(str, arguments[: 1 if event == "glob.glob" else 2]))
            note("list", os.path.dirname(os.path.abspath(pattern)))
        elif event in _STARTS:
            note("start", os.path.basename(str(arguments[0])))

    sys.addaudithook(hear)
