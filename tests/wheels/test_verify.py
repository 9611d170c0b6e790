"""`tfbuild verify` on wheels that others might have made."""

import random
import zipfile

import pytest

from support import Project, make_wheel, members, module, returning, tfbuild
from tfbuild.wheels.elf import BadElf, read_elf

TAG = "cp311-cp311-manylinux_2_28_x86_64"
MODULE = "demo.cpython-311-x86_64-linux-gnu.so"
SOURCES = {
    "plain.c": module(),
    "call.c": returning("CALL()", "int CALL(void);"),
    "weak.c": returning("absent ? 1 : 0", "int absent(void) __attribute__((weak));"),
    "define.c": "int CALL(void) { return 1; }",
    "make.sh": """
        out=/output
        build() { name=$1; shift; gcc -shared -fPIC -I$(echo /opt/python/*/include/python3.11 | cut -d' ' -f1) "$@" -o $out/$name; patchelf --remove-rpath $out/$name; }
        versioned() {
          echo "$3 { global: $2; };" > map
          gcc -shared -nostdlib -DCALL=$2 define.c -Wl,-soname,$1,--version-script=map -o lib.so
          build $2 -nostdlib -DCALL=$2 call.c lib.so
        }
        build plain plain.c
        build aligned-4k plain.c -Wl,-z,max-page-size=4096
        test $TFBUILD_TARGET_ARCH = x86_64 || exit 0
        build weak weak.c
        build execstack plain.c -Wl,-z,execstack
        build v3 plain.c -Wl,-z,x86-64-v3
        for name in nowhere cos PyCode_NewEmpty PyNothing PyType_GetName; do build $name -w -fno-builtin -xc <(echo "int $name(void); int PyInit_demo(void) { return $name(); }"); done
        versioned libc.so.6 arc4random GLIBC_2.36
        versioned libstdc++.so.6 _ZSt3newv GLIBCXX_3.4.30
        versioned libother.so.1 other OTHER_1
        cp lib.so $out/libother; patchelf --remove-rpath $out/libother
        for pair in beside:'$ORIGIN' abroad:'$ORIGIN/other/lib' absolute:/home/me/build; do
          patchelf --set-rpath "${pair#*:}" $out/other --output $out/${pair%%:*}
        done
    """,
}


@pytest.fixture(scope="module")
def binaries(tmp_path_factory):
    maker = Project(tmp_path_factory.mktemp("binaries"), files=SOURCES)
    for arch in ("x86_64", "aarch64"):
        maker.tfbuild("run", "--py=3.11", f"--arch={arch}", "-o", arch, "bash", "-e", "make.sh")
    return maker.files("x86_64") | {
        f"arm-{name}": data for name, data in maker.files("aarch64").items()
    }


def findings(*wheels, flags=()):
    run = tfbuild("verify", "--json", *flags, *wheels, cwd=wheels[0].parent, status=None)
    found = [each for entry in run.json["wheels"] for each in entry["findings"]]
    assert run.status == any(each["severity"] == "error" for each in found)
    return [f"{each['severity']} {each['check']}: {each['message']}" for each in found]


def assert_findings(found, expected):
    assert len(found) == len(expected), found
    for finding, parts in zip(found, expected, strict=True):
        assert all(part in finding for part in parts.split("...")), finding


ARM_TAG, ARM_MODULE = (each.replace("x86_64", "aarch64") for each in (TAG, MODULE))
ABI3 = "cp39-abi3-manylinux_2_28_x86_64"


