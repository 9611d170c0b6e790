"""Hints for a command that missed a file which the checkout has, and its step did not get."""

import re

from tfbuild.plan import Target
from tfbuild.project.needs import RootKind
from tfbuild.project.snapshot import Snapshot
from tfbuild.resolve import before_all
from tfbuild.settings.fixes import hint_to_set
from tfbuild.steps.result import Failure

_COMPLAINT = re.compile(
    r".*(?:No such file|not found|No rule|does not (?:exist|appear)|No module).*"
)


def hint_for(failure: Failure, root: RootKind, target: Target, snapshot: Snapshot) -> str:
    """The failure's own, unless the checkout tells more."""
    if root == "before_all" and not target.shares_before_all:
        hidden = snapshot.files.keys() - before_all.named_files(target.settings, snapshot)
        words = set(
            re.findall(r"[\w+@-][\w.+@-]*", " ".join(_COMPLAINT.findall(failure.log_excerpt)))
        )
        words |= {f"{word}.py" for word in words}
        if any(not words.isdisjoint(name.split("/")) for name in hidden):
            return (
                "before-all sees only the project files that it names; list others in "
                "before-all-files"
            )
    header = re.match(r"the header (\S+) is missing", failure.hint)
    if header and snapshot.lacks_ignored(header[1]):
        return f"{header[0]}, as git ignores it; name it in `include`"
    # A library from elsewhere would build, and be another version than the project's own.
    empty = [name for name in snapshot.empty_submodules if name in failure.log_excerpt]
    if empty and root != "test":
        return f"the submodule {empty[0]} is empty; run `git submodule update --init --recursive`"
    module = re.match(r"(\w+) is not installed", failure.hint)
    if module and _is_in_checkout(module[1], snapshot):
        # A package of that name on an index would be a stranger's.
        if root == "test" and snapshot.folder_of(".") + f"{module[1]}.py" in snapshot.files:
            return f"{module[0]}; for a helper of the tests, " + hint_to_set(
                "test-sources", f"{module[1]}.py"
            )
        remedy = "name it in `test-sources`" if root == "test" else "put its folder on PYTHONPATH"
        return f"{module[0]}; if that is the project's own {module[1]}, {remedy}"
    return failure.hint


def _is_in_checkout(module: str, snapshot: Snapshot) -> bool:
    ends = (f"/{module}.py", f"/{module}/__init__.py", f"/{module}.pyx")
    return any(
        name.startswith(f"{module}/") or f"/{name}".endswith(ends) for name in snapshot.files
    )
