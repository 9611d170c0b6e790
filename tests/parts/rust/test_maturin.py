"""maturin, with crates from crates.io, for both architectures."""

import pytest

from crate_server import manifest
from support import members, tfbuild, write

pytestmark = pytest.mark.slow

PYPROJECT = """[build-system]
requires = ["maturin"]
build-backend = "maturin"
[project]
name = "demo"
version = "1.0"
"""
# pyo3-ffi compiles in seconds, and finds its Python as PyO3 does.
MODULE = """use pyo3_ffi::*;
use std::ptr::{null, null_mut};
static mut DEFINITION: PyModuleDef = PyModuleDef {
    m_base: PyModuleDef_HEAD_INIT, m_name: c"demo".as_ptr(), m_doc: null(), m_size: 0,
    m_methods: null_mut(), m_slots: null_mut(), m_traverse: None, m_clear: None, m_free: None,
};
#[no_mangle]
pub unsafe extern "C" fn PyInit_demo() -> *mut PyObject {
    let module = PyModule_Create(&raw mut DEFINITION);
    PyModule_AddIntConstant(module, c"answer".as_ptr(), 42);
    module
}
"""


@pytest.mark.parametrize(
    ("feature", "pythons", "tags"),
    [
        pytest.param("", "3.14t", ["cp314-cp314t"], marks=pytest.mark.long),
        (', "abi3-py311"', "3.11,3.12", ["cp311-abi3"]),
    ],
    ids=["free-threaded", "abi3"],
)
def test_a_module(tmp_path, feature, pythons, tags):
    tables = f"""[lib]\ncrate-type = ["cdylib"]\n[dependencies]
pyo3-ffi = {{ version = "0.30", features = ["extension-module"{feature}] }}"""
    files = {"Cargo.toml": manifest("demo", more=tables), "src/lib.rs": MODULE}
    write(tmp_path, files | {"pyproject.toml": PYPROJECT})
    test = "--test-command=python -c 'import demo; assert demo.answer == 42'"
    tfbuild("wheel", "--py", pythons, "--arch=x86_64,aarch64", test, cwd=tmp_path)
    assert {path.name for path in tmp_path.glob("wheelhouse/*.whl")} == {
        f"demo-1.0-{tag}-manylinux_2_28_{arch}.whl"
        for tag in tags
        for arch in ("x86_64", "aarch64")
    }


@pytest.mark.long
def test_a_program_with_c_code_for_both_machines_is_repaired_and_rebuilt(tmp_path):
    """The crate `answer-sys` is linked into the build script too, so cc compiles it twice."""
    dependencies = "[dependencies]\n{0}\n[build-dependencies]\n{0}".format(
        'answer-sys.path = "sys"'
    )
    files = {
        "pyproject.toml": PYPROJECT + '[tool.maturin]\nbindings = "bin"',
        "Cargo.toml": manifest("demo", more=dependencies),
        "build.rs": "fn main() { assert_eq!(unsafe { answer_sys::answer() }, 42); }",
        "src/main.rs": """#[link(name = "gomp")] extern "C" { fn omp_get_num_threads() -> i32; }
            fn main() { print!("{}", unsafe { answer_sys::answer() + omp_get_num_threads() }); }""",
        "sys/Cargo.toml": manifest("answer-sys", more='[build-dependencies]\ncc = "1"'),
        "sys/build.rs": 'fn main() { cc::Build::new().file("answer.c").compile("answer"); }',
        "sys/answer.c": "int answer(void) { return 42; }",
        "sys/src/lib.rs": 'extern "C" { pub fn answer() -> i32; }',
    }
    write(tmp_path, files)
    test = '--test-command=test "$(demo)" = 43'
    tfbuild("wheel", "--py=3.11", "--arch=aarch64", test, cwd=tmp_path)
    (wheel,) = tmp_path.glob("wheelhouse/*.whl")
    assert wheel.name == "demo-1.0-py3-none-manylinux_2_28_aarch64.whl"
    assert any("libgomp-" in name for name in members(wheel))
    assert "same bytes" in tfbuild("rebuild", "wheelhouse", cwd=tmp_path).stdout


@pytest.mark.long
def test_a_module_for_musl_unwinds_with_a_std_that_was_compiled_here(tmp_path):
    tables = """[lib]\ncrate-type = ["cdylib"]\n[profile.release]\nlto = true\n[dependencies]
pyo3-ffi = { version = "0.30", features = ["extension-module"] }"""
    caught = 'std::panic::catch_unwind(|| panic!("meant")).map_or(42, |()| 0)'
    files = {
        "Cargo.toml": manifest("demo", more=tables),
        "src/lib.rs": MODULE.replace("42", caught),
    }
    write(tmp_path, files | {"pyproject.toml": PYPROJECT})
    test = "--test-command=python -c 'import demo; assert demo.answer == 42'"
    tfbuild("wheel", "--py=3.11", "--libc=musl", "--arch=x86_64,aarch64", test, cwd=tmp_path)
    tfbuild("rebuild", "wheelhouse", cwd=tmp_path)
    for arch in ("x86_64", "aarch64"):
        found = members(tmp_path / f"wheelhouse/demo-1.0-cp311-cp311-musllinux_1_2_{arch}.whl")
        assert f"demo/demo.cpython-311-{arch}-linux-musl.so" in found
        assert b'"rust-src"' in found["demo-1.0.dist-info/sboms/tfbuild.cdx.json"]
