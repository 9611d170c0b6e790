"""Crates compile once, soundly, and within the budget of cores."""

import pytest

from crate_server import BUILD, manifest, rust_files
from support import answers, new_name, write

pytestmark = pytest.mark.slow

MACRO_TABLE = "[lib]\nproc-macro = true"
C_BUILD_SCRIPT = r"""fn main() {
    let out = std::env::var("OUT_DIR").unwrap();
    let script = format!("$CC -fPIC -c /project/n.c -o {out}/n.o && ar rcD {out}/libn.a {out}/n.o");
    assert!(std::process::Command::new("sh").args(["-c", &script]).status().unwrap().success());
    println!("cargo:rustc-link-search=native={out}\ncargo:rustc-link-lib=static=n");
}"""


def macro(body):
    return f"""#[proc_macro] pub fn number(_: proc_macro::TokenStream) -> proc_macro::TokenStream {{
        {body}.trim().parse().unwrap() }}"""


def counts(targets):
    builds = [target["build"] for target in targets]
    return [sum(each[key] for each in builds) for key in ("objects_compiled", "objects_reused")]


def test_a_crate_compiles_once_for_all_pythons_and_later_runs(project, registry):
    registry.publish("number", files={"build.rs": "fn main() {}"})
    registry.publish("macros", source=macro('"1"'), more=MACRO_TABLE)
    own = {
        "own/Cargo.toml": manifest("own", more='[dependencies]\nnumber = "1"\nmacros = "1"'),
        "own/src/lib.rs": "pub const N: i32 = number::N + macros::number!();",
    }
    files = rust_files("own::N", 'own.path = "own"') | own | registry.lock()
    demo = project(f"env -u INCLUDE -u SUFFIX {BUILD}", files=files, name=new_name())

    def build(*flags):
        return demo.wheel(answers(43), *flags, py="3.11,3.12", env=registry.env).json["targets"]

    # Four are shared: number, its build script, macros and own. The last library is each Python's.
    assert counts(build()) == [4 + 2, 4]
    demo.write({"notes": ""})
    cached = build()
    assert counts(cached) == [1 + 2, 3 + 4]  # own's macro could have read that file
    assert [each["sha256"] for each in cached] == [each["sha256"] for each in build("--no-cache")]


# Each writes its Python's minor version where the crate `number` finds it.
@pytest.mark.parametrize(
    ("prepare", "source", "files"),
    [
        ("echo $minor > n", 'pub fn n() -> i32 { include!("/project/n") }', {}),
        ("", 'pub fn n() -> i32 { env!("TFBUILD_TARGET")[3..5].parse().unwrap() }', {}),
        (
            'echo "int c() { return $minor; }" > n.c',
            'extern "C" { fn c() -> i32; } pub fn n() -> i32 { unsafe { c() } }',
            {"build.rs": C_BUILD_SCRIPT},
        ),
        (
            'printf "\\\\x$(printf %x $minor)" > n',
            r"""std::arch::global_asm!(".section .rodata; .globl N; .hidden N; N: .incbin \"/project/n\"; .text");
            extern "C" { static N: u8; } pub fn n() -> i32 { unsafe { N.into() } }""",
            {},
        ),
    ],
    ids=["file", "variable", "archive", "incbin"],
)
def test_what_a_crate_reads_is_in_its_key(project, registry, prepare, source, files):
    registry.publish("number", source=source, files=files)
    script = f"minor=${{TFBUILD_TARGET:3:2}}\n{prepare}\n{BUILD}"
    demo = project(script, files=rust_files("number::n()", 'number = "1"') | registry.lock())
    demo.wheel(answers('__import__("sys").version_info[1]'), py="3.11,3.12", env=registry.env)


def test_what_the_projects_own_macro_reads_is_never_stale(project):
    files = rust_files("own::N", 'own.path = "own"') | {
        "own/Cargo.toml": manifest("own", more='[dependencies]\nmacros.path = "../macros"'),
        "own/src/lib.rs": "pub const N: i32 = macros::number!();",
        "macros/Cargo.toml": manifest("macros", more=MACRO_TABLE),
        "macros/src/lib.rs": macro('std::env::var("TFBUILD_TARGET").unwrap()[3..5]'),
    }
    project(BUILD, files=files).wheel(answers('__import__("sys").version_info[1]'), py="3.11,3.12")


def test_a_damaged_entry_is_compiled_again(project, registry):
    registry.publish("number")
    damage = "for each in /run/ccache/rust/*/*; do sed -i s/arch/ARCH/ $each; done"
    files = rust_files("number::N", 'number = "1"') | registry.lock()
    demo = project(f"{BUILD}; {damage}; rm -r target; {BUILD}", files=files, name=new_name())
    assert counts([demo.wheel(answers(42), env=registry.env).target]) == [4, 0]


def test_compilers_keep_within_the_cores(project, registry):
    alone = """{ std::fs::create_dir("/tmp/busy").unwrap();
        std::thread::sleep(std::time::Duration::from_millis(300));
        std::fs::remove_dir("/tmp/busy").unwrap(); "21" }"""
    registry.publish("macros", source=macro(f"let n = {alone}; n"), more=MACRO_TABLE)
    files = rust_files("a::N + b::N", 'a.path = "a"\nb.path = "b"') | registry.lock()
    for name in "ab":
        files[f"{name}/Cargo.toml"] = manifest(name, more='[dependencies]\nmacros = "1"')
        files[f"{name}/src/lib.rs"] = "pub const N: i32 = macros::number!();"
    demo = project(BUILD.replace("--release", "--release -j8"), files=files)
    demo.wheel("-j1", answers(42), env=registry.env)


def test_the_cpu_is_the_baseline_or_the_one_declared(project):
    demo = project(BUILD, files=rust_files('cfg!(target_feature = "sse4.2").into()'))
    failure = demo.wheel("--environment=RUSTFLAGS=-C target-cpu=native", status=1).target["failure"]
    assert "the build uses -Ctarget-cpu=native" in failure["hint"]
    run = demo.wheel("--environment=RUSTFLAGS=-C target-feature=+avx2", status=1)
    assert 'cpu-level = "x86-64-v3"' in run.target["failure"]["hint"]
    build = demo.wheel("--cpu-level=x86-64-v2", answers(1)).target["build"]
    assert build["cpu_levels"] == ["-march=x86-64-v2"]


def test_what_this_machines_cargo_built_is_left_out(project):
    demo = project("test ! -e target; test -e src/target/a.rs; module demo.c")
    write(demo.folder, {"target/.rustc_info.json": "", "src/target/a.rs": ""})
    assert "left out what cargo built in target/" in demo.wheel().stderr
