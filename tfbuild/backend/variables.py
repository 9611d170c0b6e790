"""The variables that a step gets, as lines of shell in which users' text stays text."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping

from tfbuild.client_settings.model import without_login
from tfbuild.settings.kinds import Pairs
from tfbuild.settings.model import Settings

_EXPANSION = re.compile(r"\\\$|\$[A-Za-z_]\w*|\$\{[A-Za-z_]\w*\}|\$\(", re.ASCII)


def passed_in(settings: Settings, environ: Mapping[str, str], *, build: bool) -> dict[str, str]:
    """The host's variables that the settings let through."""
    names = [*settings.environment_pass, *(settings.action_env if build else ())]
    return {name: environ[name] for name in names if name in environ}


def exports(settings: Settings, environ: Mapping[str, str], *, build: bool) -> Iterator[str]:
    """Lines of shell that set a build's variables, or else the tests'."""
    passed = tuple(passed_in(settings, environ, build=False).items())
    pairs = settings.environment if build else settings.environment + settings.test_environment
    if not settings.allow_network:
        passed = _without_index_logins(passed)
        pairs = _without_index_logins(pairs)
    yield from _literal(dict(passed))
    for name, value in pairs:
        yield f"{name}={expanding(value)}; export {name}"
    if build:
        for entry in settings.action_env:
            yield from _action_env(entry, environ)


def sets_library_path(settings: Settings) -> bool:
    names = [name for name, _ in settings.environment + settings.test_environment]
    names += [entry.lstrip("=").partition("=")[0] for entry in settings.action_env]
    return "LD_LIBRARY_PATH" in (*names, *settings.environment_pass)


def _without_index_logins(pairs: Pairs) -> Pairs:
    """tfbuild has used them to resolve. A step without a network can only give them away."""
    return tuple(
        (name, without_login(value) if name.startswith(("PIP_", "UV_")) else value)
        for name, value in pairs
        if not re.fullmatch(r"UV_INDEX_\w+_(USERNAME|PASSWORD)", name)
    )


def _action_env(entry: str, environ: Mapping[str, str]) -> Iterable[str]:
    name, equals, value = entry.partition("=")
    if not name:  # =NAME
        return [f"unset {value}"]
    if equals:
        return _literal({name: value})
    return _literal({name: environ[name]}) if name in environ else [f"unset {name}"]


def _literal(variables: Mapping[str, str]) -> Iterable[str]:
    return (f"export {name}={shlex.quote(value)}" for name, value in variables.items())


def expanding(value: str) -> str:
    r"""One shell word in which only $NAME, ${NAME} and $(command) expand; \$ is a dollar."""
    word = ""
    while match := _EXPANSION.search(value):
        end = _closing_bracket(value, match.end()) if match[0] == "$(" else match.end()
        word += shlex.quote(value[: match.start()])
        if end is None or match[0] == "\\$":
            word = word + shlex.quote(match[0].lstrip("\\"))
            end = match.end()
        else:
            word += f'"{value[match.start() : end]}"'
        value = value[end:]
    return word + shlex.quote(value)


def _closing_bracket(value: str, start: int) -> int | None:
    depth = 1
    for token in re.finditer(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|[()]""", value[start:], re.DOTALL):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if depth == 0:
            return start + token.end()
    return None


def fill(text: str, places: Mapping[str, str], *, quote: bool = True) -> str:
    """Expands {project} and its like. Other braces, and the shell's ${name}, are left alone."""

    def value(match: re.Match[str]) -> str:
        if match[2] not in places or match[1] == "$":
            return match[0]
        if match[1] == "#":
            return match[0][1:]
        return shlex.quote(places[match[2]]) if quote else places[match[2]]

    return re.sub(r"([$#]?)\{(\w+)\}", value, text)
