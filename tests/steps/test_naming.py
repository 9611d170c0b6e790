"""The names and versions of nightlies."""

import pytest

from support import members, write
from tfbuild.wheels.own_name import check_lookups


def test_a_nightlys_name_and_version_follow_the_templates(project):
    demo = project(settings='nightly-name = "{name}-next"\nnightly-version = "{release}a{date}"')
    for date in ("20260131", "20260201"):
        wheel = demo.wheel("--nightly", f"--date={date}").target["wheel"]
        metadata = members(demo.output / wheel)[f"demo_next-1.0a{date}.dist-info/METADATA"]
        assert wheel.startswith(f"demo_next-1.0a{date}-")
        assert f"Name: demo-next\nVersion: 1.0a{date}\n".encode() in metadata


@pytest.mark.quick
@pytest.mark.parametrize(
    ("code", "severities"),
    [
        ('from importlib.metadata import version as v\nv("My_Shop")', ["error"]),
        ("import importlib.metadata\ndef f(): importlib.metadata.version(__package__)", ["error"]),
        ('from importlib import metadata\nNAME = "my-shop"\nmetadata.files(NAME)', ["error"]),
        (
            'import importlib.metadata as m\ntry: m.version("my-shop")\nexcept m.PackageNotFoundError: pass',
            ["warning"],
        ),
        ('import importlib.metadata as m\nm.version("numpy"), m.version(__name__)', []),
        ('import importlib\nversion("my-shop")', []),
    ],
)
def test_a_lookup_of_the_old_name_is_an_error_unless_it_is_caught(tmp_path, code, severities):
    findings = check_lookups(write(tmp_path, {"my_shop/about.py": code}), "my-shop", "next", "")
    assert [finding.severity for finding in findings] == severities


def test_a_nightly_that_asks_for_its_own_name_is_refused_until_it_keeps_that(project):
    code = "from importlib.metadata import version; version('demo')"
    demo = project("module demo.c; cp front.py $OUT", files={"front.py": code})
    assert 'nightly-name = "{name}"' in demo.wheel("--nightly", status=1).stderr
    assert (
        demo.wheel("--nightly", "--nightly-name={name}").target["wheel"].startswith("demo-1.0.dev")
    )
