"""tfbuild.build and tfbuild.verify, as docs/api.md describes them."""

import logging
import re
import subprocess
import sys

import pytest

import tfbuild
from support import REPOSITORY, environment, make_wheel, returning
from tfbuild.errors import UsageError


def test_the_pages_example_builds_and_verifies(project):
    demo = project(settings='test-command = "true"')
    page = (REPOSITORY / "docs/api.md").read_text()
    example = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    command = [sys.executable, "-c", example]
    done = subprocess.run(
        command, cwd=demo.folder, env=environment(), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    (wheel,) = (demo.folder / "dist").glob("*.whl")
    assert done.stdout == f"{wheel.name} passed\n"


def test_keywords_are_settings_and_a_failed_target_does_not_spoil_the_next_call(project, caplog):
    demo = project(files={"demo.c": returning("VALUE")}, settings='environment = { WANTED = "0" }')
    settings = {
        "py": ["3.11", "3.12"],
        "only": "cp311-*",
        "output_dir": demo.output,
        "environment": {"WANTED": "7"},
        "test_command": 'python -c "import demo; assert demo.answer() == $WANTED"',
    }
    (failed,) = tfbuild.build(demo.folder, **settings).targets
    assert (failed.status, failed.failure.stage) == ("failed", "build")
    assert "VALUE" in failed.failure.log_tail
    with caplog.at_level(logging.INFO, "tfbuild"):
        manifest = tfbuild.build(demo.folder, copt=["-DVALUE=7"], **settings)
    assert isinstance(manifest, tfbuild.Manifest) and len(manifest.matrix) > 1
    assert [(target.status, target.wheel) for target in manifest.targets] == [
        ("passed", demo.wheels()[0].name)
    ]
    assert "cp311-manylinux_x86_64: repair" in caplog.messages


@pytest.mark.quick
def test_verify_returns_findings_and_takes_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wheel = make_wheel(tmp_path)
    assert tfbuild.verify(wheel) == []
    assert [(each.check, each.severity) for each in tfbuild.verify(wheel, max_size=10)] == [
        ("size", "error")
    ]
    (finding,) = tfbuild.verify(str(wheel), max_size=10, waive=["size"])
    assert isinstance(finding, tfbuild.Finding) and finding.severity == "waived"


@pytest.mark.quick
@pytest.mark.parametrize(
    ("settings", "message", "hint"),
    [
        ({"test_comand": "true"}, "unknown setting test_comand", "did you mean test_command?"),
        ({"py": 3.10}, "py: cannot take 3.1", "write it as text"),
        ({"arch": "sparc"}, "the call", ""),
    ],
)
def test_a_wrong_keyword_is_a_usage_error(project, settings, message, hint):
    with pytest.raises(UsageError, match=message) as raised:
        tfbuild.build(project().folder, **settings)
    assert hint in raised.value.hint
