"""Python modules of a shipped package that the source has and the wheel lacks.

Projects leave out tests, tools and other systems' code on purpose, so a module counts as lost only
if the wheel's code needs it, or if nothing suggests such a purpose.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping, Set
from fnmatch import fnmatchcase

from tfbuild.errors import abbreviate
from tfbuild.steps.build.packages import NamedFiles
from tfbuild.wheels import layout, python_source
from tfbuild.wheels.findings import Finding, error

CHECK = "missing-file"
WAIVE = f'if it is left out on purpose, set waive = "{CHECK}"'
_NOT_FOR_USERS = re.compile(
    r"(^|[_.])(bench\w*|docs?|examples?|samples?|demos?|tools?|scripts?|dev\w*|build\w*|setup\w*"
    r"|gen|generat\w+|codegen|make\w*|src|templates?|experimental|contrib|vendor\w*|fuzz\w*"
    r"|win|win32|windows|nt|mac|macos|osx|darwin|py2\w*|pypy|jython|emscripten)($|[_.])",
    re.IGNORECASE,
)
_EXCLUSION = re.compile(r"(?i:exclude|prune)[^\])]{0,1000}")


def check_modules(
    source: NamedFiles, wheel: NamedFiles, folders: Mapping[str, str]
) -> Iterator[Finding]:
    """`folders` has the source's folder of each package."""
    shipped = {module_of(name) for name in wheel.names if name.endswith((".py", ".pyc", ".so"))}
    absent = {
        module: name
        for package, folder in folders.items()
        for name in source.names
        if name.startswith(f"{folder}/") and name.endswith(".py")
        if (module := module_of(package + name.removeprefix(folder))) not in shipped
        if _is_importable(module) and not layout.is_for_tests(module)
    }
    # A folder imports without its __init__.py, so one that has no code is no loss.
    parents = {posixpath.dirname(name).replace("/", ".") for name in wheel.names}
    missing = {
        module: name
        for module, name in absent.items()
        if module not in parents or python_source.has_code(source.read(name))
    }
    if not missing:
        return
    needed = imported_by(wheel, missing.keys())
    lost = {
        module
        for module, name in missing.items()
        if module in needed or _looks_forgotten(module, name, source, shipped)
    }
    if outermost := sorted(each for each in lost if each.rpartition(".")[0] not in lost):
        yield error(
            CHECK,
            f"the wheel lacks {abbreviate(outermost)}, which the source has",
            "add it to the backend's list of packages or files (setuptools finds subpackages with "
            f'include = ["NAME*"]); {WAIVE}',
        )


def module_of(path: str) -> str:
    """The name that imports an installed file."""
    folder, file = posixpath.split(path)
    name = posixpath.join(folder, file.partition(".")[0])
    return name.replace("/", ".").removesuffix(".__init__")


def _is_importable(module: str) -> bool:
    return all(map(str.isidentifier, module.split(".")))


def imported_by(wheel: NamedFiles, modules: Set[str]) -> set[str]:
    """Those of `modules` that the wheel's code, tests aside, cannot do without."""
    words = "|".join({re.escape(module.rpartition(".")[2]) for module in modules})
    mention = re.compile(rf"\b({words})\b".encode())
    found: set[str] = set()
    for name in wheel.names:
        is_for_users = not (layout.is_for_tests(name) or name.endswith("/setup.py"))
        if name.endswith(".py") and is_for_users and mention.search(text := wheel.read(name)):
            package = posixpath.dirname(name).replace("/", ".")
            found.update(python_source.required_imports(text, package))
    return found & modules


def _looks_forgotten(module: str, name: str, source: NamedFiles, shipped: Set[str]) -> bool:
    is_package = name.endswith("/__init__.py")
    parent = module.rpartition(".")[0]
    if is_package and any(each.startswith(f"{module}.") for each in shipped):
        return python_source.has_code(source.read(name))  # the wheel has some of the package
    folder = posixpath.dirname(name)
    holder = posixpath.dirname(folder) if is_package else folder
    if f"{holder}/__init__.py" not in source.names:
        return False
    is_reachable = any(f"{each}.".startswith(f"{parent}.") for each in shipped)
    last = module.rpartition(".")[2]
    if not is_reachable or last.startswith("_") or _NOT_FOR_USERS.search(module.partition(".")[2]):
        return False
    if _is_excluded(module, source):
        return False
    if is_package:
        inside = (each for each in source.names if each.startswith(f"{folder}/"))
        return any(
            python_source.has_code(source.read(each)) for each in inside if each.endswith(".py")
        )
    # A build runs or imports the files that it names and does not ship.
    is_named = re.search(rf"\b{last}\b", source.build_scripts)
    return not is_named and "__main__" not in source.text(name)


def _is_excluded(module: str, source: NamedFiles) -> bool:
    """Whether a list of exclusions in the build's files seems to name it."""
    lists = " ".join(_EXCLUSION.findall(source.build_scripts))
    words = {word.replace("/", ".").removesuffix(".py") for word in re.findall(r"[\w.*/]+", lists)}
    patterns = {word.strip("*.") for word in words} - {"", module.partition(".")[0]}
    return any(
        fnmatchcase(f".{module}", f"*.{pattern}") or pattern.endswith(f".{module}")
        for pattern in patterns
    )
