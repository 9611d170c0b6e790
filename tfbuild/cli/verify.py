"""`tfbuild verify`."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from tfbuild.cli import options
from tfbuild.driver.request import check_waivers
from tfbuild.engines.machine import Machine
from tfbuild.settings.readers import Flag
from tfbuild.steps.build.verify import check_wheels
from tfbuild.toolchain.system_symbols import SystemSymbols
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
        check_waivers(settings)
        # The project's own cuda-arch says nothing of its CPU wheels, or of anyone else's.
        gpus = settings.cuda_arch if any(flag.spec.name == "cuda-arch" for flag in flags) else ()
        machine = Machine(settings, cache)
        system = SystemSymbols(machine.layers, machine.store)
        found = check_wheels(system, cache, settings, wheels, gpus)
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
            f"  {click.style(each.severity, fg=_COLOURS[each.severity])}: {each.message} "
            f"[{each.check}]"
        )
        if each.hint:
            click.echo(f"    hint: {each.hint}")
