"""Which projects get Rust, and which version."""

import shutil

import pytest

from crate_server import BUILD, manifest, rust_files
from support import PROJECTS, answers, tfbuild, write

pytestmark = pytest.mark.slow

MATURIN = '[build-system]\nrequires = ["maturin>=1"]\n[project]\nname = "demo"\n'
CRATE = manifest("demo")


def chosen(folder, files, *flags):
    shown = tfbuild("config", "--json", *flags, cwd=write(folder, files)).json
    return shown["language"], shown["rust"]


@pytest.mark.quick
@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": MATURIN},
        {"pyproject.toml": MATURIN.replace("maturin", "Setuptools_Rust")},
        {"setup.py": "run(['cargo', 'build'])", "src/core/Cargo.toml": CRATE},
        {"setup.py": "", "a/CMakeLists.txt": "corrosion_import_crate()", "a/Cargo.toml": CRATE},
        {"setup.py": "", "pyproject.toml": '[tool.cibuildwheel]\nbefore-all = "rustup update"'},
    ],
)
def test_the_projects_files_switch_it_on(tmp_path, files):
    assert chosen(tmp_path, files) == (["rust"], "")


@pytest.mark.quick
@pytest.mark.parametrize(
    ("files", "flag"),
    [
        ({"setup.py": "open('Cargo.toml')  # cargo needs it", "Cargo.toml": CRATE}, "--strip"),
        ({"setup.py": "", "rust-toolchain": "nightly"}, "--strip"),
        ({"pyproject.toml": MATURIN}, "--tool=rust 1.90.*"),
        ({"pyproject.toml": MATURIN}, "--language=none"),
    ],
)
def test_other_projects_get_none(tmp_path, files, flag):
    assert "rust" not in chosen(tmp_path, files, flag)[0]


@pytest.mark.quick
def test_the_runner_image_has_it(tmp_path):
    tfbuild("generate", "containers", "--py=3.11", cwd=write(tmp_path, {"pyproject.toml": MATURIN}))
    assert "/opt/rust" in (tmp_path / "containers/x86_64-rust.Dockerfile").read_text()


@pytest.mark.quick
@pytest.mark.parametrize(
    ("name", "text", "flags", "version"),
    [
        ("rust-toolchain.toml", '[toolchain]\nchannel = "1.90.0"', (), "1.90.0"),
        ("rust-toolchain.toml", '\ufeff[toolchain]\r\nchannel = "stable"\r\n', (), ""),
        ("rust-toolchain.toml", '[toolchain]\ncomponents = ["clippy"]', (), ""),
        ("rust-toolchain", "1.85\n", (), "1.85"),
        ("rust-toolchain", "1.85", ("--rust=1.90",), "1.90"),
        ("rust-toolchain", "nightly-2026-01-01", ("--rust=stable",), ""),
    ],
)
def test_the_version_is_the_flags_or_else_the_files(tmp_path, name, text, flags, version):
    assert chosen(tmp_path, {"pyproject.toml": MATURIN, name: text}, *flags)[1] == version


@pytest.mark.quick
def test_a_nightly_is_refused_with_a_way_out(tmp_path):
    write(tmp_path, {"pyproject.toml": MATURIN, "rust-toolchain": "nightly"})
    error = tfbuild("wheel", "--dry-run", cwd=tmp_path, status=2).stderr
    assert "asks for Rust nightly" in error and "--rust stable" in error


@pytest.mark.quick
def test_locks_of_the_first_release_stay_valid_without_rust(tmp_path):
    folder = shutil.copytree(PROJECTS.with_name("formats") / "1", tmp_path / "project")
    write(folder, {"Cargo.toml": CRATE, "build.sh": "cargo build || true"})
    assert "up to date" in tfbuild("lock", "--check", cwd=folder).stdout


def test_a_version_that_the_channel_lacks_gets_those_that_it_has(project):
    run = project(BUILD, files=rust_files()).wheel("--rust=1.2", status=2)
    assert "has no rust 1.2 x86_64" in run.stderr and "1.96.0" in run.stderr


def test_a_build_that_lacks_rust_is_told_how_to_get_it(project):
    run = project(BUILD).wheel(status=1)
    assert "--language rust" in run.target["failure"]["hint"]
    assert not any(name.startswith("rust") for name in run.json["toolchain"])


def test_hooks_that_install_rust_succeed(project):
    hooks = """
        [tool.cibuildwheel]
        before-all = [
            "yum install -y cargo",
            "curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- -y --default-toolchain 1.70",
            "curl -fO https://static.rust-lang.org/rustup/dist/x86_64-unknown-linux-gnu/rustup-init",
            "chmod +x rustup-init && CARGO_HOME=/usr/local/cargo ./rustup-init -y",
        ]
        before-build = ". /root/.cargo/env && rustup target add x && ~/.cargo/bin/cargo +stable -V"
        environment.PATH = "$HOME/.cargo/bin:/usr/local/cargo/bin:$PATH"
    """
    run = project(BUILD, hooks, rust_files()).wheel()
    (finding,) = run.target["build"]["findings"]
    assert "asks for Rust 1.70" in finding["message"] and finding["hint"] == "pass --rust 1.70"
    assert "installs cargo" not in run.stderr


def test_cmake_is_told_the_target_of_a_cross_build(project):
    # As with Corrosion, it is the host's unless this variable names another.
    lists = """
        cmake_minimum_required(VERSION 3.22)
        project(demo NONE)
        set(Rust_CARGO_TARGET x86_64-unknown-linux-gnu CACHE STRING "")
        execute_process(COMMAND cargo build --target ${Rust_CARGO_TARGET})
    """
    script = "cmake -B /tmp/build; module demo.c target/*/debug/libdemo.a -lpthread -ldl"
    demo = project(script, files=rust_files() | {"CMakeLists.txt": lists})
    assert demo.wheel("--arch=aarch64", answers(42)).target["status"] == "passed"
