"""The names and versions of nightlies."""

from support import members


def test_a_nightlys_name_and_version_follow_the_templates(project):
    demo = project(settings='nightly-name = "{name}-next"\nnightly-version = "{release}a{date}"')
    for date in ("20260131", "20260201"):
        wheel = demo.wheel("--nightly", f"--date={date}").target["wheel"]
        metadata = members(demo.output / wheel)[f"demo_next-1.0a{date}.dist-info/METADATA"]
        assert wheel.startswith(f"demo_next-1.0a{date}-")
        assert f"Name: demo-next\nVersion: 1.0a{date}\n".encode() in metadata
