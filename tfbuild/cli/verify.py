"""`tfbuild verify`."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from tfbuild.cli import options
from tfbuild.driver.verify import verify_wheels
from tfbuild.settings.readers import Flag
from tfbuild.wheels.findings import Finding

_COLOURS = {"error": "red", "warning": "yellow", "waived": "cyan"}


@options.settings_command("verify")
@options.wheels_argument
@options.json_option
def command(wheels: tuple[Path, ...], as_json: bool, flags: list[Flag]) -> int:
    """Report all that would make pip, PyPI or the loader reject each WHEEL, whoever built it.

    Example: tfbuild verify dist/*.whl --max-size 50MB
    """
    with options.open_cache() as cache:
        settings = options.config_of(Path(), "verify", flags, cache).resolve()
        found = verify_wheels(wheels, settings, flags, cache)
    if as_json:
        entries = [
            {"wheel": path.name, "ok": _is_ok(findings), "findings": list(map(asdict, findings))}
            for path, findings in found.items()
        ]
        click.echo(json.dumps({"wheels": entries, "waived": settings.waive}, indent=1))
    else:
        for path, findings in found.items():
            _show(path, findings)
    return 0 if all(map(_is_ok, found.values())) else 1


def _is_ok(findings: list[Finding]) -> bool:
    return all(finding.severity != "error" for finding in findings)


def _show(path: Path, findings: list[Finding]) -> None:
    click.echo(f"{path.name}: {'ok' if _is_ok(findings) else 'rejected'}")
    for each in findings:
        click.echo(
            f"  {click.style(each.severity, fg=_COLOURS[each.severity])}: {each.message} "
            f"[{each.check}]"
        )
        if each.hint:
            click.echo(f"    hint: {each.hint}")
