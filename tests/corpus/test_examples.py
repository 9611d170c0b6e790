"""Large projects, with the settings in examples/. Run by `make corpus`."""

import pytest

from real import LARGE, download, index_files, unpacked
from support import REPOSITORY, tfbuild
from tfbuild.cache import default_root
from tfbuild.util.trees import remove

TARGETS = [(name, arch) for name, entry in LARGE.items() for arch in entry["at-least"]]


def with_its_example(name):
    """At the same path in every run, as a folder without git has its own compiled objects."""
    folder = default_root().with_name("tfbuild-examples") / name
    remove(folder)
    source = unpacked(name, folder)
    with (source / "pyproject.toml").open("a") as pyproject:
        pyproject.write((REPOSITORY / f"examples/{name}.toml").read_text())
    return source


def published(name, arch):
    start = f"/{name}-{LARGE[name]['version']}-cp313-cp313-manylinux"
    files = index_files(name)
    return download(*next(each for each in files if start in each[0] and arch in each[0]))


@pytest.mark.parametrize(("name", "arch"), TARGETS)
def test_it_passes_its_tests_and_lacks_nothing_of_the_published_wheel(name, arch, tmp_path):
    flags = ("--py=3.13", f"--arch={arch}", "--copt=-O0", "--json")
    target = tfbuild("wheel", with_its_example(name), *flags, "-o", tmp_path).target
    print(name, arch, target["stages"], target["tests"]["cases"])
    assert target["tests"]["cases"]["passed"] >= LARGE[name]["at-least"][arch]
    wheels = (published(name, arch), tmp_path / target["wheel"])
    (compared,) = tfbuild("diff", "--json", *wheels, status=None).json["wheels"]
    # auditwheel adds every older tag that a wheel qualifies for.
    assert {each["topic"] for each in compared["changes"] if each["is_loss"]} <= {"platform tags"}
