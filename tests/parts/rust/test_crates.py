"""Where crates come from, and what pins them."""

import json
import random
import shutil

import pytest

from crate_server import BUILD, TOKEN, WantsToken, manifest, rust_files, serving_crates
from support import Project, answers, write
from tfbuild.errors import UsageError
from tfbuild.parts.rust.cargo_lock import crates_in

pytestmark = pytest.mark.slow

USES_NUMBER = rust_files("number::N", 'number = "1"')


def test_crates_come_from_the_mirror_once_and_are_in_the_sbom(project, registry):
    registry.publish("number", files={"LICENSE": "Free."}, package='license = "MIT"')
    registry.publish("helper")
    registry.publish("unused")
    more = "[build-dependencies]\nhelper = '1'\n[target.'cfg(windows)'.dependencies]\nunused = '1'"
    files = rust_files("number::N", 'number = "1"', more=more) | {"build.rs": "fn main() {}"}
    demo = project(BUILD, files=files | registry.lock())
    first = demo.wheel(answers(42), env=registry.env).target
    found = demo.components()
    assert found["number"]["purl"] == "pkg:cargo/number@1.0.0"
    assert found["number"]["hashes"][0]["content"] == registry.checksums["number", "1.0.0"]
    assert found["number"]["licenses"] == [{"license": {"name": "MIT"}}]
    uses = [found[name]["properties"][0]["name"] for name in ("number", "helper")]
    assert uses == ["tfbuild:static", "tfbuild:build"] and "unused" not in found
    texts = demo.members()["demo-1.0.dist-info/licenses/bundled/crates/LICENSES.txt"]
    assert texts == b"== number 1.0.0\n\nFree.\n"
    assert demo.wheel("--offline", "--no-cache").target["sha256"] == first["sha256"]


@pytest.mark.parametrize("kind", ["registry", "local-registry"])
def test_a_mirror_may_be_a_git_index_or_a_folder(project, registry, tmp_path, kind):
    registry.publish("number")
    if kind == "registry":
        index = Project(registry.folder)
        index.commit()
        location = index.folder.as_uri()
    else:
        location = shutil.copytree(registry.folder / "files", tmp_path / "local")
        shutil.copytree(registry.folder / "nu", location / "index/nu")
    config = f'[source.crates-io]\nreplace-with = "m"\n[source.m]\n{kind} = "{location}"'
    write(registry.env["CARGO_HOME"], {"config.toml": config})
    project(BUILD, files=USES_NUMBER).wheel(answers(42), env=registry.env)


def test_a_crate_with_other_bytes_is_refused(project, registry):
    registry.publish("number")
    demo = project(BUILD, files=USES_NUMBER | registry.lock())
    registry.publish("number")
    message = demo.wheel(env=registry.env, status=1).target["failure"]["message"]
    assert "number 1.0.0 does not match its checksum" in message and not demo.wheels()


@pytest.mark.parametrize(
    ("dependencies", "package", "hint"),
    [
        ('number = "2"', "", 'Cargo.lock is stale: it does not have number = "^2"'),
        ('number = "1"\nother = "1"', "", "Cargo.lock is stale: it does not have other"),
        ('other = { git = "https://example.org/o" }', "", "stale: it does not have other"),
        ('number = "1"', 'rust-version = "1.999"', "number@1.0.0 needs Rust 1.999"),
    ],
)
def test_cargos_refusals_name_the_crate(project, registry, dependencies, package, hint):
    registry.publish("number", package=package)
    demo = project(BUILD, files=rust_files("1", dependencies) | registry.lock())
    assert hint in demo.wheel(env=registry.env, status=1).target["failure"]["hint"]


def test_without_a_cargo_lock_one_is_pinned_and_kept_until_it_is_upgraded(project, registry):
    registry.publish("number")
    registry.publish("second")
    # A lock that git ignores is in no other checkout, so it does not count.
    files = USES_NUMBER | {".gitignore": "/Cargo.lock\nwheelhouse", "Cargo.lock": "broken"}
    demo, env = project(BUILD, 'py = "3.11"', files), registry.env
    demo.commit()
    assert "number" in demo.tfbuild("lock", env=env).stdout
    assert b"127.0.0.1" not in demo.files("requirements")["Cargo.lock"]
    registry.publish("number", "1.1.0", "pub const N: i32 = 43;")

    demo.replace("Cargo.toml", 'number = "1"', 'number = "1"\nsecond = "1"')
    assert "Cargo.lock is stale" in demo.tfbuild("lock", "--check", env=env, status=1).stderr
    assert "Cargo.lock is stale" in demo.wheel("--locked", env=env, status=1).stderr
    assert "number" not in demo.tfbuild("lock", env=env).stdout
    demo.wheel("--locked", answers(42), env=env)

    assert "1.1.0" in demo.tfbuild("lock", "-P", "number", env=env).stdout
    demo.wheel("--locked", answers(43), env=env)


def test_a_rebuild_takes_unpinned_crates_from_the_manifest(project, registry):
    registry.publish("number")
    demo = project(BUILD, files=USES_NUMBER)
    assert "number" in demo.wheel(env=registry.env).target["build"]["cargo_locks"]["Cargo.lock"]
    assert "same bytes" in demo.tfbuild("rebuild", "wheelhouse", "--offline").stdout


