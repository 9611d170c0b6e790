"""Ctrl-C and SIGTERM end a command in time, whichever thread the kernel hands them to.

Python runs handlers only in the main thread, which may be asleep on a lock, and a worker may be
stuck in a download. So a thread of its own hears of the signal, and sets a deadline.
"""

import os
import signal
import sys
import threading
import time
from contextlib import suppress

STATUS = 130
_ENDING = (signal.SIGINT, signal.SIGTERM)
_WAKE = signal.SIGURG
_GRACE_SECONDS = 1.5
_SHOW_CURSOR = b"\x1b[?25h"


def install() -> None:
    """Sets the signal handlers, and starts the thread that enforces the deadline."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    signal.signal(_WAKE, _do_nothing)
    signal.signal(signal.SIGTERM, _interrupt)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, _interrupt)
    threading.Thread(target=_watch, args=(reader,), daemon=True).start()


def _do_nothing(*_: object) -> None:
    pass


def _interrupt(*_: object) -> None:
    # A second Ctrl-C must not break into the clean-up of the first.
    for number in _ENDING:
        signal.signal(number, _do_nothing)
    raise KeyboardInterrupt


def _watch(reader: int) -> None:
    while os.read(reader, 1)[0] not in _ENDING:
        pass
    signal.pthread_kill(threading.main_thread().ident or 0, _WAKE)
    # If it is not loaded yet, nothing has been started.
    if cancel_all := getattr(sys.modules.get("tfbuild.util.process"), "cancel_all", None):
        cancel_all()
    time.sleep(_GRACE_SECONDS)
    # Children die with this process, and the next run removes its scratch folder.
    with suppress(OSError):
        os.write(2, (_SHOW_CURSOR if os.isatty(2) else b"") + b"interrupted\n")
    os._exit(STATUS)
