"""What is undone when tfbuild ends. The command ends with `os._exit`, which skips `atexit`."""

import atexit
from contextlib import ExitStack

at_exit = ExitStack()
atexit.register(at_exit.close)
