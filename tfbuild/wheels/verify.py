"""Every check of a wheel, with all findings reported at once."""

from tfbuild.platforms import Platform, platform_of, version_tuple
from tfbuild.wheels.check_binaries import check_binaries
from tfbuild.wheels.check_linking import Linking
from tfbuild.wheels.check_package import check_package
from tfbuild.wheels.findings import Expectations, Finding, waived, warning
from tfbuild.wheels.policy import policy_for
from tfbuild.wheels.wheel import Name, Wheel


def verify(wheel: Wheel, expected: Expectations) -> list[Finding]:
    platform = strictest_platform(wheel.name)
    policy = policy_for(platform) if platform else None
    findings = [*check_package(wheel, expected), *check_binaries(wheel, policy, expected)]
    if policy:
        findings += Linking(wheel, policy, expected).check()
    elif wheel.elves:
        findings.append(warning("library", "libraries were not checked: no manylinux tag"))
    return waived(findings, expected.waive)


def strictest_platform(name: Name) -> Platform | None:
    """Of the wheel's manylinux tags, the one with the oldest glibc."""
    platforms = filter(None, (platform_of(tag.platform) for tag in name.tags))
    return min(
        platforms, key=lambda each: (version_tuple(each.libc.version), each.arch), default=None
    )
