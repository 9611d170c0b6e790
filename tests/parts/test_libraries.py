"""conda-forge's libraries: which are chosen, and which cannot be used."""

import pytest

from support import returning


def test_an_unknown_library_is_named(project):
    shown = project().wheel("--library=no-such-library", "--glibc=2.17", status=2).stderr
    assert "no-such-library" in shown and "has this name and version" in shown


@pytest.mark.slow
def test_a_library_that_needs_a_newer_glibc_says_which(project):
    run = project().wheel("--library=libraqm>=0.10.5", "--glibc=2.17", status=2)
    assert 'set `glibc = "2.28"`' in run.stderr


@pytest.mark.slow
def test_a_library_that_no_shim_can_serve_is_refused_before_compiling(project):
    run = project().wheel("--library=yaml-cpp 0.8.*", "--glibc=2.17", status=1)
    parts = ("library yaml-cpp", "cxx11", "@GLIBCXX_3.4.", "string ABI", "--glibc 2.28")
    assert all(part in run.stderr for part in parts)
    assert run.target["stages"] == []


@pytest.mark.parametrize(("specs", "has_icu"), [("libxml2", False), ("libxml2, icu", True)])
def test_icu_comes_only_if_it_is_asked_for_or_cannot_be_avoided(project, specs, has_icu):
    demo = project(settings=f'py = "3.11"\nlibrary = "{specs}"')
    demo.tfbuild("lock")
    lock = (demo.folder / "requirements/toolchain.lock").read_text()
    pins = lock.partition('\n"library ')[2].partition("\n]")[0]
    assert "/libxml2-" in pins and ("/icu-" in pins) == has_icu


def test_licences_are_files(project):
    source = returning("!!X509_get_default_cert_file()", "#include <openssl/x509.h>")
    script = "module demo.c -Wl,--no-as-needed -lcrypto -lfreetype -lsqlite3"
    demo = project(script, 'library = ["openssl", "freetype", "libsqlite"]', {"demo.c": source})
    assert demo.wheel("--no-test").target["build"]["findings"] == []
    texts = demo.members()
    assert b"Apache License" in texts["demo-1.0.dist-info/licenses/bundled/openssl/LICENSE.txt"]
    # This package has no text, but `freetype` has.
    assert any("licenses/bundled/libfreetype6/" in name for name in texts)


def test_all_that_pkg_config_lacks_for_a_library_is_named_at_once(project):
    script = r"""
        mkdir -p /usr/local/lib/pkgconfig; cd /usr/local/lib/pkgconfig
        pc() { printf 'Name: %s\nDescription: x\nVersion: 1\n%s\n' $1 "$2" > $1.pc; }
        pc drawing 'Requires.private: zlib >= 1.2, fonts'
        pc fonts 'Requires: freetype2>=21 xproto unheard-of drawing'
        pkg-config --cflags drawing
    """
    hint = 'add "freetype", "xorg-xorgproto", "zlib", the package of unheard-of.pc to `library`'
    assert hint in project(script).wheel(status=1).stderr
