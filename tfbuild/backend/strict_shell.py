"""Having a hook or a test command end at its first failure, wherever in the script that is."""

import re
import shlex

_READS_STATUS = re.compile(r"\$\?|\$\{\?\}|PIPESTATUS")
# Other pipes are often meant to outlive a failure, as in `yes | x` or `x 2>&1 | grep refused`.
_PIPES_TO_LOG = re.compile(r"(?<!\|)\|&?\s*(tee|tail|cat)\b")
# `[ -f x ] && y` only means "if".
_CONDITION = re.compile(r"\s*(\[|\(\(|!|(test|command|which|type|hash|grep|if|elif|while|until)\s)")
_WHOLE_CHAIN = re.compile(r"[^;#`]*&&[^;#`]*[^\s;#`\\&|({]\s*")


def strict(script: str) -> str:
    """With the same line numbers. A script that looks at exit statuses itself stays as it is."""
    if _READS_STATUS.search(script):
        return script
    options = "set -eo pipefail" if _PIPES_TO_LOG.search(script) else "set -e"
    return f"{options}; {_with_chains_checked(script)}"


def _with_chains_checked(script: str) -> str:
    """`set -e` passes over a line such as `cd tests && pytest` unless its last command fails."""
    if "<<" in script or "set +e" in script:
        return script
    lines = script.rstrip().split("\n")
    checked = []
    statement = ""  # with the earlier lines that this one continues
    for line in lines[:-1]:
        statement += line.removesuffix("\\") + " "
        if line.rstrip().endswith(("\\", "&&", "|")) or _has_open_quote(statement):
            checked.append(line)
            continue
        is_chain = _WHOLE_CHAIN.fullmatch(statement) and "||" not in statement
        is_checked = is_chain and not _CONDITION.match(statement)
        checked.append(f"{line} || exit" if is_checked else line)
        statement = ""
    return "\n".join([*checked, lines[-1]])


def _has_open_quote(text: str) -> bool:
    try:
        shlex.split(text, comments=text.lstrip().startswith("#"))
    except ValueError:
        return True
    return False
