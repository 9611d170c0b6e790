"""The PIP_* and UV_* variables that a project's settings give its builds and tests.

Under cibuildwheel they steer the pip in the container. Here resolving happens outside.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

from tfbuild.client_settings.model import without_login
from tfbuild.settings.kinds import Pairs

_PLACES = re.compile(r"(PIP|UV)_((EXTRA_)?INDEX_URL|FIND_LINKS)|PIP_NO_INDEX|UV_(DEFAULT_)?INDEX")
_ALSO_READ = re.compile(
    r"PIP_(PRE|ONLY_BINARY)|UV_(PRERELEASE|NO_SOURCES|NO_BUILD(_PACKAGE)?|INDEX_\w+)"
    r"|(PIP|UV)_(BUILD_)?CONSTRAINT"
)
_NOT_FOLLOWED = re.compile(
    r"PIP_(NO_BINARY|TRUSTED_HOST|PROXY|CERT|CONFIG_FILE|REQUIREMENT|UPLOADED_PRIOR_TO)"
    r"|UV_(OVERRIDE|EXCLUDE|EXCLUDE_NEWER|RESOLUTION|NO_BINARY\w*|TORCH_BACKEND|CONFIG_FILE)"
)
_EXPANSION = re.compile(r"\\\$|\$\(pwd\)|\$\{(\w+)\}|\$(\w+)")
# A step starts in the project, which is also where relative paths start from.
_PROJECT = re.compile(r"(?:(?<=[\s,=])|\A)(?:file://)?(?:/project|\{project\})(?![^/\s,])")


@dataclass(frozen=True)
class ClientVariables:
    """Their values as the step's shell would make them, with paths from the project's root."""

    values: Mapping[str, str]
    written: Pairs  # the indexes as the settings have them, which is the same on every machine
    notes: tuple[str, ...]


def client_variables(pairs: Pairs, passed: tuple[str, ...], package: str) -> ClientVariables:
    """`pairs` are set in order, after the host's variables that are `passed`."""
    known = {name: os.environ[name] for name in passed if name in os.environ}
    for name, value in pairs:
        known[name] = _expanded(value, known)
    values = {}
    notes = []
    for name, value in known.items():
        is_read = _PLACES.fullmatch(name) or _ALSO_READ.fullmatch(name)
        if is_read and "$(" not in value:
            values[name] = _PROJECT.sub(".", value).replace("{package}", package)
        elif is_read:
            notes.append(f"not following {name} in `environment`: it runs a command; write it out")
        elif value and _NOT_FOLLOWED.fullmatch(name):
            notes.append(f"not following {name} in `environment`: tfbuild resolves outside builds")
    written = ((name, without_login(value)) for name, value in pairs if _PLACES.fullmatch(name))
    return ClientVariables(values, tuple(written), tuple(notes))


def _expanded(value: str, known: Mapping[str, str]) -> str:
    def replacement(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        if match[0] == "$(pwd)" or name == "PWD":
            return "/project"
        return known.get(name, "") if name else "$"

    return _EXPANSION.sub(replacement, value)
