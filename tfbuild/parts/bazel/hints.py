"""What Bazel's errors in a step's log mean here, and what to do about them."""

HINTS = (
    (
        r"\bbazel(?:isk)?: (?:command )?not found|No such file or directory: 'bazel(?:isk)?'"
        r"|command 'bazel(?:isk)?' failed: No such file",
        "this step has no Bazel; a build gets it with --tool bazel",
    ),
)
