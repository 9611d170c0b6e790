"""The settings described for editors and for the manual."""

from tfbuild.settings.model import Spec, specs


def _described(spec: Spec) -> dict[str, object]:
    return {"description": spec.help, "default": spec.kind.show(spec.default)} | spec.kind.schema()


def schema() -> dict[str, object]:
    """The JSON schema of `[tool.tfbuild]`."""
    settings = {name: {"$ref": f"#/$defs/{name}"} for name in specs()}
    table = {"type": "object", "additionalProperties": False, "properties": settings}
    nested = {
        "variants": {
            "description": "Named sets of settings.",
            "type": "object",
            "additionalProperties": table,
        },
        "overrides": {
            "description": "Settings for the targets that `select` matches.",
            "type": "array",
            "items": table | {"required": ["select"]},
        },
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "tool.tfbuild",
        **table,
        "properties": settings | nested,
        "$defs": {name: _described(spec) for name, spec in specs().items()},
    }
