import functools

import pytest

from support import Project


@pytest.fixture
def project(tmp_path):
    """Makes a project; see `support.Project`."""
    return functools.partial(Project, tmp_path / "project")
