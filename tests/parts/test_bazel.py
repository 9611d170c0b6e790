"""Builds that Bazel drives. They run in the sandbox, which has no network."""

import re

import pytest

from bazel_project import bazel_project
from support import tfbuild, write

pytestmark = pytest.mark.slow


@pytest.mark.quick
@pytest.mark.parametrize(
    ("text", "flags", "version"),
    [
        ("7.4.1\n", ["--tool=bazel"], "7"),
        ("\ufeff9.0.0\r\n", ["--tool=bazel"], "9"),
        ("latest", ["--tool=bazel"], ""),
        ("8.1.0", ["--tool=bazel", "--bazel=7.7"], "7.7"),
        ("8.1.0", [], ""),
    ],
)
def test_the_version_is_the_flags_or_else_the_files_major(tmp_path, text, flags, version):
    folder = write(tmp_path, {"setup.py": "", ".bazelversion": text})
    assert tfbuild("config", "--json", *flags, cwd=folder).json["bazel"] == version


@pytest.mark.long
def test_an_arm64_module_selects_its_cpu_and_rebuilds_from_the_locks(tmp_path):
    demo, flags = bazel_project(tmp_path)
    flags += ("--py=3.11", "--arch=aarch64")
    demo.tfbuild("lock", *flags)
    assert b"/bazel-7." in demo.files("requirements")["toolchain.lock"]
    target = demo.tfbuild("wheel", "--locked", "--json", *flags).target
    assert (target["status"], target["build"]["findings"]) == ("passed", [])
    demo.tfbuild("rebuild", "wheelhouse")


@pytest.mark.long
def test_the_cache_lasts_between_runs_and_pythons(tmp_path):
    demo, flags = bazel_project(tmp_path)
    demo.wheel(*flags)
    # The module's test fails if it gets the header that was generated for 3.11.
    assert demo.wheel(*flags, py="3.12").target["build"]["objects_reused"] == 1
    demo.write({"README": ""})
    target = demo.wheel(*flags).target
    assert target["build"]["objects_reused"] == 2
    assert re.search(
        r"\d+ disk cache hit", (demo.folder / "wheelhouse" / target["log"]).read_text()
    )


@pytest.mark.long
def test_a_hook_gets_it_and_a_download_without_a_pin_is_named(tmp_path):
    demo, _ = bazel_project(tmp_path)
    run = demo.wheel("--before-all=bazelisk build //:cpu", "--before-all-files=.", status=1)
    assert "has no pin for https://rules.invalid/rules.tar.gz" in run.stderr


@pytest.mark.long
def test_the_generated_bazelrc_drives_an_arm64_build(tmp_path):
    demo, (download, _) = bazel_project(tmp_path)
    flags = ("--py=3.11", "--arch=aarch64", "--tool=bazel", download)
    demo.tfbuild("generate", "bazelrc", *flags)
    demo.write({".bazelrc": "import %workspace%/containers/tfbuild.bazelrc\n"})
    script = "bazel build --config=cp311-manylinux_aarch64 //:cpu && readelf -h bazel-bin/libcpu.a"
    headers = demo.tfbuild("run", *flags, "--", "bash", "-c", script).stdout
    assert "(aarch64." in headers and "AArch64" in headers
