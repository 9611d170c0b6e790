"""Gives `time` its tzset, which conda-forge's cross-compiled ARM64 Pythons lack."""

import time

_HALF_A_YEAR = 182 * 24 * 3600


def tzset() -> None:
    """Has the C library read TZ again, and sets the module's values as CPython does."""
    import ctypes

    ctypes.CDLL(None).tzset()
    january = time.mktime((time.localtime().tm_year, 1, 1, 0, 0, 0, 0, 0, -1))
    seasons = (time.localtime(january), time.localtime(january + _HALF_A_YEAR))
    standard, summer = sorted(seasons, key=lambda moment: moment.tm_gmtoff)
    time.timezone = -standard.tm_gmtoff
    time.altzone = -summer.tm_gmtoff
    time.daylight = int(time.timezone != time.altzone)
    time.tzname = (standard.tm_zone, summer.tm_zone)


if not hasattr(time, "tzset"):
    time.tzset = tzset
