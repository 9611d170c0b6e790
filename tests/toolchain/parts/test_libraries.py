"""conda-forge libraries that cannot be used."""


def test_an_unknown_library_is_named(project):
    assert "no-such-library" in project().wheel("--library=no-such-library", status=2).stderr


def test_a_library_that_needs_a_newer_libstdcxx_is_refused_before_compiling(project):
    run = project().wheel("--library=yaml-cpp 0.8.*", status=1)
    assert all(part in run.stderr for part in ("library yaml-cpp", "GLIBCXX_3.4.", "--glibc 2.34"))
    assert run.target["stages"] == []
