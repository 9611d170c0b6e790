"""uv, which resolves and fetches Python packages outside the sandbox."""

from tfbuild.uv.client import pip, platform_option
from tfbuild.uv.failures import client_error

__all__ = ["client_error", "pip", "platform_option"]
