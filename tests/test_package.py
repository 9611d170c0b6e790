"""tfbuild's own sdist and wheel."""

import subprocess
import sys
from email import message_from_bytes
from pathlib import Path

import pytest

from support import REPOSITORY, make, members
from tfbuild import __version__
from tfbuild.wheels.pypi_rules import metadata_refusals

pytestmark = pytest.mark.xdist_group("package")

TOOLS = Path(sys.executable).parent


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    make("package", f"DIST={folder}")
    return folder


@pytest.mark.slow
def test_the_wheel_has_every_file_of_the_tool_and_metadata_that_pypi_takes(dist):
    files = members(dist / f"tfbuild-{__version__}-py3-none-any.whl")
    tracked = subprocess.check_output(["git", "ls-files", "tfbuild"], cwd=REPOSITORY, text=True)
    assert set(tracked.split()) <= files.keys()
    metadata = files[f"tfbuild-{__version__}.dist-info/METADATA"]
    assert list(metadata_refusals(metadata)) == []
    readme = message_from_bytes(metadata).get_payload()
    assert "tfbuild wheel --py" in readme and "](docs/" not in readme


@pytest.mark.quick
def test_the_workflow_that_publishes_it_is_safe():
    workflow = REPOSITORY / ".github/workflows/publish-tfbuild.yml"
    subprocess.run([TOOLS / "zizmor", "--offline", "-q", workflow], check=True)
