"""The CPU that rustc compiled for, in the words of GCC, which can tell its level."""

import re

_X86_FEATURE = re.compile(r"s?sse[\d.]+|avx2?|avx512f|fma|f16c|bmi2|lzcnt|movbe|popcnt")
_ARM_FEATURE = re.compile(r"lse|fp16|dotprod|sve2?")


def like_gcc(line: str, arch: str) -> str:
    """GCC's flags for rustc's target-cpu and target-feature."""
    cpu, _, listed = line.partition(" ")
    features = [piece[1:] for piece in listed.split(",") if piece.startswith("+")]
    if arch == "x86_64":
        flags = [f"-m{each}" for each in features if _X86_FEATURE.fullmatch(each)]
        return " ".join([f"-march={cpu}", *flags] if cpu else flags)
    extensions = "".join(f"+{each}" for each in features if _ARM_FEATURE.fullmatch(each))
    return f"-mcpu={cpu or 'generic'}{extensions}" if cpu or extensions else ""
