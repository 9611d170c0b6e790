"""Having a hook or a test command end at its first failure, wherever in the script that is."""

import re

_READS_STATUS = re.compile(r"\$\?|\$\{\?\}|PIPESTATUS")
# Other pipes are often meant to outlive a failure, as in `yes | x` or `x 2>&1 | grep refused`.
_PIPES_TO_LOG = re.compile(r"(?<!\|)\|&?\s*(tee|tail|cat)\b")
_QUOTED_OR_COMMENT = re.compile(
    r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|`[^`]*`|(?<![^\s;])#[^\n]*""", re.DOTALL
)
_STATEMENT = re.compile(r"(?:(?:&&|\|)\s*|[^;\n])+")
# `[ -f x ] && y` only means "if".
_CONDITION = re.compile(r"\s*((then|else|do|\{)\s+)?(\[|!|(test|command|which|type|hash|grep)\s)")
# The statement handles its failure, or goes on after the line or the semicolon.
_NO_PLAIN_CHAIN = re.compile(r"\|\||(?<!\S)(if|elif|for|while|until|case|\{)(?!\S)|&\s*$")


def strict(script: str) -> str:
    """With the same line numbers. A script that looks at exit statuses itself stays as it is."""
    if _READS_STATUS.search(script):
        return script
    options = "set -eo pipefail" if _PIPES_TO_LOG.search(script) else "set -e"
    return f"{options}; {_with_chains_checked(script)}"


def _with_chains_checked(script: str) -> str:
    """`set -e` passes over `cd tests && pytest` unless it is the last command that fails."""
    code = _QUOTED_OR_COMMENT.sub(_blanked, script)
    if any(syntax in code for syntax in ("<<", "((", "set +e")):
        return script
    statements = [each for each in _STATEMENT.finditer(code) if each[0].strip()]
    for statement in reversed(statements[:-1]):
        if _is_plain_chain(statement[0]):
            end = statement.start() + len(statement[0].rstrip())
            script = f"{script[:end]} || exit{script[end:]}"
    return script


def _blanked(match: re.Match[str]) -> str:
    """Text of the same length that has no syntax."""
    is_space = match[0].startswith(("#", "\\\n"))
    return (" " if is_space else "x") * len(match[0])


def _is_plain_chain(statement: str) -> bool:
    is_balanced = statement.count("(") == statement.count(")")
    is_whole = is_balanced and statement.rfind("(") <= statement.rfind(")")
    is_other = _CONDITION.match(statement) or _NO_PLAIN_CHAIN.search(statement)
    return "&&" in statement and is_whole and not is_other
