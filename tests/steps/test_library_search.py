"""Where repair finds libraries, and what it says of their origin."""

import functools
import json

import pytest

from support import Project, answers, make_wheel, on_both_cpus, returning

# Each library is found in another way, and has a decoy where the loader would look later.
WAYS = """
value() { # FILE VALUE [NEEDED...]: a library whose function adds those of the needed ones
  file=$1 sum=$2 name=$(basename $1 .so); shift 2
  mkdir -p $(dirname $file)
  for each; do case $each in *.so) sum="$sum + $(basename $each .so)()";; esac; done
  echo "int $name(void) { return $sum; }" > /tmp/$name.c
  library $file -std=gnu89 /tmp/$name.c "$@"
}
for name in sibling inherited variable setting loaded; do value /usr/local/lib/lib$name.so 1000; done
value sdk/deep/libsibling.so 1
value sdk/lib/libinherited.so 2
value sdk/lib/libheir.so 0 sdk/lib/libinherited.so
value variable/libvariable.so 4
value setting/libsetting.so 8
value variable/libloaded.so 16
value other/libloaded.so 1000
value sdk/lib/libouter.so 0 sdk/deep/libsibling.so other/libloaded.so \\
  -Wl,--enable-new-dtags,-rpath,'$ORIGIN/../deep:/project/other'
echo 'int nameless(void) { return 32; }' | gcc -shared -xc - -o sdk/nameless.so
echo 'The licence of the SDK' > sdk/COPYING
module demo.c -std=gnu89 sdk/lib/lib{outer,heir}.so variable/lib*.so setting/lib*.so sdk/nameless.so \\
  -Wl,--disable-new-dtags,-rpath,/project/sdk/lib
"""
SUM = "libouter() + libheir() + libvariable() + libsetting() + nameless() + 0 * libloaded()"


def test_a_library_is_found_where_the_loader_would_find_it(project):
    settings = """
        environment = { LD_LIBRARY_PATH = "/nowhere:$(echo $PWD/variable)" }
        library-path = "{project}/$(echo setting)"
    """
    demo = project(WAYS, settings, {"demo.c": returning(SUM)})
    build = demo.wheel(answers(63)).target["build"]
    assert (len(build["bundled"]), build["findings"]) == (8, [])
    licence = demo.members()["demo-1.0.dist-info/licenses/bundled/libouter.so/COPYING"]
    assert licence == b"The licence of the SDK\n"


def test_a_link_does_not_make_pythons_own_library_the_projects(project):
    script = """
        ln -s $(realpath $INCLUDE)/../../lib linked
        module demo.c -Wl,--no-as-needed linked/libsqlite3.so.0 -Wl,-rpath,/project/linked
    """
    assert "libsqlite3.so.0, which is not among" in project(script).wheel(status=1).stderr


def test_an_unknown_licence_and_data_under_the_prefix_get_warnings_that_can_be_waived(project):
    script = """
        mkdir -p /usr/local/{lib,include,share/tables,share/empty}
        touch /usr/local/{share/tables/one,include/tables.h}
        library /usr/local/lib/libtables.so tables.c
        module demo.c -Wl,--no-as-needed -ltables
    """
    paths = ("share/tables", "share/empty", "share", "lib", "include/tables.h")
    strings = ", ".join(f'"/usr/local/{path}"' for path in paths)
    demo = project(script, files={"tables.c": f"const char *paths[] = {{{strings}}};"})
    licence, data = demo.wheel("--no-test", "--waive=license").target["build"]["findings"]
    assert (licence["severity"], data["severity"]) == ("waived", "warning")
    assert "no licence text for the bundled libtables.so" in licence["message"]
    assert "libtables.so may look for /usr/local/share/tables, under" in data["message"]


MAKE_SUPPLIER = """
echo 'int inner(void) { return 40; }' | gcc -shared -fPIC -xc - -Wl,-soname,libinner.so.1 -o /output/inner
echo 'int inner(void); int outer(void) { return inner() + 2; }' |
  gcc -shared -fPIC -xc - -xnone /output/inner -Wl,-soname,libouter.so.2 -o /output/outer
patchelf --set-rpath '$ORIGIN/../../supplier.libs' /output/outer
patchelf --remove-rpath /output/inner
"""
USES_SUPPLIER = "module demo.c -L$(echo /opt/env/lib/*/site-packages/supplier/lib) -l:libouter.so.2"


@pytest.fixture
def arch():
    return "x86_64"


@pytest.fixture(scope="module")
def supplier_libraries(tmp_path_factory):
    """A function of the CPU, which builds them once."""
    maker = Project(tmp_path_factory.mktemp("maker"))

    @functools.cache
    def build(cpu):
        maker.tfbuild("run", "--py=3.11", f"--arch={cpu}", "-o", cpu, "bash", "-ec", MAKE_SUPPLIER)
        return maker.files(cpu)

    return build


@pytest.fixture
def wheels(tmp_path, arch, supplier_libraries):
    """`supplier` holds libraries, and `front` depends on it."""
    folder = tmp_path / "wheels"
    folder.mkdir()
    for cpu in {"x86_64", arch}:  # a cross build installs the host's wheel too
        files = {
            "supplier/lib/libouter.so.2": supplier_libraries(cpu)["outer"],
            "supplier.libs/libinner.so.1": supplier_libraries(cpu)["inner"],
            "supplier-1.0.dist-info/licenses/terms.txt": "The supplier's terms",
        }
        make_wheel(folder, files, name="supplier", tag=f"py3-none-manylinux_2_28_{cpu}")
    make_wheel(folder, name="front", requires=["supplier"])
    return f"--find-links={folder}"


def user_of_supplier(project, script="", table=""):
    files = {"demo.c": returning("outer()", "int outer(void);")}
    return project(f"{script}\n{USES_SUPPLIER}", files=files, requires=["front"], project=table)


@on_both_cpus
def test_a_build_requirements_library_is_bundled_with_its_licence(project, wheels, arch):
    demo = user_of_supplier(project)
    build = demo.wheel(wheels, f"--arch={arch}", answers(42)).target["build"]
    assert (len(build["bundled"]), build["findings"]) == (2, [])
    files = demo.members()
    assert (
        files["demo-1.0.dist-info/licenses/bundled/supplier/terms.txt"] == b"The supplier's terms"
    )
    sbom = json.loads(files["demo-1.0.dist-info/sboms/tfbuild.cdx.json"])
    assert "pkg:pypi/supplier@1.0" in [each.get("purl") for each in sbom["components"]]


@pytest.mark.parametrize(
    ("dependency", "arch"),
    [pytest.param("supplier", "aarch64", marks=pytest.mark.slow), ("front", "x86_64")],
)
def test_it_is_left_in_its_wheel_if_the_project_depends_on_that(project, wheels, dependency, arch):
    demo = user_of_supplier(project, table=f'dependencies = ["{dependency}"]')
    assert demo.wheel(wheels, f"--arch={arch}", answers(42)).target["build"]["bundled"] == []


def test_it_is_bundled_with_a_warning_if_only_an_extra_depends_on_that(project, wheels):
    script = """echo 'supplier;extra=="more"' > /tmp/requires; echo more > /tmp/extras"""
    build = user_of_supplier(project, script).wheel(wheels, answers(42)).target["build"]
    (finding,) = build["findings"]
    assert len(build["bundled"]) == 2 and 'supplied-by = "supplier"' in finding["hint"]
