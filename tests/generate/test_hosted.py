"""`tfbuild init`: the runners that it chooses, and where it has workflows get tfbuild."""

import pytest

from tfbuild.generate.own_source import source_of

COMMIT = "a" * 40


def without_settings(project):
    demo = project()
    demo.replace("pyproject.toml", "[tool.tfbuild]", "")
    return demo


def test_hosted_writes_only_settings_locks_and_workflows(project):
    demo = without_settings(project)
    before = set(demo.folder.iterdir())
    said = demo.tfbuild("init", "--hosted", "--py=3.11", "--arch=x86_64,aarch64").stdout
    assert {path.name for path in set(demo.folder.iterdir()) - before} == {
        ".github",
        "requirements",
    }
    assert "GitHub's own runners (ubuntu-24.04), and the sandbox" in said
    assert "tfbuild-release.yml as a trusted publisher" in said and "nightly" not in said
    files = demo.files(".github")
    assert "tfbuild-nightly.yml" not in files and b"-arm" not in files["tfbuild-release.yml"]
    demo.tfbuild("generate", "--check")


def test_plain_init_says_that_it_assumes_self_hosted_runners(project):
    said = without_settings(project).tfbuild("init", "--py=3.11").stdout
    assert "self-hosted runners" in said and "allow Actions to create pull requests" in said


def test_hosted_adds_to_existing_settings_and_keeps_a_nightly(project):
    demo = project(settings='py = "3.11"')
    demo.tfbuild("generate", "workflows")
    demo.tfbuild("init", "--hosted", "--sdist")
    assert b"self-hosted" not in demo.files(".github")["tfbuild-nightly.yml"]
    demo.tfbuild("generate", "--check")


@pytest.mark.quick
@pytest.mark.parametrize(
    ("origin", "source"),
    [
        ({"url": "https://a/b", "vcs_info": {"commit_id": COMMIT}}, f"git+https://a/b@{COMMIT}"),
        ({"url": "https://me:secret@a/b", "vcs_info": {"commit_id": COMMIT}}, ""),
        (
            {"url": "https://a/b.whl", "archive_info": {"hashes": {"sha256": "c"}}},
            "https://a/b.whl#sha256=c",
        ),
        ({"url": "file:///a/b.whl", "archive_info": {}}, ""),
        ({}, ""),
    ],
)
def test_the_source_is_one_that_a_fork_can_fetch(origin, source):
    assert source_of(origin) == source


@pytest.mark.quick
def test_a_clone_counts_once_its_commit_is_pushed(project):
    clone = project()
    clone.commit()
    clone.git("remote", "add", "origin", "git@example.org:team/tfbuild.git")
    origin = {"url": clone.folder.as_uri(), "dir_info": {}}
    assert source_of(origin) == ""
    clone.git("update-ref", "refs/remotes/origin/main", "HEAD")
    commit = clone.git("rev-parse", "HEAD").strip()
    assert source_of(origin) == f"git+https://example.org/team/tfbuild.git@{commit}"
