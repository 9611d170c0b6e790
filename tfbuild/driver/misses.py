"""Saying why a step must run: its action is compared with the last one for the same work."""

import msgspec

from tfbuild.cache import Cache
from tfbuild.files import write_atomically
from tfbuild.steps.action import Action
from tfbuild.util.digests import digest

# The words for an action's fields, where its own name will not do.
_WORDS = {
    "tfbuild": "tfbuild's version",
    "added_files": "the added locks",
    "before_all": "before-all",
    "source_date_epoch": "SOURCE_DATE_EPOCH",
    "gpu": "the GPU",
    "parts": "the options of the toolchain's parts",
}


def explain_miss(cache: Cache, project: str, action: Action) -> str:
    """It also records the action, for the next time."""
    record = cache.root / "last-inputs" / digest(project, action.target.id, action.step)
    now = named_inputs(action)
    try:
        last = msgspec.json.decode(record.read_bytes(), type=dict[str, str])
    except (OSError, ValueError, msgspec.DecodeError):
        last = {}
    write_atomically(record, msgspec.json.encode(now))
    if not last:
        return "this is the first time"
    if changed := sorted({name for name, _ in now.items() ^ last.items()}):
        return f"{', '.join(changed)} changed"
    return "the last attempt left nothing to reuse"


def named_inputs(action: Action) -> dict[str, str]:
    """A digest of each piece of the action, by the words that users know it by."""
    fields = msgspec.structs.asdict(action)
    del fields["target"], fields["source"], fields["variables"], fields["pins"], fields["trees"]
    pieces = {_WORDS.get(name, f"the {name}"): value for name, value in fields.items()}
    target = action.target
    pieces["the target"] = (target.id, target.mark)
    pieces["what the hooks ask for"] = target.needs
    pieces |= {f"the setting {name}": value for name, value in target.settings.show().items()}
    pieces |= {f"the variable {name}": value for name, value in action.variables.items()}
    requirements = (
        "the test requirements" if action.step.root == "test" else "the build requirements"
    )
    trees = {f"the {role}": key for role, key in action.trees.items()}
    prefixes = [trees.pop(name, None) for name in ("the requirements", "the target requirements")]
    pieces |= trees | {requirements: (action.pins, prefixes)}
    if source := action.source:
        pieces["the source"] = (source.files, source.subfolder, source.is_sdist)
        pieces["the git state"] = source.git
        pieces["the order of edits"] = source.edits
    return {name: digest(value) for name, value in pieces.items()}
