"""What Bazel's errors in a step's log mean here, and what to do about them."""

from tfbuild.steps.workspace.excerpt import first_cause

_CAUSES = (
    (
        r"\bbazel(?:isk)?: (?:command )?not found|No such file or directory: 'bazel(?:isk)?'"
        r"|command 'bazel(?:isk)?' failed: No such file",
        "this step has no Bazel; a build gets it with --tool bazel",
    ),
)


def cause(lines: list[str]) -> str:
    """Empty if no error of a known kind is there."""
    return first_cause(_CAUSES, lines)
