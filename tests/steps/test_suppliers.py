"""Wheels that link another wheel's library, as PyTorch's extensions do, in several versions."""

import pytest
from packaging.specifiers import SpecifierSet

from index_server import pins
from support import Project, answers, make_wheel, returning
from tfbuild.steps.repair.suppliers import allows_others, compatible_with
from tfbuild.wheels.wheel import read_metadata

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("suppliers")]

# Only the symbol of its own version is in each, so a module loads with no other.
MAKE_FRAMEWORK = """
for minor in 8 9; do
  echo "int inner_$minor(void) { return $minor; }" |
    gcc -shared -fPIC -xc - -Wl,-soname,libinner.so -o libinner.so
  gcc -shared -xc /dev/null -L. -Wl,--no-as-needed,-soname,libfront.so,-rpath,'$ORIGIN' -linner -o /output/front$minor
  cp libinner.so /output/inner$minor
done
"""
BUILD = """
minor=$(python -c 'import framework; print(framework.minor)')
module demo.c -DINNER=inner_$minor -L$(echo /opt/env/lib/*/site-packages/framework/lib) -Wl,--no-as-needed -lfront
"""
OLD = '[tool.tfbuild.variants.old]\nbuild-requires = ["framework<2.9"]'


@pytest.fixture(scope="module")
def links(tmp_path_factory):
    folder, maker = tmp_path_factory.mktemp("wheels"), Project(tmp_path_factory.mktemp("maker"))
    maker.tfbuild("run", "--py=3.11", "-o", "made", "bash", "-ec", MAKE_FRAMEWORK)
    made = maker.files("made")
    for minor in (8, 9):
        files = {
            f"framework/lib/lib{name}.so": made[f"{name}{minor}"] for name in ("front", "inner")
        }
        files["framework/__init__.py"] = f"minor = {minor}"
        tag = "py3-none-manylinux_2_28_x86_64"
        make_wheel(folder, files, name="framework", version=f"2.{minor}.1", tag=tag)
    return folder


@pytest.fixture
def extension(project, links):
    def make(settings="", table='dependencies = ["framework"]', script="", requires="framework"):
        return project(
            BUILD + script,
            f'py = "3.11"\nfind-links = ["{links}"]\n{settings}',
            {"demo.c": returning("INNER()", "int INNER(void);")},
            project=table,
            requires=[requires],
        )

    return make


def test_it_is_tested_with_the_version_that_it_was_built_against_and_nothing_warns(extension):
    demo = extension(requires="framework==2.8.1")
    run = demo.wheel(answers(8))
    assert "warning" not in run.stderr and run.target["build"]["bundled"] == []
    alone = demo.wheels()[0].rename(demo.folder / demo.wheels()[0].name)
    demo.tfbuild("test", alone, answers(8))


def test_a_variant_has_its_own_test_lock_and_its_metadata_the_version_that_it_links(extension):
    demo = extension(OLD)
    demo.tfbuild("lock")
    assert pins(demo) == ["framework==2.9.1"]
    assert pins(demo, "requirements_lock_3_11_old.txt") == ["framework==2.8.1"]
    demo.wheel("--locked")
    assert [read_metadata(wheel).get_all("Requires-Dist") for wheel in demo.wheels()] == [
        ["framework~=2.9.1"],
        ["framework~=2.8.1"],
    ]
    assert "No pin moved" in demo.tfbuild("lock").stdout


def test_a_variant_whose_build_pins_its_dependency_is_locked_apart_and_gets_no_warning(extension):
    script = 'echo "framework==2.$minor.*" > /tmp/requires'
    demo = extension(OLD, 'dynamic = ["dependencies"]', script)
    demo.tfbuild("lock")
    assert "warning" not in demo.wheel("--locked").stderr


def test_dependencies_that_a_variable_decides_are_locked_apart_by_a_partial_run_too(project, links):
    settings = f"""
        py = "3.11"
        find-links = ["{links}"]
        variants.old.environment.BOUND = "<2.9"
        variants.same.environment.OTHER = "1"
    """
    script = 'module demo.c; echo "framework$BOUND" > /tmp/requires'
    demo = project(script, settings, project='dynamic = ["dependencies"]')
    demo.tfbuild("lock", "--variant=none,same")
    demo.tfbuild("lock", "--variant=old")
    assert pins(demo) == ["framework==2.9.1"]
    assert pins(demo, "requirements_lock_3_11_old.txt") == ["framework==2.8.1"]
    assert len(demo.files("requirements")) == 4
    demo.wheel("--locked")


def test_with_the_bound_waived_tests_may_get_another_version(extension):
    run = extension().wheel("--test-requires=framework<2.9", "--waive=supplier", status=1)
    assert "built against framework 2.9.1, but tested with 2.8.1" in run.stderr
    assert "undefined symbol: inner_9" in run.stderr


def test_a_symbol_that_the_supplier_lacks_is_still_reported(extension):
    demo = extension()
    demo.write({"demo.c": returning("INNER() + absent()", "int INNER(void), absent(void);")})
    assert "uses absent, which an outside library" in demo.wheel("--no-test").stderr


def test_no_test_neither_resolves_nor_installs_the_tests_requirements(project, links):
    script = "module demo.c; patchelf --add-needed libfront.so $OUT/*.so"
    demo = project(script, 'supplied-by = "framework"', project='dependencies = ["framework"]')
    flags = (f"--find-links={links}", "--test-requires=framework<1", "--no-test")
    assert demo.wheel(*flags).target["build"]["bundled"] == []


def test_bundling_the_libraries_of_a_package_that_is_also_imported_is_refused(extension):
    demo = extension(table="", script="echo 'import framework' > $OUT/user.py")
    assert "framework, which the package also imports" in demo.wheel("--no-test", status=1).stderr


@pytest.mark.parametrize(
    ("specifier", "version", "is_loose"),
    [
        ("", "2.9.1", True),
        (">=2.9", "2.9.1", True),
        ("~=2.9", "2.9.1", True),
        ("<2.10", "2.9.1", True),
        ("<2.1", "2.0.1", True),
        ("==2.9.*", "2.9.1", False),
        ("==2.9.1", "2.9.1+cu128", False),
        ("==0.3.*", "0.3.29.0.0", True),
        ("==0.3.29.*", "0.3.29.0.0", False),
        ("==21", "21", False),
    ],
)
def test_only_fixes_of_the_same_release_are_no_other_version(specifier, version, is_loose):
    assert allows_others(SpecifierSet(specifier), version) == is_loose


@pytest.mark.parametrize(
    ("version", "bound"),
    [
        ("2.9.1+cu128", "~=2.9.1"),
        ("21", "~=21.0.0"),
        ("0.3.29.0.1", "~=0.3.29.0"),
        ("3.0rc1", "==3.0rc1"),
    ],
)
def test_the_bound_allows_the_linked_release_and_no_other(version, bound):
    assert compatible_with(version) == bound
    assert SpecifierSet(bound).contains(version) and not allows_others(SpecifierSet(bound), version)
