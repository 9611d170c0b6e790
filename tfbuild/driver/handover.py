"""Leaving to cibuildwheel the targets that tfbuild cannot build."""

from collections.abc import Sequence

from tfbuild.errors import NotBuildable
from tfbuild.locks.folder import LockFolder
from tfbuild.plan import Target
from tfbuild.platforms import host_arch
from tfbuild.settings.model import HANDOVER_PLATFORMS
from tfbuild.toolchain.toolchain import check_buildable


def has_other_builder(target: Target) -> bool:
    """Whether `other-platforms` covers it."""
    return not HANDOVER_PLATFORMS.isdisjoint(target.settings.other_platforms)


def handed_over(targets: Sequence[Target], locks: LockFolder) -> dict[str, NotBuildable]:
    """By id, why each goes to cibuildwheel. That knows no variants, so none may be left here."""
    candidates = [each for each in targets if each.platform.is_musl and has_other_builder(each)]
    refused = {}
    for target in candidates:
        try:
            check_buildable(locks.with_needs(target), host_arch())
        except NotBuildable as error:
            refused[target] = error
    kept = {target.plain_id for target in targets if target not in refused}
    return {target.id: error for target, error in refused.items() if target.plain_id not in kept}
