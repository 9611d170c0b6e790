"""Refusing a module whose init function was compiled for more than the declared CPU.

Other files may be, as a module can look at the CPU before it calls them.
"""

import re
import shlex
from collections.abc import Collection, Iterator, Set

from tfbuild.errors import abbreviate
from tfbuild.executors.base import Command
from tfbuild.steps.extension import step_extensions
from tfbuild.steps.workspace.compilers import traced
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain import paths
from tfbuild.wheels.findings import Finding, error, warning

# The compiler's macros for the instructions that it uses unasked, by the level that has them.
_MACROS = {
    "x86-64-v2": ("__SSE3__", "__SSSE3__", "__SSE4_1__", "__SSE4_2__", "__POPCNT__"),
    "x86-64-v3": (
        *("__AVX__", "__AVX2__", "__FMA__", "__F16C__"),
        *("__BMI__", "__BMI2__", "__LZCNT__", "__MOVBE__"),
    ),
    "x86-64-v4": ("__AVX512F__",),
    "armv8.1-a": ("__ARM_FEATURE_ATOMICS",),
    "armv8.2-a+fp16+dotprod": ("__ARM_FEATURE_DOTPROD", "__ARM_FEATURE_FP16_SCALAR_ARITHMETIC"),
    "armv8.2-a+sve": ("__ARM_FEATURE_SVE",),
    "armv9-a": ("__ARM_FEATURE_SVE2",),
}
# NumPy and current distributions ask for this much, so hardly a user lacks it.
_TOLERATED = "x86-64-v2"
_NAMES_A_CPU = re.compile(
    r"sse\d|avx|fma|simd|neon|sve|haswell|skylake|x86_64_v\d|armv\d|[._]v[234]\b", re.IGNORECASE
)
_ANSWER = "macros"


def check_cpu_level(
    space: Workspace, trace: Set[str], modules: Collection[str]
) -> Iterator[Finding]:
    """`modules` are the wheel's, by the names that import them."""
    flags_of = _flags_by_module(trace, modules, space.target.platform.arch)
    if not flags_of:
        return
    # The launcher adds the flags of `cpu-level` and `copt` to each of these commands.
    declared = _macros(space, "")
    levels = {flags: _level(_macros(space, flags) - declared) for flags in set(flags_of.values())}
    beyond = {name: flags for name, flags in flags_of.items() if levels[flags]}
    plain = [name for name in modules if name not in beyond]
    names_by_flags: dict[str, list[str]] = {}
    for name, flags in sorted(beyond.items()):
        if not _is_alternative(name, plain, modules):
            names_by_flags.setdefault(flags, []).append(name)
    for flags, names in names_by_flags.items():
        level = levels[flags]
        report = warning if level == _TOLERATED else error
        yield report(
            "cpu-level",
            f"{abbreviate(names)} is compiled with {flags}, so it crashes on a CPU below {level}",
            "give those flags only to files that are called after a check of the CPU; if all "
            f'your users have such a CPU, set cpu-level = "{level}"',
        )


def _flags_by_module(trace: Set[str], modules: Collection[str], arch: str) -> dict[str, str]:
    by_init = dict(line.partition(" ")[::2] for line in sorted(traced(trace, "cpu")))
    # Other compilers do not tell which module they make.
    of_parts = max(extension.cpu_flags(trace, arch) for extension in step_extensions())
    flags = {name: by_init.get(name.rpartition(".")[2], of_parts) for name in modules}
    return {name: words for name, words in flags.items() if words}


def _macros(space: Workspace, flags: str) -> set[str]:
    """Empty if the compiler does not take the flags."""
    command = shlex.join(["cc", "-dM", "-E", "-xc", "/dev/null", *flags.split()])
    script = f"{command} > {paths.STEP}/{_ANSWER} 2> /dev/null"
    space.execute(Command(("/bin/bash", "-c", script), log=space.log))
    return set(re.findall(r"#define (\w+)", space.read(_ANSWER)))


def _level(macros: Set[str]) -> str:
    """The highest that any of these belongs to; empty if none does."""
    levels = (level for level, names in reversed(_MACROS.items()) if not macros.isdisjoint(names))
    return next(levels, "")


def _is_alternative(name: str, plain: Collection[str], modules: Collection[str]) -> bool:
    """Whether the package has the module once for each CPU, and picks one when it is imported."""
    last = name.rpartition(".")[2]
    if sum(other.rpartition(".")[2] == last for other in modules) > 1:
        return True
    if _NAMES_A_CPU.search(name):
        return len(modules) > 1
    return any(name.startswith(f"{other}_") for other in plain)
