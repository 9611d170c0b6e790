"""Folding the parts into roots and images."""

import re

import pytest
from packaging.specifiers import SpecifierSet

from support import REPOSITORY, copy_of_tfbuild, write
from tfbuild.executors.docker.images import image_of
from tfbuild.plan import plan
from tfbuild.platforms import manylinux
from tfbuild.settings.readers import read_table
from tfbuild.toolchain.pin_file import shipped_pins
from tfbuild.toolchain.refresh import default_sets
from tfbuild.toolchain.toolchain import outline


def toolchain(**settings):
    (target,) = plan(read_table({"py": "3.11"} | settings, "test"), SpecifierSet(), "x86_64")
    return outline(target, "x86_64")


def image(**settings):
    chosen = toolchain(**settings)
    return image_of([chosen.runner_image_root], [chosen.test_image_root])


@pytest.mark.quick
@pytest.mark.parametrize("settings", [{}, {"gcc": "13"}])
def test_trying_the_older_tag_on_arm64_compiles_nothing_more(settings):
    chosen = toolchain(arch="aarch64", **settings)
    bare = chosen.bare_root(manylinux("aarch64", "2.17"))
    (helper,) = (layer for layer in bare.layers if layer.builder)
    assert helper in chosen.build_root.layers


@pytest.mark.quick
def test_a_builds_path_has_the_compilers_first_and_the_system_last():
    assert toolchain(cuda="12").build_root.env["PATH"].split(":") == [
        "/opt/env/bin",
        "/opt/cuda/bin",
        "/opt/devtoolset/bin",
        "/usr/local/bin",
        "/opt/programs/bin",
        "/usr/bin",
        "/opt/extras/bin",
        "/opt/libraries/bin",
        "/opt/python/cp311-x86_64/bin",
        "/opt/system/manylinux_2_28_x86_64/bin",
    ]


@pytest.mark.quick
def test_before_all_has_one_root_for_every_python():
    first, second = (toolchain(py=python).before_all_root for python in ("3.9", "3.14t"))
    assert first == second


@pytest.mark.quick
def test_an_image_is_named_after_what_differs_from_the_defaults():
    settings = {"arch": "aarch64", "cuda": "13", "glibc": "2.34", "gcc": "13"}
    name = image(**settings, cuda_library=["nvrtc", "cublas"]).name
    assert name == "aarch64-cu13-cublas-nvrtc-glibc2.34-gcc13"


@pytest.mark.quick
@pytest.mark.parametrize(
    "settings",
    [
        {"library": "yaml", "test_library": "yaml"},
        {"tool": "m4", "test_tool": "m4"},
        {"cuda_arch": "sm_90", "emulated_cpu": "max"},
    ],
)
def test_an_image_is_the_same_whatever_the_project_chooses(settings):
    common = {"arch": "aarch64", "cuda": "12"}
    plain, chosen = image(**common), image(**common, **settings)
    for name in ("runner", "test"):
        first, second = plain.stage(name).root, chosen.stage(name).root
        assert (first.layers, first.links, first.env) == (second.layers, second.links, second.env)


@pytest.mark.quick
def test_no_two_builders_have_a_script_of_one_name():
    """Their copies share the folder containers/builders."""
    names = [path.name for path in REPOSITORY.glob("tfbuild/toolchain/**/scripts/*")]
    assert names and len(names) == len(set(names))


@pytest.mark.quick
def test_every_default_set_for_this_host_is_pinned():
    wanted = {each.name for each in default_sets() if each.arch == "x86_64"}
    assert wanted and wanted <= shipped_pins().keys()


def test_a_part_is_added_as_the_architecture_page_shows(project, tmp_path):
    page = (REPOSITORY / "docs/architecture.md").read_text()
    (code,) = re.findall(r'```python\n("""NASM.*?)```', page, re.DOTALL)
    package = copy_of_tfbuild(tmp_path / "edited")
    write(package, {"parts/nasm/__init__.py": code})
    compose = package / "toolchain/compose.py"
    text = compose.read_text() + "from tfbuild.parts import nasm\n"
    compose.write_text(text.replace("parts = [\n", "parts = [nasm.part(target, catalog),\n"))
    script = "echo ret > a.asm; nasm a.asm; readelf -h a.o"
    run = project().tfbuild(
        "run", "--py=3.11", "sh", "-ec", script, env={"PYTHONPATH": package.parent}
    )
    assert "ELF64" in run.stdout
