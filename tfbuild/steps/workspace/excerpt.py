"""Picking the lines of a step's log that tell why it failed, in bounded time and memory."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

_TAIL_LINES = 25
_BURIED_LINES = 14
_READ_BYTES = 4 << 20  # at each end of a step's output
_LONGEST_LINE = 400
_CONTROL = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_CRASH = re.compile(r"Fatal Python error: ([\w ]+)")
_IMPORTED = re.compile(r"import \S+: ok")
_FRAME = re.compile(r'\s+File "(.+)", line (\d+) in (\S+)')
# Lines that tracebacks and other tools' summaries bury, with how many after each belong to it.
_KEY_LINES = (
    (_CRASH, 1),
    (re.compile(r"\berror: |\bundefined reference to |\bcannot find -l|\bERROR: "), 0),
    (re.compile(r"^CMake Error"), 3),
    (re.compile(r"\.p(yx|xd|xi):\d+:\d+: |^E   |^(FAILED|ERROR|FAIL:) "), 0),
    (re.compile(r"^[\w.]*Error: |^import \S+: (failed|killed)"), 0),
)
_ANY_KEY_LINE = re.compile("|".join(pattern.pattern for pattern, _ in _KEY_LINES))


def read_lines(log: Path, start: int = 0) -> list[str]:
    """What was written from `start` on: its two ends if it is long, and each line shortened."""
    with log.open("rb") as file:
        end = file.seek(0, os.SEEK_END)
        file.seek(start)
        data = file.read(_READ_BYTES)
        if end - file.tell() > _READ_BYTES:
            data += b"\n...\n"
            file.seek(end - _READ_BYTES)
        data += file.read(_READ_BYTES)
    lines = data.decode(errors="replace").rstrip().splitlines()
    return [without_controls(_shortened(line)) for line in lines]


def without_controls(text: str) -> str:
    """Safe to show on a terminal."""
    return _CONTROL.sub("", text)


def _shortened(line: str) -> str:
    if len(line) <= _LONGEST_LINE:
        return line
    # A compiler's message can come after a long path or a long list of templates.
    middle = line.find("error", 150, -150)
    if middle < 0:
        return f"{line[:250]} ... {line[-150:]}"
    return f"{line[:100]} ... {line[middle - 50 : middle + 150]} ... {line[-150:]}"


def excerpt(lines: list[str]) -> str:
    """The last lines, after the first errors or the crash that came before them."""
    # A large wheel has hundreds of these. The last one shows how far a test got that hangs.
    lines = [line for line in lines[:-1] if not _IMPORTED.fullmatch(line)] + lines[-1:]
    first_of_tail = max(0, len(lines) - _TAIL_LINES)
    chosen = dict.fromkeys(_crash_lines(lines))
    for number in _key_lines(lines[:first_of_tail]):
        if len(chosen) >= _BURIED_LINES:
            break
        chosen[number] = None
    numbers = sorted({*chosen, *range(first_of_tail, len(lines))})
    shown = []
    for previous, number in zip([None, *numbers], numbers, strict=False):
        if previous is not None and number > previous + 1:
            shown.append("...")
        shown.append(lines[number])
    return "\n".join(shown)


def _key_lines(lines: list[str]) -> Iterator[int]:
    for number, line in enumerate(lines):
        if _ANY_KEY_LINE.search(line):
            following = next(count for pattern, count in _KEY_LINES if pattern.search(line))
            yield from range(number, min(number + following + 1, len(lines)))


def _crash_lines(lines: list[str]) -> list[int]:
    """The last crash's own line, its innermost frames, and last the frame of its test."""
    crashes = [number for number, line in enumerate(lines) if "Fatal Python error: " in line]
    if not crashes:
        return []
    after = range(crashes[-1], len(lines))
    thread = next((number for number in after if lines[number].startswith("Current thread")), None)
    frames: dict[int, str] = {}
    for number in after if thread is None else range(thread, len(lines)):
        if frame := _FRAME.match(lines[number]):
            frames[number] = frame[3]
    innermost = list(frames)[:4]
    tests = [number for number, function in frames.items() if function.startswith("test")]
    return [crashes[-1], *innermost, *(tests or innermost)[:1]]


def crash(lines: list[str]) -> str:
    """Such as `Segmentation fault in test_sum (test_math.py:3)`; empty if Python did not crash."""
    numbers = _crash_lines(lines)
    cause = _CRASH.search(lines[numbers[0]]) if numbers else None
    if cause is None:
        return ""
    frame = _FRAME.match(lines[numbers[-1]])
    return f"{cause[1]} in {frame[3]} ({Path(frame[1]).name}:{frame[2]})" if frame else cause[1]