def test_workspaces_paths_and_git_repositories(project, tmp_path):
    inherited = '[package]\nname = "{}"\nversion.workspace = true\n[dependencies]\n{}'
    remote = Project(tmp_path / "remote")
    remote.write(
        {
            "Cargo.toml": '[workspace]\nmembers = ["crates/*"]\npackage.version = "2.0.0"',
            "forty": "40",
            "crates/a/Cargo.toml": inherited.format("outer", 'inner.path = "../b"'),
            "crates/a/src/lib.rs": "extern crate inner; pub use inner::N;",
            "crates/b/Cargo.toml": inherited.format("inner", ""),
            "crates/b/src/lib.rs": 'pub const N: i32 = include!("../../../forty");',
        }
    )
    remote.commit()
    remote.git("branch", "next/one")
    git = f'outer = {{ git = "{remote.folder.as_uri()}", branch = "next/one" }}'
    inside = rust_files("outer::N + two::N", f'{git}\ntwo = {{\n  path = "../two",\n}}')
    files = {f"rust/demo/{name}": inside[name] for name in ("Cargo.toml", "src/lib.rs")} | {
        "demo.c": inside["demo.c"],
        "rust/Cargo.toml": '[workspace]\nmembers = ["demo"]\nresolver = "2"',
        "rust/two/Cargo.toml": manifest("two"),
        "rust/two/src/lib.rs": "pub const N: i32 = 2;",
    }
    script = "cargo build --release --manifest-path rust/demo/Cargo.toml; module demo.c rust/target/release/libdemo.a -lpthread -ldl"
    demo = project(script, 'py = "3.11"', files)
    demo.tfbuild("lock")
    commit = remote.git("rev-parse", "HEAD").strip()
    shutil.rmtree(remote.folder)
    demo.wheel("--locked", answers(42))
    assert demo.components()["inner"]["purl"].endswith(commit)


def test_a_private_registry_gets_its_token_and_the_build_does_not(project, tmp_path):
    with serving_crates(tmp_path / "private", WantsToken) as registry:
        registry.configure(**{"auth-required": True})
        registry.publish("number")
        config = f'[registries.own-crates]\nindex = "{registry.index}"'
        write(registry.env["CARGO_HOME"], {"config.toml": config})
        files = rust_files("number::N", 'number = { version = "1", registry = "own-crates" }')
        script = f"if env | grep -r {TOKEN[:-1]}[n] - /.cargo; then exit 1; fi; {BUILD}"
        demo = project(script, files=files | registry.lock(registry.index))
        assert "cargo login" in demo.wheel(env=registry.env, status=1).target["failure"]["hint"]
        env = registry.env | {"CARGO_REGISTRIES_OWN_CRATES_TOKEN": TOKEN}
        demo.wheel(answers(42), env=env)
        (demo.folder / "Cargo.lock").unlink()
        demo.tfbuild("lock", "--py=3.11", env=env)


def test_the_projects_own_settings_may_name_a_mirror_or_its_own_copies(project, registry):
    registry.publish("number")
    mirror = (registry.env["CARGO_HOME"] / "config.toml").read_text()
    demo = project(BUILD, files=USES_NUMBER | registry.lock() | {".cargo/config.toml": mirror})
    demo.wheel(answers(42))
    checksum = {"files": {}, "package": registry.checksums["number", "1.0.0"]}
    demo.write(
        {
            ".cargo/config.toml": '[source.crates-io]\nreplace-with = "v"\n[source.v]\ndirectory = "v"',
            "v/number/Cargo.toml": manifest("number"),
            "v/number/src/lib.rs": "pub const N: i32 = 7;",
            "v/number/.cargo-checksum.json": json.dumps(checksum),
        }
    )
    demo.wheel(answers(7))


def test_a_requirement_in_rust_is_built_for_a_project_in_c(project):
    demo = project("python -c 'import demo; assert demo.answer() == 42'; module demo.c")
    demo.replace("pyproject.toml", "requires = []", 'requires = ["helper @ ./.helper"]')
    Project(demo.folder / ".helper", BUILD, files=rust_files(), name="helper")
    assert demo.wheel().target["settings"]["language"] == []


@pytest.mark.quick
def test_a_damaged_lock_is_refused_or_gives_only_safe_names():
    checksum = "a" * 64
    text = f"""[[package]]\nname = "ab"\nversion = "1.0"\nsource = "registry+https://x/i"
[[package]]\nname = "c"\nversion = "2.0"\nsource = "git+https://x/c?tag=v#{"b" * 40}"
[metadata]\n"checksum ab 1.0 (registry+https://x/i)" = "{checksum}"\n"""
    assert [each.checksum for each in crates_in(text, "it")] == [checksum, ""]
    chance, refused = random.Random(1), 0
    for _ in range(1000):
        at = chance.randrange(len(text))
        piece = chance.choice(["", "/", "../", '"', "\n", "[", "-", "#", "\\u0000"])
        try:
            crates = crates_in(text[:at] + piece + text[at + chance.randrange(3) :], "it")
        except UsageError:
            refused += 1
            continue
        assert all(not {"/", "\0"} & set(each.stem) and each.stem[0] != "." for each in crates)
    assert 0 < refused < 1000