@pytest.mark.parametrize(
    ("files", "tag", "expected"),
    [
        ({MODULE: "plain"}, TAG, []),
        ({MODULE: "weak"}, TAG, []),
        ({MODULE: "cos"}, TAG, []),
        ({ARM_MODULE: "arm-plain"}, ARM_TAG, []),
        ({MODULE: "beside", "libother.so.1": "libother"}, TAG, []),
        (
            {MODULE: "arc4random"},
            TAG,
            [f"error symbol-version: {MODULE} needs arc4random@GLIBC_2.36"],
        ),
        ({MODULE: "arc4random"}, TAG.replace("2_28", "2_36"), []),
        ({MODULE: "_ZSt3newv"}, TAG, ["error symbol-version...GLIBCXX_3.4.30"]),
        ({MODULE: "execstack"}, TAG, ["error executable-stack"]),
        ({MODULE: "v3"}, TAG, ["error cpu-level...x86-64-v3"]),
        ({MODULE: "nowhere"}, TAG, ["error undefined-symbol...nowhere"]),
        ({MODULE: "PyNothing"}, TAG, ["error undefined-symbol...PyNothing"]),
        ({MODULE.replace("311", "310"): "plain"}, TAG, ["error python-abi: demo.cpython-310"]),
        ({ARM_MODULE: "plain"}, TAG, ["error architecture...named for aarch64"]),
        ({ARM_MODULE: "plain"}, ARM_TAG, ["error architecture...is x86_64 code"]),
        ({ARM_MODULE: "arm-aligned-4k"}, ARM_TAG, ["error alignment...4 KiB"]),
        ({"demo.abi3.so": "plain"}, ABI3, []),
        ({"demo.abi3.so": "PyCode_NewEmpty"}, ABI3, ["error stable-abi...PyCode_NewEmpty"]),
        ({"demo.abi3.so": "PyType_GetName"}, ABI3, ["error stable-abi...PyType_GetName (3.11)"]),
        ({MODULE: "other"}, TAG, ["error library...libother.so.1"]),
        ({MODULE: "other", "x/libother.so.1": "libother"}, TAG, ["warning library...no rpath"]),
        ({MODULE: "absolute"}, TAG, ["error rpath.../home/me/build", "error library"]),
        (
            {MODULE: "plain", "demo.libs/libstdc++-0123abcd.so.6": "libother"},
            TAG,
            ["error bundled-system"],
        ),
        (
            {MODULE: "plain"},
            "cp311-cp311-linux_x86_64",
            ["error tags...linux_x86_64", "warning library"],
        ),
        ({"lib.so": "libother"}, "py3-none-any", ["error tags...native code", "warning library"]),
    ],
)
def test_binaries(binaries, tmp_path, files, tag, expected):
    wheel = make_wheel(
        tmp_path, {name: binaries[sample] for name, sample in files.items()}, tag=tag
    )
    assert_findings(findings(wheel), expected)


def test_a_library_of_another_wheel_is_a_warning(binaries, tmp_path):
    wheel = make_wheel(tmp_path, {MODULE: binaries["abroad"]}, tag=TAG, requires=["other"])
    assert_findings(findings(wheel), ["warning library...another wheel"])


def rewritten(wheel, changes):
    content = members(wheel) | changes
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, data in content.items():
            if data is not None:
                archive.writestr(name, data)
    return wheel


@pytest.fixture
def faulty(binaries, tmp_path):
    wheel = make_wheel(tmp_path, {MODULE: binaries["execstack"], "a.py": "", "b.py": ""}, tag=TAG)
    return rewritten(wheel, {"a.py": "changed", "b.py": None, "c.py": ""})


def test_all_findings_come_at_once(faulty):
    records = [
        "error record: a.py differs",
        "error record: c.py has no row",
        "error record: b.py is in RECORD",
    ]
    found = findings(faulty, flags=["--max-size=1kB"])
    assert_findings(found, ["error size", *records, "error executable-stack"])


def test_waived_findings_are_recorded(faulty):
    assert_findings(findings(faulty, flags=["--waive=record,executable-stack"]), ["waived"] * 4)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {"demo-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: other\nVersion: 1.0\n"},
            "says other 1.0",
        ),
        (
            {
                "demo-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\nRequires-Dist: a b\n"
            },
            "'a b'",
        ),
        ({"demo-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nTag: py2-none-any\n"}, "error tags"),
        (
            {"demo-1.0.dist-info/WHEEL": "Wheel-Version: 2.0\nTag: py3-none-any\n"},
            "Wheel-Version 2.0",
        ),
        ({"other-1.dist-info/METADATA": ""}, "2 .dist-info folders"),
        ({"demo-1.0.data/elsewhere/x": ""}, "error archive"),
        ({"demo-1.0.data/scripts/x": "#!/home/me/venv/bin/python\n"}, "error build-path"),
        ({"demo.so": b"\x7fELF cut short"}, "damaged ELF"),
    ],
)
def test_what_pip_or_pypi_would_reject(tmp_path, files, expected):
    assert_findings(findings(make_wheel(tmp_path, files)), [expected])


@pytest.mark.quick
def test_wheels_of_one_release_must_declare_the_same_dependencies(tmp_path):
    first = make_wheel(tmp_path, tag="py2-none-any", requires=["a>=1", "B_c"])
    assert findings(first, make_wheel(tmp_path, requires=["b-c", "a >= 1"])) == []
    second = make_wheel(tmp_path, requires=["a>=2", "b-c"])
    assert_findings(
        findings(first, second), [f"error dependencies: {first.name} and {second.name}"]
    )


def test_a_damaged_elf_file_never_crashes_the_reader(binaries, tmp_path):
    chance, path, outcomes = random.Random(1), tmp_path / "file", set()
    for _ in range(300):
        data = bytearray(binaries["other"])
        for _ in range(8):
            data[chance.choice([chance.randrange(4, 1500), -chance.randrange(1, 1500)])] = (
                chance.randrange(256)
            )
        path.write_bytes(data)
        try:
            outcomes.add(type(read_elf(path)).__name__)
        except BadElf:
            outcomes.add("refused")
    assert {"Elf", "refused"} <= outcomes
