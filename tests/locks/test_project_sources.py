"""A project's own indexes and constraints, in uv's settings and in its `environment`."""

import pytest

from index_server import IN_URL, PASSWORD, USER, answer, lock_text, pins
from support import make_wheel, write

BUILD_LOCK = "build_lock_3_11.txt"
IS_PRIVATE = "--test-command=python -c 'import a; assert a.where == \"private\"'"


@pytest.fixture
def rivals(index):
    """The project's own `a`, and a stranger's newer one on the default index."""
    index.add_new("a", "1.0", "private")
    index.add_new("a", "9.0")
    return f"{index.url}/private"


@pytest.mark.parametrize(
    "settings",
    [
        '[[tool.uv.index]]\nurl = "URL"',
        '[tool.uv]\nindex = [{ name = "own", url = "URL", explicit = true }]\nsources.A = { index = "own" }',
        '[tool.uv.pip]\nextra-index-url = ["URL"]',
        '[tool.cibuildwheel]\nenvironment = "PIP_EXTRA_INDEX_URL=URL"',
        '[tool.cibuildwheel.environment]\nBASE = "URL"\nUV_INDEX = "own=$BASE/"',
        'test-environment = { UV_EXTRA_INDEX_URL = "URL" }',
        '[tool.uv]\nfind-links = ["URL/a/"]',
    ],
)
def test_a_private_package_is_locked_and_installed_from_its_own_index(locked, rivals, settings):
    demo = locked(
        settings.replace('URL"', f'{rivals}"').replace('"URL/', f'"{rivals}/'),
        project='dependencies = ["a"]',
    )
    demo.tfbuild("lock")
    assert pins(demo) == ["a==1.0"] and "://" not in lock_text(demo)
    demo.wheel("--locked", IS_PRIVATE)


@pytest.mark.parametrize(
    "files",
    [
        {"uv.toml": '[[index]]\nurl = "{url}"\ndefault = true'},
        {"cibuildwheel.toml": '[tool.cibuildwheel]\nenvironment = {{ PIP_INDEX_URL = "{url}" }}'},
    ],
)
def test_the_projects_default_index_wins_over_pips_but_not_over_a_flag(
    project, index, rivals, files
):
    files = {name: text.format(url=rivals) for name, text in files.items()}
    demo = project(settings='py = "3.11"', project='dependencies = ["a"]', files=files)
    demo.tfbuild("lock", env={"PIP_INDEX_URL": f"{index.url}/simple"})
    assert pins(demo) == ["a==1.0"]
    run = demo.tfbuild("lock", "-U", f"--index-url={index.url}/simple")
    assert (
        pins(demo) == ["a==9.0"] and f"not using the project's default index {rivals}" in run.stderr
    )


@pytest.mark.parametrize("resolver", ["uv", "pip-tools"])
def test_a_source_holds_for_an_indirect_dependency_and_only_where_it_applies(
    project, index, rivals, resolver
):
    index.add("top", where="extra", requires=["a", "b"])
    index.add("a", "8.0", "extra")
    index.add("b", "2.0", "extra")
    index.add("b", "1.0", "private")
    settings = f"""
        py = "3.11"
        [tool.uv]
        index = [{{ name = "own", url = "{rivals}", explicit = true }}, {{ url = "{index.url}/extra" }}]
        [tool.uv.sources]
        a = [{{ index = "own", marker = "sys_platform == 'linux'" }}]
        b = [{{ index = "own", marker = "sys_platform == 'win32'" }}, {{ index = "own", extra = "gpu" }}]
        unneeded = {{ git = "https://example.invalid/unneeded" }}
    """
    demo = project(settings=settings, project='dependencies = ["top"]')
    demo.tfbuild("lock", f"--resolver={resolver}")
    assert pins(demo) == ["a==1.0", "b==2.0", "top==1.0"]


