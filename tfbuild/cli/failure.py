"""What the user is told of an exception that ends a command."""

import io
import tempfile
import traceback

import click

from tfbuild.cache.disk import from_os_error
from tfbuild.cli.console import show_error
from tfbuild.errors import Error, UsageError
from tfbuild.util.redaction import redact
from tfbuild.util.serialize import printable


def report(raised: Exception) -> int:
    """Returns the exit status."""
    if isinstance(raised, click.ClickException):
        shown = io.StringIO()
        raised.show(shown)
        click.echo(redact(shown.getvalue()), err=True, nl=False)
        return raised.exit_code
    error = _explained(raised)
    show_error(error.message, error.hint)
    return error.exit_status


def _explained(raised: Exception) -> Error:
    if isinstance(raised, Error):
        return raised
    if isinstance(raised, OSError):
        return from_os_error(raised)
    if isinstance(raised, MemoryError):
        return Error("tfbuild ran out of memory", "close other programs, or lower -j")
    if isinstance(raised, RecursionError):
        # Libraries that parse requirements, markers and JSON have no limit of their own.
        return UsageError(
            "an input is nested too deeply to read",
            "look for runaway brackets in the settings, the requirements or the metadata",
        )
    return Error(f"internal error: {type(raised).__name__}: {raised}", _save_traceback(raised))


def _save_traceback(raised: Exception) -> str:
    try:
        with tempfile.NamedTemporaryFile(prefix="tfbuild-", suffix=".txt", delete=False) as file:
            file.write(printable(redact("".join(traceback.format_exception(raised)))).encode())
    except OSError:
        return "this is a bug in tfbuild; please report it"
    return f"this is a bug in tfbuild; please report it with {file.name}"
