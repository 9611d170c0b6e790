"""Folders that are made once, checked before use and safely shared between runs."""

from tfbuild.cache.store import Cache, default_root, locked, start_time_if_running, try_lock

__all__ = ["Cache", "default_root", "locked", "start_time_if_running", "try_lock"]
