"""Unix sockets."""

import os
import socket
from pathlib import Path


def listening_at(path: Path) -> socket.socket:
    """A socket's path may have about 100 bytes, and the cache's can be longer."""
    folder = os.open(path.parent, os.O_PATH)
    try:
        address = f"/proc/self/fd/{folder}/{path.name}"
        return socket.create_server(address, family=socket.AF_UNIX, backlog=socket.SOMAXCONN)
    finally:
        os.close(folder)
