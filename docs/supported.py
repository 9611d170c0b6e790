"""The tables of reference/supported.md, from the code that plans and refuses targets."""

import re
from collections.abc import Iterable

from packaging.specifiers import SpecifierSet

from tfbuild.errors import UsageError
from tfbuild.plan import Target, plan
from tfbuild.platforms import CPUS, GLIBCS, MUSL, PYTHONS, Python
from tfbuild.settings.model import CI_SYSTEMS, EXECUTORS, OTHER_PLATFORMS
from tfbuild.settings.readers import read_table
from tfbuild.toolchain.pin_file import shipped_pins
from tfbuild.toolchain.toolchain import has_pinned_python, outline, package_sets

HOST = "x86_64"
LIBCS = {f"glibc {version}": {"glibc": version} for version in GLIBCS}
LIBCS[f"musl {MUSL}"] = {"libc": "musl"}
# Each with its settings, and the package whose version is shown.
LANGUAGES = {
    "C and C++, GCC": ({}, "gxx_impl"),
    "C and C++, clang": ({"compiler": "clang"}, "clang-"),
    "Fortran": ({"language": "fortran"}, "gfortran_impl"),
    "Rust": ({"language": "rust"}, "rust"),
    "CUDA 12": ({"cuda": "12"}, "cuda-version"),
    "CUDA 13": ({"cuda": "13"}, "cuda-version"),
    "Bazel": ({"tool": "bazel"}, ""),
    "conda-forge's libraries": ({"library": "yaml"}, ""),
}


def table(*rows: Iterable[str]) -> str:
    head, *body = map(list, rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *body))


def target_with(settings: dict[str, str]) -> Target | None:
    """None if tfbuild refuses it."""
    try:
        (target,) = plan(read_table({"py": "3.12", **settings}, "a table"), SpecifierSet(), HOST)
        outline(target, HOST)
    except UsageError:
        return None
    return target


def support(settings: dict[str, str], package: str) -> str:
    target = target_with(settings)
    if target is None:
        return "no"
    pins = [pin for each in package_sets(target, HOST) for pin in shipped_pins().get(each.name, ())]
    versions = (pin.parts[1] for pin in pins if package and pin.name.startswith(package))
    return next(versions, "yes")


def platforms() -> str:
    rows = []
    for arch in CPUS:
        pinned = [name for name in PYTHONS if has_pinned_python(Python(name), arch)]
        others = [name for name in PYTHONS if name not in pinned]
        rows.append([arch, ", ".join(pinned), ", ".join(others)])
    return table(["CPU", "CPython", "not pinned"], *rows)


def languages() -> str:
    rows = []
    for name, (settings, package) in LANGUAGES.items():
        row = [name]
        for libc in LIBCS.values():
            by_cpu = (support({**libc, **settings, "arch": arch}, package) for arch in CPUS)
            row.append(" / ".join(dict.fromkeys(by_cpu)))
        rows.append(row)
    return table(["", *LIBCS], *rows)


def choices() -> str:
    settings = {"executor": EXECUTORS, "ci": CI_SYSTEMS, "other-platforms": OTHER_PLATFORMS}
    rows = ([f"`{name}`", ", ".join(values)] for name, values in settings.items())
    return table(["setting", "can be"], *rows)


def with_tables(page: str) -> str:
    """Replaces the table below each marker."""
    for make in (platforms, languages, choices):
        marker = f"<!-- `make generate` writes this table: {make.__name__} -->\n\n"
        page = re.sub(rf"{re.escape(marker)}(\|.*\n)*", f"{marker}{make()}\n", page)
    return page
