"""Starts the CUDA driver. If that fails, writes the reason to the named file and exits 1."""

import ctypes
import sys


def problem() -> str:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        return str(error)
    count = ctypes.c_int()
    status = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    if status:
        return f"it gave CUDA error {status}"
    return "" if count.value else "it found no device"


if __name__ == "__main__":
    if reason := problem():
        with open(sys.argv[1], "w", encoding="utf-8") as file:
            file.write(reason)
        sys.exit(1)
