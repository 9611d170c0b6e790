"""Checks of each ELF file on its own."""

import re
from collections.abc import Iterator, Sequence

from tfbuild.errors import abbreviate
from tfbuild.wheels import layout, musl, sbom
from tfbuild.wheels.elf import MAGIC, Elf
from tfbuild.wheels.findings import Expectations, Finding, error, warning
from tfbuild.wheels.policy import Policy, glibc_advice
from tfbuild.wheels.wheel import Wheel

_STACK_HINT = (
    "for nested functions and Fortran's internal procedures, compile with -ftrampoline-impl=heap; "
    "otherwise link with -Wl,-z,noexecstack"
)
_TAG_HINT = (
    "the tag is wrong; have the backend tag the wheel for one Python, or for abi3 compile every "
    "module with Py_LIMITED_API and name it NAME.abi3.so (py_limited_api=True in setuptools)"
)
_ARM64_PAGE = 1 << 16
_TAG_ARCH = re.compile(
    r"(?:\w*linux(?:_\d+_\d+|\d+)?)_(x86_64|aarch64|i686|armv7l|ppc64le|s390x|riscv64)"
)
_SUFFIX_ARCHS = {"i386": "i686", "arm": "armv7l", "powerpc64le": "ppc64le"}


def tagged_arch(wheel: Wheel) -> str | None:
    """The architecture that the file name claims, if it is for Linux."""
    matches = (_TAG_ARCH.fullmatch(tag.platform) for tag in wheel.name.tags)
    return min((match[1] for match in matches if match), default=None)


def check_binaries(
    wheel: Wheel, policies: Sequence[Policy], expected: Expectations
) -> Iterator[Finding]:
    yield from check_intact(wheel)
    arch = tagged_arch(wheel)
    for member in wheel.members:
        yield from _suffix(wheel, member, arch)
    for member, elf in wheel.elves.items():
        if arch and elf.arch != arch:
            report = (
                warning if elf.is_program and not _is_only_helper(wheel, member, arch) else error
            )
            message = f"{member} is {elf.arch} code; the tag says {arch}"
            yield report("architecture", message, "compile it with $CC, and ship no prebuilt file")
            continue
        yield from _loadable(member, elf, expected)
        yield from _python_api(wheel, member, elf)
        yield from _stable_abi(wheel, member, elf)
        for policy in policies:
            yield from _libc(member, elf, policy)
            yield from symbol_versions(member, elf, policy)
    yield from _gpu_architectures(wheel, expected)


def _is_only_helper(wheel: Wheel, member: str, arch: str) -> bool:
    """Whether a program is there to be run, and is not one of a set for several CPUs."""
    is_in_bin = layout.folder_of(member).rpartition("/")[2] in ("bin", "libexec")
    has_native = any(elf.is_program and elf.arch == arch for elf in wheel.elves.values())
    return is_in_bin and not has_native and not layout.is_for_tests(member)


def check_intact(wheel: Wheel) -> Iterator[Finding]:
    """Files that should be code and cannot be read as such."""
    for member, content in wheel.members.items():
        is_command = layout.folder_of(member) == layout.COMMANDS
        is_code = is_command or re.search(r"\.so(\.|$)", member)
        if member in wheel.damaged:
            report = error if is_code else warning
            yield report("architecture", f"{member} {wheel.damaged[member]}")
        elif member in wheel.elves:
            if wheel.elves[member].is_opaque:
                message = f"{member} has no section headers, so its libraries were not checked"
                yield warning("library", message)
        elif layout.abi_suffix(member) and tagged_arch(wheel):
            yield error("architecture", f"{member} is named as a module but is no shared object")
        elif member.endswith(".so") and MAGIC.startswith(content.head):
            yield error("architecture", f"{member} is empty or cut short")


def _suffix(wheel: Wheel, member: str, arch: str | None) -> Iterator[Finding]:
    suffix = layout.abi_suffix(member)
    abis = {tag.abi for tag in wheel.name.tags}
    if not suffix or not arch:
        return
    if suffix == "abi3" and all(re.fullmatch(r"cp\d+t", abi) for abi in abis):
        yield error("python-abi", f"{member} is abi3, which free-threaded Python cannot load")
    if named := re.fullmatch(r"cpython-(\w+)(?:-(\w+)-linux-\w+)?", suffix):
        if f"cp{named[1]}" not in abis:
            message = f"{member} is for cp{named[1]}; the tag says {', '.join(sorted(abis))}"
            is_for_one = all(abi.startswith("cp") for abi in abis)
            hint = "remove files left from other builds" if is_for_one else _TAG_HINT
            yield error("python-abi", message, hint)
        if named[2] and _SUFFIX_ARCHS.get(named[2], named[2]) != arch:
            yield error("architecture", f"{member} is named for {named[2]}; the tag says {arch}")


def _python_api(wheel: Wheel, member: str, elf: Elf) -> Iterator[Finding]:
    claims_any = all(tag.abi == "none" for tag in wheel.name.tags)
    is_named_for_one = layout.abi_suffix(member).startswith("cpython-")  # which is reported
    if claims_any and elf.python_imports and not elf.is_program and not is_named_for_one:
        message = f"{member} uses Python's C API, but the tag says that it needs no ABI"
        yield error("python-abi", message, _TAG_HINT)


