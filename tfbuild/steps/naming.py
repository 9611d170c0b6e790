"""A wheel's name and version, as its variant and the nightly settings change them."""

from packaging.utils import InvalidName, canonicalize_name
from packaging.version import InvalidVersion, Version

from tfbuild.backend.variables import fill
from tfbuild.errors import UsageError
from tfbuild.plan import Target
from tfbuild.settings.model import Settings


def identity(target: Target, name: str, version: str) -> tuple[str, str]:
    """The name and version that the target's wheel gets."""
    if target.mark == "name":
        name = f"{name}-{target.variant}"
    if target.settings.nightly:
        name, version = nightly(target.settings, name, version)
    if target.mark == "local":
        version = str(Version(f"{version}{'.' if '+' in version else '+'}{target.variant}"))
    return name, version


def nightly(settings: Settings, name: str, version: str) -> tuple[str, str]:
    """The name and version that the nightly templates give."""
    parsed = Version(version)
    fields = {
        "name": name,
        "version": parsed.public,
        "release": parsed.base_version,
        "date": settings.date,
    }
    name, version = (
        fill(each, fields, quote=False)
        for each in (settings.nightly_name, settings.nightly_version)
    )
    try:
        canonicalize_name(name, validate=True)
        return name, str(Version(version))
    except (InvalidName, InvalidVersion):
        raise UsageError(
            f"nightly-name and nightly-version give {name} {version}, which is not valid",
            "they may use {name}, {version}, {release} and {date}",
        ) from None
