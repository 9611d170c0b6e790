"""uv, which resolves and fetches Python packages outside the sandbox."""

from tfbuild.uv.client import default_index, pip, platform_option
from tfbuild.uv.failures import client_error

__all__ = ["client_error", "default_index", "pip", "platform_option"]
