"""`tfbuild doctor`."""

from support import serving, tfbuild


def test_doctor_passes_here(tmp_path):
    checks = tfbuild("doctor", "--json", cwd=tmp_path).json
    passed = [check["name"] for check in checks if check["ok"]]
    assert passed == ["machine", "cache", "channel", "index", "executor", "gpu"]


def test_doctor_names_a_bad_mirror(tmp_path):
    with serving(tmp_path) as url:
        run = tfbuild("doctor", "--json", cwd=tmp_path, env={"PIP_INDEX_URL": url}, status=1)
    assert [check["name"] for check in run.json if not check["ok"]] == ["index"]
