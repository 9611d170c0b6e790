"""The one user of a root."""

USER_ID = 1000


def accounts(user: int, group: int) -> dict[str, str]:
    """The content of /etc/passwd and /etc/group, by file name."""
    return {
        "passwd": f"builder:x:{user}:{group}::/tmp:/bin/sh\n",
        "group": f"builder:x:{group}:\n",
    }
