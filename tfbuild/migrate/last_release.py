"""The kinds of file in a project's latest release, and those that the next would lack."""

from collections.abc import Iterator, Sequence

from tfbuild.driver.other_builds import other_builds
from tfbuild.driver.request import Request
from tfbuild.errors import abbreviate
from tfbuild.platforms import platform_of
from tfbuild.release.published import Published, latest_release, published_files
from tfbuild.settings.cibuildwheel_builds import BUILDS, Build, python_of, system_of
from tfbuild.settings.load import network_of


def last_release(request: Request) -> list[Published]:
    """Empty if the index has none. Raises Error if it cannot be asked."""
    return latest_release(published_files(request.project.name, network_of(request.settings)))


def has_native_wheels(files: Sequence[Published]) -> bool:
    return any(tag.platform != "any" for file in files for tag in file.tags)


def builds_of(file: Published) -> list[Build]:
    """Those that make a wheel for its users; for an abi3 wheel, one for each Python."""
    served = [build for build in BUILDS if any(map(build.is_served_by, file.tags))]
    is_for_any_python = all(tag.abi == "none" for tag in file.tags)
    return [build for build in served if not (is_for_any_python and build.group)]


def was_built_on_glibc_2_17(files: Sequence[Published]) -> bool:
    """auditwheel keeps the tag of the image, so a wheel without a later one was built there."""
    for file in files:
        platforms = list(filter(None, (platform_of(tag.platform) for tag in file.tags)))
        is_for_cpython = any(tag.interpreter.startswith(("cp", "py")) for tag in file.tags)
        is_old = all(each.libc.legacy_policy and each.arch == "x86_64" for each in platforms)
        if platforms and is_for_cpython and is_old:
            return True
    return False


def coverage(request: Request, files: Sequence[Published]) -> Iterator[str]:
    """Lines that say how much of that release the next one has, and name the rest."""
    planned = {*request.whole_matrix(), *(build.id for build in other_builds(request))}
    lost: dict[str, list[str]] = {}
    for file in files:
        if reason := _why_lost(request, file, planned):
            lost.setdefault(reason, []).append(_kind(file))
    kept = len(files) - sum(map(len, lost.values()))
    name = f"{request.project.name} {files[0].version}"
    yield f"the next release has a file for {kept} of the {len(files)} in {name}"
    for reason, kinds in lost.items():
        yield f"  - lost, as {reason}: {_grouped(kinds)}"


def _why_lost(request: Request, file: Published, planned: set[str]) -> str:
    if not file.tags:
        return "" if request.settings.sdist else "`sdist` is off"
    builds = builds_of(file)
    if any(build.id in planned for build in builds):
        return ""
    if not has_native_wheels([file]):
        return "tfbuild makes no pure wheel"
    if not builds:
        return "neither tfbuild nor cibuildwheel builds them"
    if not any(build.is_allowed_by(request.project.requires_python) for build in builds):
        return "requires-python leaves them out"
    return "the project's settings leave them out"


def _kind(file: Published) -> str:
    if not file.tags:
        return "the sdist"
    tag = min(file.tags, key=str)
    return f"{python_of(tag)}-{system_of(tag.platform)}"


def _grouped(kinds: Sequence[str]) -> str:
    """Such as `cp38 on win32, win_amd64; pp38 on win_amd64`."""
    by_python: dict[str, list[str]] = {}
    for kind in dict.fromkeys(kinds):
        by_python.setdefault(kind.partition("-")[0], []).append(kind.partition("-")[2])
    return "; ".join(
        f"{python} on {abbreviate(systems, 20)}" if systems[0] else python
        for python, systems in by_python.items()
    )
