"""Text files read alike, however an editor saved them."""

import pytest

from tfbuild.errors import UsageError
from tfbuild.util.text import read_text

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("text", ["", "a", "\n", "# é\nb = 1\n"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_marks_and_line_ends_make_no_difference(tmp_path, mark, text):
    (tmp_path / "file").write_bytes((mark + text).replace("\n", "\r\n").encode())
    assert read_text(tmp_path / "file") == text


def test_bytes_that_are_no_text_are_placed(tmp_path):
    (tmp_path / "file").write_bytes(b"a\ncaf\xe9\n")
    with pytest.raises(UsageError, match="file:2: this is not UTF-8"):
        read_text(tmp_path / "file")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf_16_is_refused_with_its_remedy(tmp_path, encoding):
    (tmp_path / "file").write_text("a = 1\n", encoding)
    with pytest.raises(UsageError) as caught:
        read_text(tmp_path / "file")
    assert caught.value.hint == "save the file as UTF-8"