def _loadable(member: str, elf: Elf, expected: Expectations) -> Iterator[Finding]:
    if elf.executable_stack and not elf.is_program:
        message = f"{member} asks for an executable stack, so glibc 2.41 and later refuse it"
        yield error("executable-stack", message, _STACK_HINT)
    if elf.arch == "aarch64" and elf.alignment < _ARM64_PAGE:
        message = f"{member} is aligned to {elf.alignment >> 10} KiB, too little for 64 KiB pages"
        yield error("alignment", message, "link with -Wl,-z,max-page-size=65536")
    if elf.x86_level > 1 and f"x86-64-v{elf.x86_level}" > expected.cpu_level:
        level = f"x86-64-v{elf.x86_level}"
        yield error("cpu-level", f"{member} needs {level}", f'declare it: cpu-level = "{level}"')
    for entry in elf.rpath:
        if not layout.is_relative(entry):
            message = f"{member} has the rpath {entry or '(empty)'}, which is not in the wheel"
            # Older repair tools left such entries in libraries that do not use them.
            report = warning if ".libs/" in member else error
            yield report("rpath", message, "remove it, or make it relative to $ORIGIN")


def _libc(member: str, elf: Elf, policy: Policy) -> Iterator[Finding]:
    """Whether the file was compiled and named for the tag's C library."""
    platform = policy.platform
    uses = list(filter(policy.is_of_other_libc, elf.needed))
    if platform.is_musl:
        # On ARM64, a libgcc_s has glibc's versions whichever libc it was compiled for.
        versioned = (each for each in elf.imports if not each.library.startswith("libgcc_s"))
        uses += [str(each) for each in versioned if each.version.startswith("GLIBC_")]
        if too_new := sorted(musl.TOO_NEW.intersection(each.name for each in elf.imports)):
            message = f"{member} uses {abbreviate(too_new)}, which musl has only from 1.2.5 on"
            yield error("symbol-version", message, "make the system call with syscall()")
    if uses:
        other = "glibc" if platform.is_musl else "musl"
        message = (
            f"{member} is for {other}: it needs {abbreviate(uses)}; the tag says {platform.tag}"
        )
        yield error("libc", message, "compile it with $CC, and ship no prebuilt file")
    # Before 3.11, a Python for musl has -gnu in its suffix too.
    if named := re.fullmatch(
        r"cpython-3(\d+)t?-\w+-linux-(gnu|musl)\w*", layout.abi_suffix(member)
    ):
        wanted = "musl" if platform.is_musl else "gnu"
        if named[2] != wanted and (int(named[1]) >= 11 or not platform.is_musl):
            message = (
                f"{member} is named for {named[2]}, so Python on {platform.libc.name} skips it"
            )
            yield error("libc", message, "name it with sysconfig's EXT_SUFFIX")


def symbol_versions(member: str, elf: Elf, policy: Policy) -> Iterator[Finding]:
    if too_new := policy.too_new_versions(elf):
        uses = [str(each) for each in policy.too_new_imports(elf)]
        named = {use.partition("@")[2] for use in uses}
        uses += [version for _, version in too_new if version not in named]
        yield error(
            "symbol-version",
            f"{member} needs {abbreviate(uses)}; the target is {policy.platform.libc}",
            f"avoid those symbols, or declare a newer glibc: {glibc_advice(elf.arch, too_new)}",
        )
    for library in elf.needed:
        if used := policy.forbidden_imports(elf, library):
            yield error(
                "symbol-version", f"{member} uses {abbreviate(used)}, which not every {library} has"
            )


def _stable_abi(wheel: Wheel, member: str, elf: Elf) -> Iterator[Finding]:
    minors = [tag.interpreter[3:] for tag in wheel.name.tags if tag.abi == "abi3"]
    used = elf.python_imports
    if not (used and minors and all(minor.isdecimal() for minor in minors)):
        return
    import abi3info  # type: ignore[import-untyped]

    stable = {symbol.name: item.added.minor for symbol, item in abi3info.FUNCTIONS.items()}
    stable |= {symbol.name: item.added.minor for symbol, item in abi3info.DATAS.items()}
    own = {name for other in wheel.elves.values() for name in other.exports.intersection(used)}
    oldest = min(map(int, minors))
    if outside := [name for name in used if name not in stable and name not in own]:
        message = f"{member} uses {abbreviate(outside)}, outside the stable ABI"
        yield error("stable-abi", message, "define Py_LIMITED_API, or drop the abi3 tag")
    if newer := [f"{name} (3.{stable[name]})" for name in used if stable.get(name, 0) > oldest]:
        message = f"{member} uses {abbreviate(newer)}; the tag says 3.{oldest}"
        yield error("stable-abi", message, "make the tag agree with Py_LIMITED_API")


def _gpu_architectures(wheel: Wheel, expected: Expectations) -> Iterator[Finding]:
    recorded = sbom.declared_gpu_architectures(wheel.metadata_files.get(sbom.FILE_NAME))
    declared = expected.gpu_architectures or recorded
    wanted = {code for each in declared for code in (each, each.replace("compute_", "sm_"))}
    # A bundled library is built for its own choice of GPUs.
    own = {member: code for member, code in wheel.gpu_code.items() if ".libs/" not in member}
    held = set().union(*own.values())
    if missing := sorted(wanted - held):
        yield error(
            "gpu-architectures",
            f"there is no GPU code for {', '.join(missing)}; "
            f"the wheel holds {', '.join(sorted(held)) or 'none'}",
            "have the build follow CUDAARCHS, or set cuda-arch to what it builds",
        )
    elif wanted and (extra := sorted(held - wanted)):
        yield warning("gpu-architectures", f"GPU code for {', '.join(extra)} was not declared")
