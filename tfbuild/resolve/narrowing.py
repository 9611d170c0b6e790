"""Cutting a target down to what one root's steps read.

A step sees the default of every other setting. So leaving one out here cannot make a cached result
stale: the step would not heed that setting in the first place.
"""

from collections.abc import Collection
from dataclasses import replace

from tfbuild.plan import Target
from tfbuild.platforms import BEFORE_ALL_PYTHON
from tfbuild.project.needs import Need, Needs, RootKind
from tfbuild.settings.model import Settings, Topic, specs

_NOT_FOR_BEFORE_ALL = {
    *("before-build", "build-requires", "config-settings", "emulate-build", "include"),
    *("older-tag", "supplied-by", "nightly", "nightly-name", "nightly-version", "date"),
}


def narrowed(target: Target, root: RootKind) -> Target:
    if root == "before_all":
        return _for_before_all(target)
    if root == "build":
        needs = _without_tests(target.needs)
        return _with_only(replace(target, needs=needs), _names("build", "check"))
    return _with_only(target, _names("build", "test") | {"waive"})


def _for_before_all(target: Target) -> Target:
    """The same for every Python. Of the build's needs, it keeps those that are in its root too."""
    needs = _without_tests(target.needs)
    # A setting that it does not get may be what brings clang.
    compilers = {*needs.build.compilers, *(["clang"] if target.has_clang else [])}
    in_root = Need(
        library=needs.build.library, tool=needs.build.tool, compilers=tuple(sorted(compilers))
    )
    needs = replace(needs, build=in_root)
    own = replace(target, python=BEFORE_ALL_PYTHON, mark="none", needs=needs)
    return _with_only(own, (_names("build") | {"waive"}) - _NOT_FOR_BEFORE_ALL)


def _without_tests(needs: Needs) -> Needs:
    building = needs.before_all + needs.build
    unavailable = (name for name in needs.unavailable if name in building.library + building.tool)
    return replace(
        needs,
        test=Need(),
        before_all_pins="",  # its action has them
        unavailable=tuple(unavailable),
    )


def _names(*topics: Topic) -> set[str]:
    return {name for name, spec in specs().items() if spec.topic in topics}


def _with_only(target: Target, names: Collection[str]) -> Target:
    attributes = (specs()[name].attribute for name in ("package", *names))
    settings = Settings(**{name: getattr(target.settings, name) for name in attributes})
    return replace(target, settings=settings, plain_settings=Settings())
