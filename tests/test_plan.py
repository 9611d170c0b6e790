"""Planning targets from the settings."""

import tomllib

import pytest
from packaging.specifiers import SpecifierSet

from support import tfbuild, write
from tfbuild.errors import UsageError
from tfbuild.plan import plan, whole_matrix
from tfbuild.settings.model import Settings, specs
from tfbuild.settings.readers import Flag, read_flags, read_table
from tfbuild.toolchain.toolchain import check_buildable, package_sets

pytestmark = pytest.mark.quick


def config(text="", **flags):
    given = [Flag(specs()[name.replace("_", "-")], value, "flag") for name, value in flags.items()]
    return read_table(tomllib.loads(text, parse_float=str), "table") + read_flags(given)


def targets(text="", host="x86_64", **flags):
    return plan(config(text, **{"py": "3.11"} | flags), SpecifierSet(), host)


def variants(text="", **flags):
    return [(target.variant, target.mark) for target in targets(text, **flags)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", "[project]\nname = 'a'\nrequires-python = '>=3.14'"),
        ("setup.cfg", "[options]\npython_requires = >=3.14"),
        ("setup.py", "import setuptools\nsetuptools.setup(python_requires='>=3.14')"),
    ],
)
def test_the_default_is_every_python_that_the_project_allows(tmp_path, name, text):
    write(tmp_path, {"setup.py": "", name: text})
    expected = [f"{python}-manylinux_x86_64" for python in ("cp314", "cp314t", "cp315")]
    assert tfbuild("wheel", "--dry-run", "--json", cwd=tmp_path).ids == expected


def test_shown_settings_read_back_the_same():
    download = f'{{ url = "https://example.org/a-1.tar.gz", sha256 = "{"0" * 64}" }}'
    settings = config(
        f'download = [{download}]\nconfig-settings = {{ a.b = ["1", "2"] }}\nmax-size = "1MiB"'
    ).resolve()
    for each in (settings, Settings()):
        assert read_table(each.show(), "shown").resolve() == each


def test_variants_add_targets_with_settings_of_their_own():
    text = '[variants.old]\nbuild-requires = ["torch<2"]\n[variants.new]\ncuda = "13"'
    assert variants(text) == [("", "none"), ("old", "name"), ("new-cu13", "name")]
    assert [target.settings.build_requires for target in targets(text)] == [(), ("torch<2",), ()]
    assert variants(text, variant="old") == [("old", "name")]


def test_cuda_makes_variants_that_are_marked_if_there_are_several():
    assert variants(cuda="12") == [("cu12", "none")]
    assert variants(cuda="none,12,13") == [("", "none"), ("cu12", "name"), ("cu13", "name")]
    assert variants('cuda = [12, 13]\nvariant-mark = "local"', cuda="13") == [("cu13", "local")]
    assert variants("cuda = [12, 13]", cuda="13") == [("cu13", "name")]
    assert targets('[variants.cu12]\ngcc = "13"', cuda="12.6")[0].settings.gcc == "13"


def test_a_narrowed_run_knows_the_whole_matrix():
    narrowed = config('arch = ["x86_64", "aarch64"]', arch="aarch64", py="3.11")
    assert [target.id for target in whole_matrix(narrowed, SpecifierSet(), "x86_64")] == [
        "cp311-manylinux_x86_64",
        "cp311-manylinux_aarch64",
    ]


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ('variant-mark = "none"', {"cuda": "12,13"}, "would write the same file name"),
        ("", {"cuda": "12.8,12.9"}, "would write the same file name"),
        ("", {"cuda": "12.6"}, "CUDA 12.6 does not support GCC 14"),
        ("", {"cuda": "13", "cuda_arch": "sm_70"}, "CUDA 13.2 does not support sm_70"),
        ("", {"arch": "aarch64", "copt": "-mavx2"}, "-mavx2 is a flag for x86_64"),
        ("", {"copt": "-march=armv8.2-a"}, "is a flag for aarch64"),
        ("", {"variant": "x"}, "unknown variant x"),
        ("[[overrides]]\nglibc = '2.17'", {}, "select is missing"),
        ("[[overrides]]\nselect = '*'\njobs = 1", {}, "holds for a whole run"),
    ],
)
def test_what_cannot_work_is_refused_when_planning(text, flags, message):
    with pytest.raises(UsageError, match=message):
        for target in targets(text, **flags):
            check_buildable(target, "x86_64")


def test_an_arm64_host_plans_a_native_toolchain_and_no_emulator():
    (target,) = targets(host="aarch64")
    planned = package_sets(target, "aarch64")
    assert target.id == "cp311-manylinux_aarch64" and {each.arch for each in planned} == {"aarch64"}
    assert any("gxx_impl_linux-aarch64" in spec for each in planned for spec in each.specs)
    assert not any("emulator" in each.name for each in planned)
    assert any("emulator" in each.name for each in package_sets(target, "x86_64"))
