"""Every check of a wheel, with all findings reported at once."""

from tfbuild.platforms import Platform, platform_of, version_tuple
from tfbuild.wheels.check_binaries import check_binaries
from tfbuild.wheels.check_linking import Linking
from tfbuild.wheels.check_package import check_package
from tfbuild.wheels.findings import Expectations, Finding, waived, warning
from tfbuild.wheels.policy import policy_for
from tfbuild.wheels.wheel import Name, Wheel


def verify(wheel: Wheel, expected: Expectations) -> list[Finding]:
    policies = list(filter(None, map(policy_for, _strictest_for_each_libc(wheel.name))))
    findings = [*check_package(wheel, expected), *check_binaries(wheel, policies, expected)]
    for policy in policies:
        findings += Linking(wheel, policy, expected).check()
    if wheel.elves and not policies:
        message = "libraries were not checked: no manylinux or musllinux tag"
        findings.append(warning("library", message))
    return waived(findings, expected.waive)


def strictest_platform(name: Name) -> Platform | None:
    """Of the wheel's tags, the one with the oldest glibc, or else with the oldest musl."""
    return next(iter(_strictest_for_each_libc(name)), None)


def _strictest_for_each_libc(name: Name) -> list[Platform]:
    """A static program's wheel can have tags for both."""
    platforms = sorted(
        filter(None, (platform_of(tag.platform) for tag in name.tags)),
        key=lambda each: (each.is_musl, version_tuple(each.libc.version), each.arch),
    )
    strictest: dict[str, Platform] = {}
    for platform in platforms:
        strictest.setdefault(platform.libc.name, platform)
    return list(strictest.values())
