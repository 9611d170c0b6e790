"""Real projects with conda-forge's libraries bundled. Run by `make corpus`."""

import os
import re
import subprocess

import pytest

from real import WITH_LIBRARIES, flags, unpacked
from support import auditwheel_glibc, members, pip_install, tfbuild


@pytest.mark.parametrize("name", WITH_LIBRARIES)
def test_it_passes_its_tests_in_the_test_root_and_on_the_host(name, tmp_path):
    entry, source = WITH_LIBRARIES[name], unpacked(name, tmp_path / "source")
    command = ("wheel", "--py=3.11", "--no-cibuildwheel", "--json", *flags(name))
    target = tfbuild(*command, cwd=source).target
    wheel = source / "wheelhouse" / target["wheel"]
    assert target["tests"]["cases"]["passed"] >= entry["at-least"]
    assert wheel.name.endswith("manylinux_2_28_x86_64.whl") and auditwheel_glibc(wheel) <= (2, 28)
    assert "license" not in {each["check"] for each in target["build"]["findings"]}
    assert any("/licenses/bundled/" in member for member in members(wheel))

    python = pip_install(tmp_path / "venv", wheel, *entry["test-requires"])
    (tmp_path / "empty").mkdir()
    on_host = subprocess.run(
        ["bash", "-c", entry["test-command"].replace("{project}", str(source))],
        cwd=tmp_path / "empty",
        env={"PATH": f"{python.parent}:{os.defpath}"},
        capture_output=True,
        text=True,
    )
    assert on_host.returncode == 0, on_host.stdout[-3000:]
    assert int(re.findall(r"(\d+) passed", on_host.stdout)[-1]) >= entry["at-least"]
    print(name, target["tests"]["cases"], on_host.stdout.splitlines()[-1])

    tfbuild("rebuild", "wheelhouse/.tfbuild/manifest.json", cwd=source)


@pytest.mark.parametrize("name", WITH_LIBRARIES)
def test_fix_finds_its_libraries(name, tmp_path):
    source = unpacked(name, tmp_path / "source")
    given = [flag for flag in flags(name) if not flag.startswith("--library")]
    run = tfbuild("wheel", "--py=3.11", "--no-cibuildwheel", "--fix", "--json", *given, cwd=source)
    assert "saved in [tool.tfbuild]: library" in run.stderr and run.target["build"]["bundled"]
