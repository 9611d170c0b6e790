"""What goes into an action, and so into its key. No step runs here."""

import os
from contextlib import contextmanager
from dataclasses import replace

import pytest

from support import make_wheel
from tfbuild.cache import Cache, default_root
from tfbuild.driver.misses import named_inputs
from tfbuild.driver.request import open_request
from tfbuild.engines import base
from tfbuild.engines.local import LocalEngine
from tfbuild.project.needs import Need, Needs
from tfbuild.resolve.inputs import Inputs
from tfbuild.resolve.missing import extend
from tfbuild.resolve.narrowing import narrowed
from tfbuild.settings.model import Settings, specs
from tfbuild.settings.readers import Flag
from tfbuild.steps import action as steps
from tfbuild.steps import result
from tfbuild.steps.action import WHEEL, Action, BeforeAll, Build, Call, RunTests

pytestmark = pytest.mark.quick

HOOK = {"before-all": "bash setup.sh"}
FILES = {"setup.sh": "cat notes/used.txt", "notes/used.txt": "", "unused.txt": ""}


@contextmanager
def inputs_of(demo, flags):
    given = [
        Flag(specs()[name], value, "a test") for name, value in ({"py": "3.11"} | flags).items()
    ]
    with Cache(default_root()) as cache:
        request = open_request(demo.folder, "wheel", given, cache)
        (target,) = request.targets()
        with request.start([target]) as run:
            yield run.resolver.actions, Inputs(request.requirements(run, target))


def action_of(demo, step, flags=None, needs=None):
    wheel = make_wheel(demo.folder.parent / "wheels")
    with inputs_of(demo, flags or {}) as (actions, inputs):
        requirements = inputs.requirements
        target = replace(requirements.target, needs=needs or Needs())
        files = {WHEEL: wheel} if step.root == "test" else {}
        return actions.make(step, Inputs(replace(requirements, target=target), files=files))


def changes(before, after):
    """In the words of `must build`, which are empty only if the key is the same."""
    differing = named_inputs(before).items() ^ named_inputs(after).items()
    assert bool(differing) == (before.key != after.key)
    return {name for name, _ in differing}


@pytest.mark.parametrize(
    "step",
    [
        BeforeAll(),
        Build(),
        steps.BuildRequirement("dep"),
        steps.Query(),
        steps.MakeSdist(),
        steps.ProveSdist(("demo.libs/libx.so",)),
        RunTests(),
        steps.TryImport(),
        steps.QueryTestHooks(),
        steps.Shell("build", ("bash",), Call("before-build", ("make",), "/project")),
    ],
    ids=lambda step: type(step).__name__,
)
def test_an_action_survives_json_and_names_no_path_of_this_machine(project, step, monkeypatch):
    monkeypatch.setitem(os.environ, "LATIN", os.fsdecode(b"caf\xe9"))
    demo = project(files=FILES)
    flags = HOOK | {
        "environment-pass": "LATIN",
        "download": f"https://example.org/a.tar.gz#sha256={'0' * 64}",
    }
    action = action_of(demo, step, flags)
    text = action.to_json()
    received = Action.from_json(text)
    assert received == action and received.key == action.key
    assert os.fsencode(received.variables["LATIN"]) == b"caf\xe9"
    assert str(demo.folder.parent) not in text and str(default_root()) not in text


@pytest.mark.parametrize(("root", "topics"), [("build", ("build", "check")), ("test", ("test",))])
def test_a_step_gets_every_setting_of_its_topics_and_none_of_the_runs(project, root, topics):
    marked = Settings(**{spec.attribute: ("marked",) for spec in specs().values()})
    with inputs_of(project(), {}) as (_, inputs):
        settings = narrowed(replace(inputs.requirements.target, settings=marked), root).settings
    kept = {
        name for name, spec in specs().items() if getattr(settings, spec.attribute) == ("marked",)
    }
    assert kept >= {name for name, spec in specs().items() if spec.topic in topics}
    assert {specs()[name].topic for name in kept - {"package"}} <= {"build", "check", "test"}


