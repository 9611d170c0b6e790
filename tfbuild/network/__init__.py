"""Reaching servers from outside the sandbox: certificates, logins, retries and downloads."""

from tfbuild.network.downloads import Network, fetch, offline_error

__all__ = ["Network", "fetch", "offline_error"]
