"""`tfbuild doctor`."""

from support import serving, tfbuild


def test_doctor_passes_here(tmp_path):
    assert all(check["ok"] for check in tfbuild("doctor", "--json", cwd=tmp_path).json)


def test_doctor_names_a_bad_mirror(tmp_path):
    with serving(tmp_path) as url:
        run = tfbuild("doctor", "--json", cwd=tmp_path, env={"PIP_INDEX_URL": url}, status=1)
    assert [check["name"] for check in run.json if not check["ok"]] == ["index"]
