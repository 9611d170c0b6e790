"""What an old step built, and with which of cibuildwheel's options."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from tfbuild.driver.other_builds import cibuildwheel_folders
from tfbuild.migrate.old_workflows import OldStep, words_of
from tfbuild.project.metadata import Project
from tfbuild.settings.cibuildwheel_builds import (
    BUILDS,
    CPYTHONS,
    USUAL_ARCHS,
    Build,
    Selection,
    architectures,
)
from tfbuild.settings.cibuildwheel_sources import OptionLevels, options_in
from tfbuild.settings.config import matches

_SELECTING = ("build", "skip", "enable", "archs", "platform")
# They are about one run, and cibuildwheel's table has no key for them.
_NOT_KEYS = re.compile(r"output-dir|allow-empty|cache-path|debug-.*|log-fold-mode|project-.*")
_RETIRED_KEYS = ("free-threaded-support", "prerelease-pythons")
_FOR_COMPILERS = re.compile(r"MACOSX_DEPLOYMENT_TARGET|RUSTFLAGS|C(XX)?FLAGS|LDFLAGS|PYO3_\w+")
_NATIVE = {
    "linux": ("x86_64", "aarch64"),
    "macos": ("x86_64", "arm64"),
    "windows": ("AMD64", "ARM64"),
}
_WITH_VALUE = ("--archs", "--platform", "--only", "--enable", "--config-file", "--output-dir")
# By how a Rust target begins: its CPU on Linux, on macOS and on Windows.
_RUST_CPUS = {
    "x86_64|x64": ("x86_64", "x86_64", "AMD64"),
    "x86|i686": ("i686", "", "x86"),
    "aarch64|arm64": ("aarch64", "arm64", "ARM64"),
    "armv7": ("armv7l", "", ""),
    "ppc64le|powerpc64le": ("ppc64le", "", ""),
    "s390x": ("s390x", "", ""),
    "riscv64": ("riscv64", "", ""),
    "universal2": ("", "universal2", ""),
}


@dataclass
class OldJob:
    """Builds that had the same options. `own` are settings that only tfbuild has."""

    platform: str
    builds: list[Build]
    options: dict[str, str] = field(default_factory=dict)
    skip: list[str] = field(default_factory=list)
    own: dict[str, str] = field(default_factory=dict)
    unread: list[str] = field(default_factory=list)


def package_of(step: OldStep) -> str | None:
    """The folder in the repository that it builds; None for an sdist."""
    if step.tool == "maturin":
        return posixpath.normpath(step.folder)
    package = step.inputs.get("package-dir") or _flags(step.arguments).get("", ".")
    is_sdist = re.search(r"\.tar\.gz|[*$]", package)
    return None if is_sdist else posixpath.normpath(posixpath.join(step.folder, package))


def old_job(step: OldStep, project: Project) -> OldJob:
    job = _of_maturin(step) if step.tool == "maturin" else _of_cibuildwheel(step, project)
    passed = job.options.get("environment-pass", "").split()
    job.unread += (
        f"{name} is set for the build; if it still should be, put it in `environment`"
        for name in step.variables
        if name in passed or _FOR_COMPILERS.fullmatch(name)
    )
    job.unread = [f"{step.file}: {text}" for text in job.unread]
    return job


def _flags(arguments: Sequence[str]) -> dict[str, str]:
    """cibuildwheel's, by name; the package has the empty name."""
    found = {}
    words = iter(arguments)
    for word in words:
        flag, equals, value = word.partition("=")
        if flag in _WITH_VALUE:
            found[flag[2:]] = value if equals else next(words, "")
        elif not word.startswith("-"):
            found[""] = word
    return found


