"""The jobs in which cibuildwheel builds for `other-platforms`."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import resources

from tfbuild.driver.other_builds import committed_options
from tfbuild.driver.request import Request
from tfbuild.generate.runners import HOSTED, Row
from tfbuild.settings.cibuildwheel_builds import DESKTOP_PLATFORMS, Build
from tfbuild.settings.cibuildwheel_shell import quoted_assignment
from tfbuild.settings.model import Settings
from tfbuild.util import events

# A job's name and runner: by the system, or else by the platform.
_JOBS = {
    "macosx_x86_64": ("macos-intel", "macos-15-intel"),
    "win_arm64": ("windows-arm64", "windows-11-arm"),
    "macos": ("macos", "macos-15"),
    "windows": ("windows", "windows-2025"),
    "android": ("android", HOSTED["x86_64"]),
    "ios": ("ios", "macos-15"),
    "pyodide": ("pyodide", HOSTED["x86_64"]),
}
# The Linux runner that runs each of these CPUs' programs without an emulator.
_NATIVE_RUNNERS = HOSTED | {"i686": HOSTED["x86_64"], "armv7l": HOSTED["aarch64"]}
# What a runner's own Rust lacks.
_RUST_TARGETS = {
    "macosx_universal2": "x86_64-apple-darwin",
    "win32": "i686-pc-windows-msvc",
    "android_arm64_v8a": "aarch64-linux-android",
    "android_x86_64": "x86_64-linux-android",
    "ios_arm64_iphoneos": "aarch64-apple-ios",
    "ios_arm64_iphonesimulator": "aarch64-apple-ios-sim",
    "ios_x86_64_iphonesimulator": "x86_64-apple-ios",
    "pyodide_wasm32": "wasm32-unknown-emscripten",
}
# cibuildwheel's Linux images have no Rust, and rustup has none for musl on most CPUs.
_INSTALL_RUST = (
    'if [ -e /etc/alpine-release ] && ! uname -m | grep -Eq "x86_64|aarch64"; '
    "then apk add cargo; else curl -fsS https://sh.rustup.rs | "
    "CARGO_HOME=/usr/local sh -s -- -y --profile minimal --no-modify-path; fi"
)
_ONLY_IN_OWN_ROOTS = re.compile(r"\{(prefix|downloads)\}|TFBUILD_|/opt/(libraries|env|tools)\b")
_MANYLINUX2014_ARCHS = ("x86_64", "i686", "aarch64", "ppc64le", "s390x")


def rows(request: Request, builds: Sequence[Build]) -> Iterator[Row]:
    """Each names its builds, so that `publish` expects exactly what the jobs make."""
    jobs: dict[tuple[str, str], list[Build]] = {}
    for build in builds:
        on_linux = (build.system, _NATIVE_RUNNERS.get(build.arch, HOSTED["x86_64"]))
        job = _JOBS.get(build.system) or _JOBS.get(build.platform) or on_linux
        jobs.setdefault(job, []).append(build)
    for (name, runner), of_job in jobs.items():
        first = of_job[0]
        row: Row = {"name": name, "runner": runner, "platform": first.platform}
        row["archs"] = " ".join(dict.fromkeys(build.arch for build in of_job))
        row["build"] = " ".join(build.id for build in of_job)
        if first.platform == "linux" and first.arch not in _NATIVE_RUNNERS:
            row["emulated"] = True
        targets = {_RUST_TARGETS[each.system] for each in of_job if each.system in _RUST_TARGETS}
        if targets and "rust" in request.settings.language:
            row["rust"] = " ".join(sorted(targets))
        yield row


@dataclass(frozen=True)
class Cibuildwheel:
    """What all of its jobs have in common."""

    pins: list[str]
    variables: dict[str, str]
    package: str

    def command(self, output: str) -> str:
        return f"python -m cibuildwheel --output-dir {output} {shlex.quote(self.package)}"


def cibuildwheel(request: Request, builds: Sequence[Build]) -> Cibuildwheel:
    return Cibuildwheel(
        _pins(request, builds), _variables(request, builds), request.settings.package
    )


def pinned_packages() -> dict[str, str]:
    """By name: each line that installs cibuildwheel, with its hashes."""
    text = resources.files(__package__).joinpath("templates/cibuildwheel.txt").read_text()
    lines = (" ".join(line.split()) for line in text.replace("\\\n", "").splitlines())
    return {line.partition("==")[0]: line for line in lines}


def _pins(request: Request, builds: Sequence[Build]) -> list[str]:
    """uv has many hashes, so it is there only for a project that builds with it."""
    options = {each.platform: committed_options(request.project, each.platform) for each in builds}
    frontends = (options[each.platform].values("build-frontend", each.id) for each in builds)
    uses_uv = any("uv" in str(frontend) for frontend in frontends)
    return [line for name, line in pinned_packages().items() if uses_uv or name != "uv"]


def _variables(request: Request, builds: Sequence[Build]) -> dict[str, str]:
    """tfbuild's settings, where they undo none of the project's own for cibuildwheel."""
    own = request.config.own().resolve()
    on_linux = [build for build in builds if build.platform == "linux"]
    added = {
        "environment": _environment(own),
        "config-settings": shlex.join(f"{key}={value}" for key, value in own.config_settings),
        "before-all-linux": _rust_installer(request, on_linux),
    }
    added = {key: value for key, value in added.items() if value}
    found = {f"CIBW_{key.upper().replace('-', '_')}": value for key, value in added.items()}
    if added:
        found["CIBW_INHERIT"] = "; ".join(f"{key}: prepend" for key in added)
    _warn_of_lacking_packages(request, own, on_linux)
    return found | _tests(request, own, builds) | _images(request, own, on_linux)


def _is_set(request: Request, key: str, builds: Sequence[Build]) -> bool:
    """Whether the project sets it for cibuildwheel, for any of these builds."""
    platforms = {build.platform for build in builds}
    options = {platform: committed_options(request.project, platform) for platform in platforms}
    return any(options[build.platform].values(key, build.id) for build in builds)


def _environment(own: Settings) -> str:
    return " ".join(
        quoted_assignment(name, value)
        for name, value in own.environment
        if not _ONLY_IN_OWN_ROOTS.search(value)
    )


def _rust_installer(request: Request, on_linux: Sequence[Build]) -> str:
    if not on_linux or "rust" not in request.settings.language:
        return ""
    options = committed_options(request.project, "linux")
    hooks = (options.command(key, on_linux[0].id) for key in ("before-all", "before-build"))
    return "" if re.search(r"rust|\bcargo\b", str(list(hooks))) else _INSTALL_RUST


def _tests(request: Request, own: Settings, builds: Sequence[Build]) -> dict[str, str]:
    """A phone or a browser cannot run a desktop's test command."""
    platforms = dict.fromkeys(build.platform for build in builds)
    untested = [
        platform
        for platform in platforms
        if platform in DESKTOP_PLATFORMS
        and not _is_set(request, "test-command", [b for b in builds if b.platform == platform])
    ]
    values = {
        "CIBW_TEST_COMMAND": own.test_command,
        "CIBW_TEST_REQUIRES": shlex.join(own.test_requires),
        "CIBW_TEST_EXTRAS": ",".join(own.test_extras),
        "CIBW_TEST_GROUPS": " ".join(own.test_groups),
        "CIBW_TEST_SOURCES": shlex.join(own.test_sources),
        "CIBW_TEST_ENVIRONMENT": " ".join(
            quoted_assignment(*each) for each in own.test_environment
        ),
        "CIBW_BEFORE_TEST": own.before_test,
    }
    suffixes = [""] if untested == list(platforms) else [f"_{name.upper()}" for name in untested]
    return {
        name + suffix: value
        for suffix in suffixes
        for name, value in values.items()
        if value and own.test_command
    }


def _images(request: Request, own: Settings, on_linux: Sequence[Build]) -> dict[str, str]:
    """Those of glibc 2.17, if that is the project's. They lack the newer GraalPy."""
    images = {}
    for arch in _MANYLINUX2014_ARCHS if own.glibc == "2.17" else ():
        builds = [build for build in on_linux if build.system == f"manylinux_{arch}"]
        has_graalpy = any(build.group == "graalpy" for build in builds)
        if builds and not has_graalpy and not _is_set(request, f"manylinux-{arch}-image", builds):
            images[f"CIBW_MANYLINUX_{arch.upper()}_IMAGE"] = "manylinux2014"
    return images


def _warn_of_lacking_packages(request: Request, own: Settings, on_linux: Sequence[Build]) -> None:
    packages = own.library + own.tool
    if packages and on_linux and not _is_set(request, "before-all", on_linux):
        events.warn(
            f"cibuildwheel's Linux jobs do not get {', '.join(packages)}; if they need that, "
            "install it with before-all in [tool.cibuildwheel.linux]"
        )
