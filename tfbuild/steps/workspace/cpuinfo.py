"""The /proc/cpuinfo that builds see: that of the plainest CPU which the wheel is for."""

import re

from tfbuild.plan import Target

# What each level adds to the one before it.
_X86_LEVELS = (
    "fpu tsc msr pae cx8 cmov clflush mmx fxsr sse sse2 syscall nx lm",
    "pni ssse3 cx16 sse4_1 sse4_2 popcnt lahf_lm",
    "avx avx2 bmi1 bmi2 f16c fma abm movbe xsave",
    "avx512f avx512bw avx512cd avx512dq avx512vl",
)
_X86 = """\
processor\t: {number}
vendor_id\t: GenuineIntel
cpu family\t: 15
model\t\t: 6
model name\t: Common x86-64 processor
physical id\t: 0
core id\t\t: {number}
cpu cores\t: {cores}
flags\t\t: {features}

"""
_ARM = """\
processor\t: {number}
Features\t: {features}
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: 0xd03
CPU revision\t: 4

"""


def cpuinfo(target: Target, cores: int) -> str:
    """Build scripts also count its entries, to choose how many jobs to run."""
    if target.platform.arch == "x86_64":
        level = re.fullmatch(r"x86-64-v(\d)", target.cpu_level)
        entry = _X86
        features = " ".join(_X86_LEVELS[: int(level[1]) if level else 1])
    else:
        entry = _ARM
        features = "fp asimd evtstrm cpuid"
    return "".join(entry.format(number=n, cores=cores, features=features) for n in range(cores))