def _of_cibuildwheel(step: OldStep, project: Project) -> OldJob:
    given = _flags(step.arguments) | {name: value for name, value in step.inputs.items() if value}
    only = [build for build in BUILDS if build.id == given.get("only")]
    platform = given.get("platform") or step.variables.get("CIBW_PLATFORM", "")
    if only or platform not in USUAL_ARCHS:
        platform = only[0].platform if only else step.platform
    # An empty variable comes from a matrix that has no value for this row.
    variables = {name: value for name, value in step.variables.items() if value}
    variables["CIBW_ENABLE"] = f"{variables.get('CIBW_ENABLE', '')} {given.get('enable', '')}"
    levels = OptionLevels(cibuildwheel_folders(project), variables, platform)
    native = _NATIVE[platform][step.is_arm] if platform in _NATIVE else USUAL_ARCHS[platform]
    names = [given["archs"]] if "archs" in given else levels.patterns("archs")
    selected = Selection(levels).builds(architectures(names, platform, native))
    job = OldJob(platform, only if "only" in given else selected, skip=levels.patterns("skip"))
    for name, key in options_in(variables, platform):
        if key not in (*_SELECTING, *_RETIRED_KEYS) and not _NOT_KEYS.fullmatch(key):
            job.options[key] = variables[name]
    if "config-file" in given and not given["config-file"].endswith(
        ("cibuildwheel.toml", "pyproject.toml")
    ):
        job.unread.append(f"{given['config-file']} is not read; rename it to cibuildwheel.toml")
    return job


def _of_maturin(step: OldStep) -> OldJob:
    inputs = step.inputs
    target = inputs.get("target", "")
    policy = inputs.get("manylinux", "")
    arguments = _maturin_flags(words_of(inputs.get("args", "")))
    job = OldJob(step.platform, [])
    if inputs.get("command", "build") not in ("build", "publish"):
        return job
    job.builds = list(_maturin_builds(step, arguments.get("interpreter", [])))
    if not any(_maturin_builds(step, interpreters=[])):
        job.unread.append(f"cibuildwheel has no build for the target {target}")
    features = [word for each in arguments.get("features", []) for word in re.split("[, ]", each)]
    passed = [f"--features={','.join(features)}"] if features else []
    passed += [f"--{name}" for name in ("all-features", "no-default-features") if name in arguments]
    passed += [f"--profile={name}" for name in arguments.get("profile", [])]
    if passed:
        job.options["config-settings"] = shlex.quote(f"build-args={' '.join(passed)}")
    if step.platform == "linux" and inputs.get("before-script-linux"):
        job.options["before-all"] = inputs["before-script-linux"]
    if re.fullmatch(r"1\.\d+(\.\d+)?", inputs.get("rust-toolchain", "")):
        job.own["rust"] = inputs["rust-toolchain"]
    is_manylinux = any(build.system.startswith("manylinux") for build in job.builds)
    if is_manylinux and policy in ("", "auto", "2014", "manylinux2014", "2_17"):
        job.own["glibc"] = "2.17"
    if inputs.get("container", "off") not in ("", "off", "auto"):
        job.unread.append(f"the container {inputs['container']} is not used; see `library`")
    return job


def _maturin_flags(words: Sequence[str]) -> Mapping[str, list[str]]:
    """Each flag's values, by its long name."""
    found: dict[str, list[str]] = {}
    values: list[str] = []
    for word in words:
        if word.startswith("-"):
            flag, _, value = word.lstrip("-").partition("=")
            values = found.setdefault({"i": "interpreter", "F": "features"}.get(flag, flag), [])
            values += [value] if value else []
        else:
            values.append(word)
    return found


def _maturin_builds(step: OldStep, interpreters: Sequence[str]) -> Iterator[Build]:
    target = step.inputs.get("target") or ("aarch64" if step.is_arm else "x86_64")
    column = list(_NATIVE).index(step.platform)
    cpus = (cpus for start, cpus in _RUST_CPUS.items() if re.match(start, target))
    arch = next(cpus, ("",) * 3)[column]
    is_musl = "musl" in target + step.inputs.get("manylinux", "")
    named = re.findall(r"(pypy|graalpy)?(?:python)?-?3\.(\d+t?)", " ".join(interpreters))
    prefixes = {"": "cp3{}", "pypy": "pp3{}", "graalpy": "gp3{}_*"}
    pythons = [prefixes[kind].format(minor) for kind, minor in named] or CPYTHONS
    if re.search("android|ios|wasm", target):
        return
    for build in BUILDS:
        is_same_system = (build.platform, build.arch) == (step.platform, arch)
        if (
            is_same_system
            and ("musl" in build.system) == is_musl
            and matches(pythons, build.python)
        ):
            yield build
