"""`tfbuild diff`."""

import pytest

from servers import package_index
from support import make_wheel, module, serving, tfbuild, write

LINUX = "cp311-cp311-manylinux_2_17_x86_64"


@pytest.mark.quick
@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        (f"{LINUX}.manylinux2014_x86_64", LINUX, 0),
        (LINUX, "cp311-cp311-manylinux_2_28_x86_64", 1),
        ("cp311-cp311-manylinux_2_28_x86_64", LINUX, 0),
        (LINUX, "cp39-abi3-manylinux_2_17_x86_64", 0),
        ("cp311-abi3-manylinux_2_17_x86_64", LINUX, 1),
        ("cp314-cp314t-win_amd64", "cp39-abi3-win_amd64", 1),
        ("cp311-cp311-macosx_11_0_arm64", "cp311-cp311-macosx_10_9_universal2", 0),
        (LINUX, "py3-none-any", 0),
    ],
)
def test_tags_are_lost_when_a_machine_is(tmp_path, old, new, status):
    tfbuild("diff", make_wheel(tmp_path, tag=old), make_wheel(tmp_path, tag=new), status=status)


@pytest.mark.quick
def test_new_dependencies_and_rehashed_libraries_are_no_loss(tmp_path):
    old = make_wheel(tmp_path, {"a.py": "", "demo.libs/libz-0123abcd.so.1.2": ""})
    files = {"a.py": "", "b.py": "", "demo.libs/libz-4567abcd.so.1.3": ""}
    new = make_wheel(tmp_path, files, version="2.0", requires=["numpy"])
    said = tfbuild("diff", old, new).stdout
    assert "dependencies: + numpy" in said and "files: + b.py" in said and "libz" not in said
    assert "lost files: - b.py" in tfbuild("diff", new, old, status=1).stdout


def test_modules_and_symbols_are_compared(project):
    files = {"more.c": "int offered(void) { return 1; }", "extra.c": module(name="extra")}
    files["weak.c"] = "__attribute__((weak)) int inlined(void) { return 1; }"
    demo = project("module demo.c more.c weak.c; module extra.c", files=files)
    old = demo.folder / "old" / demo.wheel("-o", "old").target["wheel"]
    demo.write({"build.sh": "module demo.c"})
    demo.wheel()
    (entry,) = tfbuild("diff", "--json", old, *demo.wheels(), status=1).json["wheels"]
    lost = {each["topic"]: each["removed"] for each in entry["changes"] if each["is_loss"]}
    assert lost == {"modules": ["extra"], "files": ["extra.so"], "symbols of demo.so": ["offered"]}


@pytest.mark.quick
def test_the_published_one_is_the_newest_for_the_same_machines(tmp_path):
    new = make_wheel(tmp_path, version="3.0", tag="cp311-cp311-manylinux_2_28_x86_64")
    unlike = make_wheel(tmp_path, version="3.0", tag="cp311-cp311-win_amd64")
    with package_index(tmp_path / "index") as (url, _):
        for version, tag in [
            ("1.0", LINUX),
            ("1.10", LINUX),
            ("2.0rc1", LINUX),
            ("2.0", "cp312-cp312-manylinux_2_17_x86_64"),
            ("2.0", "cp311-cp311-manylinux_2_17_aarch64"),
            ("2.0", "cp311-cp311-musllinux_1_2_x86_64"),
        ]:
            make_wheel(tmp_path / "index", version=version, tag=tag)
        said = tfbuild(
            "diff", "--published", new, unlike, f"--index-url={url}simple", status=1
        ).stdout
    assert said.startswith(f"demo-1.10-{LINUX}.whl") and "oldest glibc: - 2.17; + 2.28" in said
    assert f"{unlike.name}: the index has no wheel like it" in said


def published(tmp_path, *arguments, status=0):
    with serving(tmp_path / "index") as url:
        return tfbuild(
            "diff", "--published", "--json", *arguments, f"--index-url={url}", status=status
        ).json


def pairs(document):
    return [(each["old"], each["new"]) for each in document["wheels"]]


@pytest.mark.quick
def test_a_folder_is_a_whole_release(tmp_path):
    old = tmp_path / "index/demo"
    make_wheel(old, version="0.9", tag="cp311-cp311-win32")
    lost = make_wheel(old, tag="pp311-pypy311_pp73-manylinux_2_17_x86_64")
    make_wheel(old, tag=LINUX)
    write(old, {"demo-1.0.tar.gz": ""})
    make_wheel(tmp_path / "new/job", version="2.0", tag="cp39-abi3-manylinux_2_17_x86_64")
    assert published(tmp_path, tmp_path / "new", status=1)["missing"] == [
        lost.name,
        "demo-1.0.tar.gz",
    ]
    assert published(tmp_path, *tmp_path.glob("new/job/*"))["missing"] == []
    lost.unlink()
    write(tmp_path, {"new/demo-2.0.tar.gz": ""})
    assert published(tmp_path, tmp_path / "new")["missing"] == []


@pytest.mark.quick
@pytest.mark.parametrize(
    ("local", "expected"), [("g1a2b", "1.0"), ("cu12", "1.0+cu12"), ("g1a2b.cu12", "1.0+cu12")]
)
def test_a_local_version_may_name_a_commit_or_a_variant(tmp_path, local, expected):
    for version in ("1.0", "1.0+cu12", "1.0+cu13"):
        make_wheel(tmp_path / "index/demo", version=version, tag=LINUX)
    new = make_wheel(tmp_path, version=f"1.1.dev3+{local}", tag=LINUX)
    assert pairs(published(tmp_path, new)) == [(f"demo-{expected}-{LINUX}.whl", new.name)]


@pytest.mark.quick
def test_each_of_two_new_wheels_is_paired_with_the_one_that_it_replaces(tmp_path):
    tags = (LINUX, LINUX.replace("2_17", "2_28"))
    old = [make_wheel(tmp_path / "index/demo", tag=tag) for tag in tags]
    new = [make_wheel(tmp_path, version="2.0", tag=tag) for tag in tags]
    assert pairs(published(tmp_path, *new)) == [
        (a.name, b.name) for a, b in zip(old, new, strict=True)
    ]
