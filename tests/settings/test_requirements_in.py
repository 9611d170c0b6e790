"""Reading requirements.in."""

import pytest

from tfbuild.errors import UsageError
from tfbuild.settings.requirements_in import read_requirements

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_requirements_in_as_people_save_it(tmp_path, encoding):
    files = {
        "requirements.in": "# tools é\n\n a >= 1  # why\n-r sub/more.in\n--constraint=limits.txt\nb \\\n  ==2",
        "sub/more.in": "c; python_version < '3.11'\n-c../limits.txt",
        "limits.txt": "d<3 \\\n  --hash=sha256:00\n",
    }
    (tmp_path / "sub").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_bytes(text.replace("\n", "\r\n").encode(encoding))
    read = read_requirements(tmp_path / "requirements.in")
    assert read.requirements == ["a>=1", 'c; python_version < "3.11"', "b==2"]
    assert set(read.constraints) == {"d<3"}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a b", "not a requirement"),
        ("-r requirements.in", "includes itself"),
        ("-e .", "-e is not supported"),
    ],
)
def test_a_bad_line_in_requirements_in_is_placed(tmp_path, line, cause):
    (tmp_path / "requirements.in").write_text(f"\n{line}")
    with pytest.raises(UsageError, match=rf"requirements\.in:2: .*{cause}"):
        read_requirements(tmp_path / "requirements.in")