@pytest.mark.parametrize(
    ("flags", "of_build", "of_before_all"),
    [
        ({"copt": "-O2"}, {"the setting copt", "before-all"}, {"the setting copt"}),
        ({"config-settings": "a=b"}, {"the setting config-settings"}, set()),
        ({"before-build": "true"}, {"the setting before-build"}, set()),
        ({"max-size": "1MB"}, {"the setting max-size"}, set()),
        ({"py": "3.12"}, {"the target", "the toolchain", "the build requirements"}, set()),
        ({"test-command": "true", "jobs": "1", "output-dir": "out", "timeout": "1h"}, set(), set()),
    ],
)
def test_a_setting_changes_only_the_actions_that_read_it(project, flags, of_build, of_before_all):
    demo = project(files=FILES)
    before = action_of(demo, Build(), HOOK)
    after = action_of(demo, Build(), HOOK | flags)
    assert changes(before, after) == of_build
    assert changes(before.before_all, after.before_all) == of_before_all


@pytest.mark.parametrize(
    ("name", "is_named"), [("setup.sh", True), ("notes/used.txt", True), ("unused.txt", False)]
)
def test_an_edit_reaches_before_all_only_if_it_names_the_file(project, name, is_named):
    demo = project(files=FILES)
    before = action_of(demo, Build(), HOOK)
    demo.write({name: FILES[name] + "\n"})
    after = action_of(demo, Build(), HOOK)
    assert "the source" in changes(before, after)
    assert ("the source" in changes(before.before_all, after.before_all)) == is_named


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("PASSED", {"the variable PASSED"}),
        ("SOURCE_DATE_EPOCH", {"SOURCE_DATE_EPOCH"}),
        ("OTHER", set()),
    ],
)
def test_only_variables_that_a_step_gets_change_it(project, monkeypatch, name, expected):
    demo = project(settings='environment-pass = "PASSED"')
    before = action_of(demo, Build())
    monkeypatch.setenv(name, "1700000000")
    assert changes(before, action_of(demo, Build())) == expected


def test_what_the_tests_hooks_ask_for_builds_nothing_again(project):
    demo = project()
    needs = Needs(test=Need(scripts=("install.sh",)))
    assert changes(action_of(demo, Build()), action_of(demo, Build(), needs=needs)) == set()
    tests = changes(action_of(demo, RunTests()), action_of(demo, RunTests(), needs=needs))
    assert tests == {"what the hooks ask for"}


def test_before_all_keeps_a_compiler_that_only_the_builds_settings_ask_for(project):
    with inputs_of(project(), HOOK | {"before-build": "CC=clang make"}) as (_, inputs):
        target = narrowed(inputs.requirements.target, "before_all")
    assert target.has_clang and not target.settings.before_build


@pytest.mark.parametrize(
    "missing",
    [
        result.Emulation("demo"),
        result.OlderHeaders("3.9"),
        result.Libraries(("libX11.so.6",)),
        result.BuildRequirements(("colorama; os_name == 'nt'",)),
    ],
)
def test_the_attempt_after_something_was_missing_has_another_key(project, missing):
    with inputs_of(project(), {}) as (actions, inputs):
        first = actions.make(Build(), inputs)
        assert changes(first, actions.make(Build(), extend(inputs, missing))) == {"the adjustments"}


def test_tests_get_the_targets_own_cpu_if_the_engine_has_it(project, monkeypatch):
    with inputs_of(project(), {"arch": "aarch64"}) as (actions, inputs):
        target = inputs.requirements.target
        assert actions.tester(target, is_movable=True).host == "x86_64"
        both = {base.Tester("x86_64", ""), base.Tester("aarch64", "a GPU")}
        monkeypatch.setattr(LocalEngine, "testers", lambda *_, **__: both)
        assert actions.tester(target, is_movable=True) == ("aarch64", "")
        assert actions.tester(replace(target, cuda="13"), is_movable=True).gpu == "a GPU"
        assert actions.tester(target, is_movable=False).host == "x86_64"
