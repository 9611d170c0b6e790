"""A layer's key covers the code that makes that layer, helpers included, and no other."""

import json
import subprocess
import sys

import pytest

from support import copy_of_tfbuild, environment, write

pytestmark = pytest.mark.quick

PRINT_KEYS = """
import json
from packaging.specifiers import SpecifierSet
from tfbuild.plan import plan
from tfbuild.settings.readers import read_table
from tfbuild.toolchain.layers import Layers
from tfbuild.toolchain.pin_file import shipped_pins
from tfbuild.toolchain.toolchain import Toolchain

config = read_table({"py": "3.11", "arch": "aarch64", "cuda": "12"}, "test")
(target,) = plan(config, SpecifierSet(), "x86_64")
toolchain = Toolchain(target, Layers("x86_64", lambda wanted: shipped_pins()[wanted.name]))
layers = (*toolchain.runner_image_root.layers, *toolchain.test_root.layers)
print(json.dumps({layer.name: layer.key for layer in layers}))
"""
BUILT = {"devtoolset", "driver", "foreign", "launcher", "patchelf"}


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return copy_of_tfbuild(tmp_path_factory.mktemp("package"))


def keys(package):
    command = [sys.executable, "-c", PRINT_KEYS]
    return json.loads(subprocess.check_output(command, cwd=package.parent, env=environment()))


@pytest.fixture(scope="module")
def unedited(package):
    return keys(package)


def remade_after_edit(package, unedited, file, edit):
    original = (package / file).read_text()
    assert edit(original) != original
    (package / file).write_text(edit(original))
    try:
        edited = keys(package)
    finally:
        (package / file).write_text(original)
    return {name.partition("-")[0] for name in edited if edited[name] != unedited[name]}


@pytest.mark.parametrize(
    ("file", "remade"),
    [
        ("parts/cpython/recipe.py", {"python"}),
        ("toolchain/python_files.py", {"python"}),
        ("parts/cuda/recipe.py", {"cuda", "driver"}),
        ("wheels/installing.py", {"cuda", "driver"}),
        ("parts/gcc/recipe.py", {"gcc"} | BUILT),
        ("parts/gcc/scripts/stub.awk", {"devtoolset"}),
        ("toolchain/launcher/scripts/words.h", {"launcher"}),
        (
            "toolchain/provenance.py",
            {"cuda", "emulator", "extras", "gcc", "python", "shell", "system", "tools"} | BUILT,
        ),
        ("wheels/elf.py", set()),
        ("platforms.py", set()),
    ],
)
def test_an_edit_remakes_only_the_layers_that_the_file_helps_to_make(
    package, unedited, file, remade
):
    assert (
        remade_after_edit(package, unedited, file, lambda text: text + "\nedited = 1\n") == remade
    )


@pytest.mark.parametrize(
    ("old", "new", "remade"),
    [
        ('"""', '"""Reworded. ', set()),
        ("\n\ndef ", "\n\n# A comment.\n\ndef ", set()),
        (
            "from pathlib import Path\n",
            "from pathlib import Path\nfrom pathlib import Path\n",
            set(),
        ),
        ("from pathlib import Path\n", "from zipfile import Path\n", {"python"}),
    ],
)
def test_only_an_edit_that_can_change_behaviour_counts(package, unedited, old, new, remade):
    file = "parts/cpython/recipe.py"
    assert (
        remade_after_edit(package, unedited, file, lambda text: text.replace(old, new, 1)) == remade
    )


def test_moving_a_module_remakes_nothing(tmp_path, unedited):
    package = copy_of_tfbuild(tmp_path)
    (package / "toolchain/recipe_steps.py").rename(package / "moved.py")
    for path in package.rglob("*.py"):
        path.write_text(path.read_text().replace("tfbuild.toolchain.recipe_steps", "tfbuild.moved"))
    assert keys(package) == unedited


def test_packages_installed_beside_tfbuild_change_no_key(tmp_path, unedited):
    package = copy_of_tfbuild(tmp_path)
    write(tmp_path, {"pathlib/Path.py": ""})
    assert keys(package) == unedited
