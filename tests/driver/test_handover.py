"""Which musllinux targets tfbuild plans, refuses, or leaves to cibuildwheel."""

import pytest

pytestmark = pytest.mark.quick

BOTH = 'libc = ["glibc", "musl"]\n'
GLIBC_ID, MUSL_ID = "cp311-manylinux_x86_64", "cp311-musllinux_x86_64"
OBSTACLES = [
    ('library = ["yaml"]', "libraries are for glibc"),
    ('test-library = ["yaml"]', "libraries are for glibc"),
    ('cuda = "12"', "CUDA does not run on musl"),
    ('language = "fortran"', "no Fortran runtime"),
    ('compiler = "clang"', "clang compiles only for glibc"),
    ('tool = ["bazel"]', "builds only for glibc"),
    ('gcc = "13"', "GCC 14 or later"),
]


def planned(demo, *flags):
    return demo.wheel("--dry-run", *flags).ids


@pytest.mark.parametrize(("setting", "cause"), OBSTACLES)
def test_what_cannot_work_is_refused_unless_cibuildwheel_builds_it(project, setting, cause):
    demo = project(settings=BOTH + setting)
    assert cause in demo.wheel(status=2).stderr
    demo.replace("pyproject.toml", BOTH, BOTH + 'other-platforms = ["linux"]\n')
    run = demo.wheel("--dry-run")
    assert [name.removesuffix("-cu12") for name in run.ids] == [GLIBC_ID]
    assert cause in run.stderr
    assert cause in demo.wheel("--libc=musl", status=2).stderr


def test_a_variant_is_not_dropped_in_silence_and_the_remedy_works(project):
    demo = project(settings=BOTH + 'cuda = ["none", "12"]\nother-platforms = ["linux"]')
    assert 'skip = "*-musllinux_*-*cu1?"' in demo.wheel(status=2).stderr
    ids = planned(demo, "--skip=*-musllinux_*-*cu1?")
    assert sorted(ids) == [GLIBC_ID, f"{GLIBC_ID}-cu12", MUSL_ID]


def test_an_override_can_take_the_obstacle_away(project):
    override = '[[tool.tfbuild.overrides]]\nselect = "*-musllinux_*"\nlibrary = []'
    assert planned(project(settings=f'{BOTH}library = ["yaml"]\n{override}')) == [GLIBC_ID, MUSL_ID]


@pytest.mark.parametrize(
    ("selectors", "flags", "ids"),
    [
        ("", (), [GLIBC_ID]),
        ("", ("--libc=glibc,musl",), [GLIBC_ID, MUSL_ID]),
        ('skip = "*musllinux*"', ("--libc=glibc,musl",), [GLIBC_ID]),
        ('skip = "cp311-musllinux*"', ("--libc=glibc,musl",), [GLIBC_ID]),
        ('build = "*musllinux*"', ("--libc=glibc,musl",), [MUSL_ID]),
        ('skip = "*musllinux*"', ("--libc=musl",), [MUSL_ID]),
    ],
)
def test_cibuildwheels_selectors_narrow_the_libcs(project, selectors, flags, ids):
    demo = project(settings=f'[tool.cibuildwheel]\ntest-command = "true"\n{selectors}')
    assert planned(demo, *flags) == ids


def test_cibuildwheels_overrides_for_musllinux_are_read(project):
    table = """
        [tool.cibuildwheel]
        before-all = "yum install -y bison"
        [[tool.cibuildwheel.overrides]]
        select = "*-musllinux*"
        before-all = "apk add bison"
    """
    targets = project(settings=table).wheel("--dry-run", "--libc=glibc,musl").json["targets"]
    assert [each["settings"]["before-all"][:3] for each in targets] == ["yum", "apk"]
