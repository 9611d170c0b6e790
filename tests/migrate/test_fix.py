"""`tfbuild wheel --fix`."""

import tarfile
import tomllib

import pytest

from support import answers, make_wheel, returning

USES_YAML = {"demo.c": returning("yaml_get_version_string()[1]", "#include <yaml.h>")}


def table_of(demo):
    return tomllib.loads((demo.folder / "pyproject.toml").read_text("utf-8-sig"))["tool"]["tfbuild"]


def test_a_library_is_added_saved_and_shown_with_its_licence(project):
    settings = 'py = "3.11"  # ours\nlibrary = [\n  "zlib",  # for later\n]'
    demo = project("module demo.c -lyaml", settings, USES_YAML)
    path = demo.folder / "pyproject.toml"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    before = path.read_bytes()
    run = demo.tfbuild("wheel", "--fix", answers(ord(".")))
    assert path.read_bytes() == before.replace(b"later\r\n", b'later\r\n  "yaml",\r\n')
    assert (
        "trying library yaml" in run.stderr
        and "saved in [tool.tfbuild]: library yaml" in run.stdout
    )
    assert "  yaml 0." in run.stdout and run.stdout.endswith(": MIT\n")


@pytest.mark.slow
def test_requirements_join_cibuildwheels_and_the_presubmit_still_passes(locked, index):
    for name in ("for_build", "for_tests", "theirs"):
        make_wheel(index.folder / "simple" / name.replace("_", "-"), name=name)
    theirs = '[tool.cibuildwheel]\ntest-requires = "theirs"\ntest-command = "python -c \'import theirs, for_tests\'"'
    demo = locked(f'language = "none"\n{theirs}', "python -c 'import for_build'; module demo.c")
    demo.tfbuild("lock")
    demo.tfbuild("generate", "workflows")
    demo.tfbuild("wheel", "--fix", "--locked")
    table = table_of(demo)
    assert (table["build-requires"], table["test-requires"]) == (
        ["for_build"],
        ["theirs", "for_tests"],
    )
    demo.tfbuild("lock", "--check")
    demo.tfbuild("generate", "workflows", "--check")


@pytest.mark.slow
def test_what_was_locked_and_generated_with_flags_keeps_its_matrix(project):
    demo = project("module demo.c -lyaml", files=USES_YAML)
    demo.tfbuild("lock", "--py=3.11")
    demo.tfbuild("generate", "workflows", "--py=3.11")
    before = demo.files("requirements").keys(), demo.files(".github")
    demo.wheel("--fix", "--locked")
    assert (demo.files("requirements").keys(), demo.files(".github")) == before


def test_what_does_not_help_is_undone(locked):
    demo = locked(script="python -c 'import on_no_index'")
    before = (demo.folder / "pyproject.toml").read_bytes()
    run = demo.tfbuild("wheel", "--fix", status=None)
    assert run.status and "undone" in run.stderr and "saved" not in run.stdout
    assert (demo.folder / "pyproject.toml").read_bytes() == before


@pytest.mark.parametrize(
    ("script", "flags"),
    [
        ("module demo.c -march=native", ()),
        ("module demo.c", ["--test-command=python -c 'import tools'"]),
    ],
    ids=["a check", "the project's own module"],
)
def test_nothing_is_tried_for(project, script, flags):
    demo = project(script, files={"tools/__init__.py": ""})
    assert "fix:" not in demo.wheel("--fix", *flags, status=1).stderr and table_of(demo) == {}


def test_for_an_sdist_the_flags_are_printed(project, tmp_path):
    demo = project("module demo.c -lyaml", 'library = "zlib"', USES_YAML)
    with tarfile.open(tmp_path / "demo-1.0.tar.gz", "w:gz") as sdist:
        sdist.add(demo.folder, "demo-1.0")
    demo.folder = tmp_path
    said = demo.wheel("demo-1.0.tar.gz", "--fix").stderr
    assert "add: --library=zlib --library=yaml\n" in said
    assert not (tmp_path / "pyproject.toml").exists()


def test_an_sdist_that_lacks_its_test_script_gets_the_tests_that_it_has(project):
    test = "import demo, helper\ndef test_it(): assert demo.answer() == 42"
    files = {"PKG-INFO": "", "tests/test_it.py": test, "helper.py": ""}
    demo = project(settings="test-command = 'bash {project}/ci/test.sh'", files=files)
    assert demo.wheel("--fix").target["tests"]["cases"] == {"passed": 1}
    assert table_of(demo)["test-sources"] == ["helper.py"]


def test_no_library_stands_in_for_an_empty_submodule(project):
    demo = project("echo -Ideps/yaml; module demo.c -Ideps/yaml", files=USES_YAML)
    demo.commit()
    demo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},deps/yaml")
    (demo.folder / "deps/yaml").mkdir(parents=True)
    run = demo.wheel("--fix", status=1)
    assert "git submodule update" in run.target["failure"]["hint"] and table_of(demo) == {}