def test_a_new_source_makes_the_lock_stale_and_replaces_the_strangers_hash(locked, index):
    for where in ("simple", "private"):
        index.add_new("a", "1.0", where)
    demo = locked(project='dependencies = ["a"]')
    demo.tfbuild("lock")
    demo.write({"uv.toml": f'extra-index-url = ["{index.url}/private"]'})
    assert "sources changed" in demo.tfbuild("lock", "--check", status=1).stderr
    assert "1.0 (other hashes)" in demo.tfbuild("lock").stdout
    demo.wheel("--locked", IS_PRIVATE)


def test_where_a_project_names_pypi_the_machines_mirror_serves(locked, index):
    index.add("a")
    index.add("b")
    settings = """
        [tool.uv]
        index = [{ name = "pypi", url = "https://pypi.org/simple/" }]
        sources.b.index = "pypi"
    """
    demo = locked(settings, requires=["a", "b"])
    demo.tfbuild("lock")
    assert pins(demo, BUILD_LOCK) == ["a==1.0", "b==1.0"]
    demo.wheel("--locked")


@pytest.mark.parametrize("resolver", ["uv", "pip-tools"])
def test_an_index_is_passed_over_for_the_statuses_that_the_project_names(project, index, resolver):
    index.add_sdist("a")
    index.fault = lambda handler: handler.path.startswith("/bucket") and answer(handler, 403)
    settings = f"""
        [tool.uv]
        index = [{{ url = "{index.url}/bucket", ignore-error-codes = [403] }}, {{ url = "{index.url}/simple" }}]
    """
    demo = project(settings=settings, project='dependencies = ["a"]')
    demo.tfbuild("lock", "--py=3.11", f"--resolver={resolver}")
    assert pins(demo) == ["a==1.0"]


@pytest.fixture
def versions(index):
    for name in "abc":
        for version in ("1.0", "2.0"):
            index.add(name, version, requires=["b>=2", "c"] if name == "a" else [])


def test_uvs_constraints_overrides_and_excludes_are_followed(locked, versions):
    settings = """
        [tool.uv]
        constraint-dependencies = ["a<2"]
        build-constraint-dependencies = ["c<2"]
        override-dependencies = ["b==1.0"]
        exclude-dependencies = ["c"]
    """
    demo = locked(settings, project='dependencies = ["a", "b>=2"]', requires=["a"])
    demo.tfbuild("lock")
    assert pins(demo) == ["a==1.0", "b==1.0"]
    assert pins(demo, BUILD_LOCK) == ["a==2.0", "b==2.0", "c==1.0"]
    demo.wheel("--locked")


@pytest.mark.parametrize(
    ("variable", "for_tests"),
    [
        ("PIP_CONSTRAINT=ci/limits", "1.0"),
        ("UV_CONSTRAINT=/project/ci/limits", "1.0"),
        ("PIP_BUILD_CONSTRAINT=$(pwd)/ci/limits", "2.0"),
    ],
)
def test_constraints_in_the_environment_are_followed_and_watched(
    locked, versions, variable, for_tests
):
    settings = f'[tool.cibuildwheel]\nenvironment = "{variable}"'
    files = {"ci/limits": "--pre\nc<2"}
    demo = locked(settings, project='dependencies = ["c"]', requires=["c"], files=files)
    assert "not following --pre in limits" in demo.tfbuild("lock").stderr
    assert (pins(demo, BUILD_LOCK), pins(demo)) == (["c==1.0"], [f"c=={for_tests}"])
    demo.write({"ci/limits": "c<3"})
    assert "bounds changed" in demo.tfbuild("lock", "--check", status=1).stderr


def test_each_setting_that_is_not_followed_is_named(locked, index, home):
    index.add("a")
    settings = """
        environment = { PIP_NO_BINARY = "a", PIP_INDEX_URL = "$(echo url)", PIP_CONSTRAINT = "made-later" }
        [tool.uv]
        resolution = "lowest"
    """
    write(
        home.folder,
        {".pip/pip.conf": f"[global]\nextra-index-url = https://{IN_URL}@example.invalid/x"},
    )
    said = locked(settings, requires=["a"]).tfbuild("lock", env=home.env).stderr
    for part in ("PIP_NO_BINARY", "PIP_INDEX_URL", "made-later", "resolution in [tool.uv]"):
        assert any("not following" in line and part in line for line in said.splitlines()), part
    assert "not using the extra index https://example.invalid/x of pip.conf" in said


