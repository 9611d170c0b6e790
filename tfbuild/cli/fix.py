"""`tfbuild wheel --fix`, and what it says at the end."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from tfbuild.cache import Cache
from tfbuild.cli.summary import show_summary
from tfbuild.driver.manifest import Manifest
from tfbuild.migrate.fix import Fixer
from tfbuild.settings.readers import Flag
from tfbuild.util.redaction import redact
from tfbuild.wheels import sbom
from tfbuild.wheels.wheel import read_sbom


def build_with_fixes(
    source: Path, flags: list[Flag], cache: Cache, only: Sequence[str], output: Path, as_json: bool
) -> int:
    """Returns the exit status."""
    fixer = Fixer(source, flags, cache)
    manifest = fixer.build(only)
    status = show_summary(manifest, output, source, [*flags, *fixer.flags], as_json)
    lines = [f"saved in [tool.tfbuild]: {fix.setting} {fix.value}" for fix in fixer.saved]
    if fixer.flags:
        lines.append(f"to build it so again, add: {fixer.command_line()}")
    changed = [fix.setting for fix in fixer.saved] + [flag.spec.name for flag in fixer.flags]
    if not all(name.startswith("test-") for name in changed):
        lines += _bundled(manifest, output)
    for line in lines:
        click.echo(redact(line), err=as_json)
    return status


def _bundled(manifest: Manifest, output: Path) -> Iterator[str]:
    licenses: dict[str, str] = {}
    for result in manifest.targets:
        if result.wheel:
            licenses |= sbom.shipped_licenses(read_sbom(output / result.wheel))
    if licenses:
        yield "the wheels now bundle these; see that you may ship them under their licences:"
        yield from (f"  {name}: {license}" for name, license in sorted(licenses.items()))
