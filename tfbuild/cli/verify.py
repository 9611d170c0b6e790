import json
from dataclasses import asdict
from pathlib import Path

import click

from tfbuild.backend.session import Session
from tfbuild.cli import options
from tfbuild.pipeline.check import check_wheels
from tfbuild.pipeline.request import check_waivers
from tfbuild.settings.readers import Flag
from tfbuild.wheels.findings import Finding

_COLOURS = {"error": "red", "warning": "yellow", "waived": "cyan"}


@options.settings_command("verify", "check", "cuda-arch", "cpu-level", *options.NETWORK)
@options.wheels_argument
@options.json_option
def command(wheels: tuple[Path, ...], as_json: bool, flags: list[Flag]) -> int:
    """Report all that would make pip, PyPI or the loader reject each WHEEL, whoever built it.

    Example: tfbuild verify dist/*.whl --max-size 50MB
    """
    settings = options.settings_here("verify", flags)
    check_waivers(settings)
    gpus = settings.cuda_arch if any(flag.spec.name == "cuda-arch" for flag in flags) else ()
    with options.working() as cache, Session(None, settings, cache) as session:
        found = check_wheels(session, wheels, gpus)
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
    return all(each.severity != "error" for each in findings)


def _show(path: Path, findings: list[Finding]) -> None:
    click.echo(f"{path.name}: {'ok' if _is_ok(findings) else 'rejected'}")
    for each in findings:
        click.echo(
            f"  {click.style(each.severity, fg=_COLOURS[each.severity])}: {each.message} [{each.check}]"
        )
        if each.hint:
            click.echo(f"    hint: {each.hint}")