@pytest.mark.parametrize(
    "environment",
    [
        'PIP_EXTRA_INDEX_URL = "{with_login}"',
        'UV_INDEX = "own={url}", UV_INDEX_OWN_USERNAME = "{user}", UV_INDEX_OWN_PASSWORD = "{password}"',
    ],
)
def test_a_login_in_the_environment_is_used_and_stays_out_of_the_sandbox(
    locked, index, rivals, environment
):
    index.wants_login = True
    text = environment.format(
        with_login=index.with_login("private"), url=rivals, user=USER, password=PASSWORD
    )
    demo = locked(f"environment = {{ {text} }}", 'env > "$OUT/env"; module demo.c', requires=["a"])
    demo.wheel()
    assert rivals.encode() in demo.members()["env"] and b"made-up" not in demo.members()["env"]


@pytest.mark.parametrize("resolver", ["uv", "pip-tools"])
def test_find_links_wins_for_what_it_can_serve(project, index, tmp_path, resolver):
    folder = tmp_path / "my wheels"
    make_wheel(folder, {"a.py": "where = 'private'"}, name="a", requires=["b"])
    make_wheel(folder, name="b", version="3.0", tag="py3-none-win_amd64")
    index.add("a", "9.0")
    index.add("b")
    settings = f'py = "3.11"\nindex = {{ all = "{index.url}/simple" }}\nresolver = "{resolver}"'
    demo = project(settings=settings, project='dependencies = ["a"]')
    demo.tfbuild("lock", "--find-links", folder)
    assert pins(demo) == ["a==1.0", "b==1.0"] and str(tmp_path) not in lock_text(demo)
    demo.wheel("--locked", "--find-links", folder, IS_PRIVATE)
    assert "sources changed" in demo.wheel("--locked", status=1).stderr


def test_a_wheel_that_is_built_again_in_find_links_is_used(locked):
    demo = locked(
        'find-links = "wheels"', 'module demo.c; python -m a > "$OUT/said"', requires=["a"]
    )
    demo.write({".gitignore": "wheels/"})
    demo.commit()
    for word in ("first", "second"):
        make_wheel(demo.folder / "wheels", {"a.py": f"print({word!r})"}, name="a")
        demo.wheel()
        assert demo.members()["said"].decode().strip() == word


def test_faults_of_find_links_are_named(locked, index, tmp_path):
    index.add("a", "9.0")
    make_wheel(tmp_path / "wheels", name="a")
    demo = locked(requires=["a>1"])
    assert "nowhere does not exist" in demo.tfbuild("lock", "--find-links=nowhere", status=1).stderr
    said = demo.tfbuild("lock", "--find-links", tmp_path / "wheels", status=1).stderr
    assert "a comes from find-links alone, which has 1.0" in said


@pytest.mark.quick
@pytest.mark.parametrize(
    ("table", "message"),
    [
        (
            'sources.a = { index = "onw" }\nindex = [{ name = "own", url = "https://example.invalid" }]',
            "did you mean own?",
        ),
        ('index = [{ name = "own" }]', "missing required field `url`"),
        ("sources.a = { workspace = true }", "no such member"),
        ("sources.a = {}", "does not say where a comes from"),
    ],
)
def test_a_mistake_in_uvs_table_is_named(project, table, message):
    demo = project(settings=f"[tool.uv]\n{table}", requires=["a"])
    demo.write({"requirements/build_lock_3_11.txt": "# inputs x86_64: glibc=2.28"})
    assert message in demo.tfbuild("lock", "--check", "--py=3.11", status=2).stderr
