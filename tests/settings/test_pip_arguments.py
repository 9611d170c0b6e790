"""The arguments of `pip install`, and requirements files."""

import random

import pytest

from tfbuild.settings.pip_arguments import parse

pytestmark = pytest.mark.quick

REQUIREMENTS = [
    "a",
    "b[x,y]>=1,<2",
    'c ; os_name == "posix"',
    "d @ https://example.org/d.zip#sha256=0",
]


def test_requirements_are_found_however_they_are_spread_over_arguments_and_files():
    chance = random.Random(16)
    for _ in range(200):
        wanted = chance.sample(REQUIREMENTS, chance.randint(1, 4))
        cut = chance.randint(0, len(wanted))
        endings = ["", "  # why", " \\\n    --hash=sha256:00", "\n\n# -r absent"]
        inner = "\n".join(each + chance.choice(endings) for each in wanted[cut:])
        files = {
            "/p/ci/outer": chance.choice(["-r ../inner", "--requirement=../inner", "-r../inner"]),
            "/p/inner": inner,
        }
        groups = [[each] for each in wanted[:cut]] + [
            ["-r", "ci/outer"],
            ["-qU"],
            ["--timeout", "5"],
        ]
        chance.shuffle(groups)
        install = parse([word for group in groups for word in group], "/p", files.__getitem__)
        assert sorted(install.requirements) == sorted(wanted) and not install.paths


@pytest.mark.parametrize(
    ("word", "requirements", "paths"),
    [
        (".[test]", [], ["/p/.[test]"]),
        ("dist/a-1-py3-none-any.whl", [], ["/p/dist/a-1-py3-none-any.whl"]),
        (
            "git+https://example.org/x/my-tool.git@v1",
            ["my-tool @ git+https://example.org/x/my-tool.git@v1"],
            [],
        ),
        ("git+ssh://git@example.org/x#egg=tool", ["tool @ git+ssh://git@example.org/x"], []),
    ],
)
def test_paths_and_bare_urls(word, requirements, paths):
    install = parse([word], "/p", str)
    assert (install.requirements, install.paths) == (requirements, paths)


def test_a_file_that_includes_itself_is_refused():
    with pytest.raises(ValueError, match="includes itself"):
        parse(["-r", "a"], "/p", lambda _: "-r a")
