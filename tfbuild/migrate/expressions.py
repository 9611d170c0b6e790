"""GitHub's ${{ }} expressions, as far as a workflow's own text decides their values."""

import json
import re
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

_EXPRESSION = re.compile(r"\$\{\{((?:'[^']*'|[^'])*?)\}\}")
_TOKEN = re.compile(r"'(?:[^']|'')*'|&&|\|\||[=!]=|[\w-]+|\S")
_LITERALS = {"true": True, "false": False, "null": None}


class Unknown(Exception):
    """The value is a secret's or a step's, or the expression cannot be read."""


def expand(text: str, contexts: Mapping[str, Any]) -> str:
    """The text with each expression's value in its place. Raises Unknown."""
    return _EXPRESSION.sub(lambda found: as_text(evaluate(found[1], contexts)), text)


def holds(condition: str, contexts: Mapping[str, Any]) -> bool:
    """Whether a step or a job with this `if` may run."""
    wrapped = _EXPRESSION.fullmatch(condition.strip())
    try:
        return _is_true(evaluate(wrapped[1] if wrapped else condition, contexts))
    except Unknown:
        return True


def evaluate(expression: str, contexts: Mapping[str, Any]) -> Any:
    """A context that is not given is unknown, and a name that one lacks is null."""
    parser = _Parser(expression, contexts)
    try:
        value = parser.either()
    except (LookupError, TypeError, ValueError, RecursionError):
        raise Unknown(expression) from None
    if parser.tokens or value is _UNKNOWN:
        raise Unknown(expression)
    return value


def as_text(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value)


def _is_true(value: object) -> bool:
    """Workflows are read with every scalar as text, so `false` is too."""
    return value not in (None, False, "", "false")


def _lower(value: object) -> str:
    return as_text(value).lower()


def _contains(whole: object, part: object) -> bool:
    return _lower(part) in (list(map(_lower, whole)) if isinstance(whole, list) else _lower(whole))


def _format(template: object, *values: object) -> str:
    return re.sub(r"\{(\d+)\}", lambda found: as_text(values[int(found[1])]), as_text(template))


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "contains": _contains,
    "startswith": lambda text, start: _lower(text).startswith(_lower(start)),
    "endswith": lambda text, end: _lower(text).endswith(_lower(end)),
    "format": _format,
    "join": lambda values, gap=",": gap.join(map(as_text, values)),
    "fromjson": json.loads,
}
_UNKNOWN = object()  # a value, since `false && secrets.X` is known


class _Parser:
    """Recursive descent, from the operator that binds least."""

    def __init__(self, expression: str, contexts: Mapping[str, Any]) -> None:
        self.tokens = deque(_TOKEN.findall(expression))
        self._contexts = contexts

    def _take(self, *wanted: str) -> str:
        return self.tokens.popleft() if self.tokens and self.tokens[0] in wanted else ""

    def _require(self, token: str) -> None:
        if not self._take(token):
            raise ValueError(token)

    def either(self) -> Any:
        value = self._both()
        while self._take("||"):
            other = self._both()
            value = value if _is_true(value) else other
        return value

    def _both(self) -> Any:
        value = self._comparison()
        while self._take("&&"):
            other = self._comparison()
            if value is _UNKNOWN and _is_true(other):
                continue
            value = other if _is_true(value) else value
        return value

    def _comparison(self) -> Any:
        value = self._term()
        if operator := self._take("==", "!="):
            other = self._term()
            if _UNKNOWN in (value, other):
                return _UNKNOWN
            return (_lower(value) == _lower(other)) == (operator == "==")
        return value

    def _term(self) -> Any:
        if self._take("!"):
            value = self._term()
            return value if value is _UNKNOWN else not _is_true(value)
        value = self._start()
        while opening := self._take(".", "["):
            key = self.tokens.popleft() if opening == "." else self.either()
            if opening == "[":
                self._require("]")
            value = _member(value, key)
        return value

    def _start(self) -> Any:
        token = self.tokens.popleft()
        if token == "(":
            value = self.either()
            self._require(")")
            return value
        if len(token) > 1 and token.startswith("'"):
            return token[1:-1].replace("''", "'")
        if token.isdigit():
            return token
        if self._take("("):
            return self._call(token.lower())
        return _LITERALS[token] if token in _LITERALS else self._contexts.get(token, _UNKNOWN)

    def _call(self, name: str) -> Any:
        arguments = []
        while not self._take(")"):
            arguments.append(self.either())
            self._take(",")
        if name not in _FUNCTIONS or _UNKNOWN in arguments:
            return _UNKNOWN
        return _FUNCTIONS[name](*arguments)


def _member(value: object, key: object) -> Any:
    if _UNKNOWN in (value, key):
        return _UNKNOWN
    if isinstance(value, list):
        return dict(enumerate(value)).get(int(as_text(key)))
    if not isinstance(value, dict):
        return None
    found = (item for name, item in value.items() if _lower(name) == _lower(key))
    return next(found, None)


def unknown_value() -> object:
    """For a member of a context whose value only a run would tell."""
    return _UNKNOWN
