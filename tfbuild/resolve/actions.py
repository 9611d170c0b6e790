"""Making an action from a step's inputs. All that can change a result must go in here."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import msgspec
from packaging.utils import canonicalize_name

from tfbuild.backend import variables
from tfbuild.engines.base import Engine, Tester
from tfbuild.engines.caller import Owner
from tfbuild.engines.machine import Machine
from tfbuild.engines.trees import Tree, Trees, tree_at
from tfbuild.errors import UsageError
from tfbuild.locks.declared import declared_by, declared_statically
from tfbuild.locks.lockfile import parse_pins
from tfbuild.locks.markers import are_met
from tfbuild.locks.pin import Pin
from tfbuild.network import fetch
from tfbuild.plan import Target
from tfbuild.project.metadata import Project
from tfbuild.project.needs import RootKind
from tfbuild.project.times import FILE_TIME
from tfbuild.resolve import before_all
from tfbuild.resolve.extension import PartInputs, resolve_extensions
from tfbuild.resolve.inputs import Inputs
from tfbuild.resolve.narrowing import narrowed
from tfbuild.resolve.requirements import Requirements
from tfbuild.resolve.snapshots import Snapshots
from tfbuild.settings.values import Download
from tfbuild.steps.action import (
    REQUIREMENTS,
    SUPPLIERS,
    TARGET_REQUIREMENTS,
    WHEEL,
    Action,
    Adjustments,
    BeforeAll,
    Build,
    BuildRequirement,
    SourceState,
    Step,
    download_role,
    is_cross_build,
)
from tfbuild.toolchain.pin_file import PinTable
from tfbuild.util.digests import digest
from tfbuild.util.own_code import own_code


@dataclass(frozen=True)
class Actions:
    """Makes one run's actions, and tells `trees` where to find all that they name."""

    machine: Machine
    engine: Engine  # which knows where tests can run
    snapshots: Snapshots
    trees: Trees
    downloads: str  # a digest of what the steps' proxy serves
    environ: Mapping[str, str]  # the host's variables

    def make(self, step: Step, inputs: Inputs) -> Action:
        requirements = inputs.requirements
        target = requirements.target
        is_test = step.root == "test"
        pins, trees = self._python_packages(step, inputs)
        of_parts = [] if is_test else self._of_parts(requirements)
        trees |= {role: tree_at(path) for role, path in inputs.files.items()}
        trees |= {role: tree for part in of_parts for role, tree in part.trees.items()}
        for download in target.settings.test_download if is_test else target.settings.download:
            trees[download_role(download.name)] = self._download(download)
        starts_from = self._before_all(requirements, step.root)
        place = Tester(self.machine.host, gpu="")
        if is_test and WHEEL in inputs.files:
            place = self.tester(target, is_movable=starts_from is None)
        return Action(
            step=step,
            tfbuild=own_code(),
            host=place.host,
            target=narrowed(target, step.root),
            toolchain=self._toolchain(target, step.root, place.host),
            source=self._source(requirements, step.root),
            added_files={
                name: text for part in of_parts for name, text in part.added_files.items()
            },
            pins=pins,
            trees={role: self.trees.add(tree) for role, tree in trees.items()},
            before_all=starts_from,
            adjustments=_adjustments(step, inputs, pins),
            parts={name: options for part in of_parts for name, options in part.options.items()},
            variables=variables.passed_in(target.settings, self.environ, build=not is_test),
            downloads=self.downloads,
            source_date_epoch=0 if is_test else self.source_date_epoch,
            gpu=place.gpu,
        )

    @property
    def source_date_epoch(self) -> int:
        """The time that files in a wheel get."""
        value = self.environ.get("SOURCE_DATE_EPOCH", "").strip() or str(FILE_TIME)
        if not (value.isascii() and value.isdigit() and len(value) < 20 and int(value) < 1 << 32):
            raise UsageError(f"SOURCE_DATE_EPOCH is {value!r}", "set it to seconds since 1970")
        return int(value)

    def owner(self, project: Project, target: Target) -> Owner:
        snapshot = self.snapshots.of(project, target)
        settings = target.settings
        writer = digest(
            self._whole_source(project, target),
            (settings.package, settings.show("build", "lock"), self.machine.network),
            self.downloads,
            variables.passed_in(settings, self.environ, build=True),
        )
        identity = digest(snapshot.origin, snapshot.subfolder, project.package, project.name)
        return Owner(project.name, identity, writer)

    def _python_packages(
        self, step: Step, inputs: Inputs
    ) -> tuple[tuple[Pin, ...], dict[str, Tree]]:
        """The pins of the step's venv, and by role, the prefixes that it gets."""
        requirements = inputs.requirements
        target = requirements.target
        if step.root == "before_all":
            own = before_all.own_requirements(requirements)
            pins = parse_pins(target.needs.before_all_pins, "before-all's pins")
            return pins, {REQUIREMENTS: own.prefix("build", pins, own.target.platform)}
        if step.root == "test":
            pins = _test_pins(inputs)
            return pins, {REQUIREMENTS: requirements.prefix("requirements", pins, target.platform)}
        pins = inputs.pins or requirements.for_build(inputs.adjustments.dynamic)
        trees = {REQUIREMENTS: requirements.prefix("build", pins, target.platform)}
        if is_cross_build(target, self.machine.host, inputs.adjustments):
            native = target.platform.for_python(self.machine.host)
            trees[TARGET_REQUIREMENTS] = trees[REQUIREMENTS]
            trees[REQUIREMENTS] = requirements.prefix("build", pins, native)
        if isinstance(step, Build) and (suppliers := _suppliers(inputs, pins)):
            trees[SUPPLIERS] = suppliers
        return pins, trees

    def _of_parts(self, requirements: Requirements) -> list[PartInputs]:
        assert requirements.project is not None
        snapshot = self.snapshots.of(requirements.project, requirements.target)
        return [extension.inputs(requirements, snapshot) for extension in resolve_extensions()]

    def _download(self, download: Download) -> Tree:
        machine = self.machine
        gone = "correct the URL in the `download` setting"
        find = partial(
            fetch, download.url, download.sha256, machine.cache, machine.network, vanished=gone
        )
        return Tree(download.sha256, find, is_file=True)

    def _toolchain(self, target: Target, root: RootKind, host: str) -> PinTable:
        toolchain = self.machine.toolchains_on(host).of(target)
        if root == "before_all":
            layers = toolchain.before_all_root.layers
        elif root == "build":  # repair and verify read the system's libraries
            layers = (*toolchain.build_root.layers, toolchain.layers.system(target.platform))
        else:
            optional = (*toolchain.on_demand.values(), *toolchain.driver_stubs.values())
            layers = (*toolchain.test_root.layers, *optional)
        with_inputs = (each for layer in layers for each in layer.with_inputs())
        return {name: pins for layer in with_inputs for name, pins in layer.pins.items()}

    def _source(self, requirements: Requirements, root: RootKind) -> SourceState | None:
        project = requirements.project
        target = requirements.target
        if project is None:
            return None
        snapshot = self.snapshots.of(project, target)
        if root != "before_all" or target.shares_before_all:
            return self.trees.add_source(self._whole_source(project, target), snapshot.freeze)
        names = before_all.named_files(target.settings, snapshot)
        state = SourceState(
            # The stand-in for pip knows the project's name and its dependency groups.
            files=digest(snapshot.digest_of(names), project.name, project.groups),
            subfolder=snapshot.subfolder,
            edits=digest(snapshot.order_of(names)),
        )
        return self.trees.add_source(state, lambda: snapshot.freeze().only(names))

    def _whole_source(self, project: Project, target: Target) -> SourceState:
        snapshot = self.snapshots.of(project, target)
        is_sdist = project.source.is_sdist
        return SourceState(
            snapshot.digest, snapshot.subfolder, snapshot.git_state, snapshot.edits, is_sdist
        )

    def _before_all(self, requirements: Requirements, root: RootKind) -> Action | None:
        target = requirements.target
        if root == "test":
            starts_from_it = requirements.project and target.shares_before_all and target.has_tests
        else:
            starts_from_it = root == "build" and bool(target.settings.before_all)
        return self.make(BeforeAll(), Inputs(requirements)) if starts_from_it else None

    def tester(self, target: Target, *, is_movable: bool) -> Tester:
        """The target's own CPU if the engine has it, and there a GPU if the wheel can use one.

        Tests that start from before-all's work are not movable, as that has this CPU's programs.
        """
        host = self.machine.host
        arch = target.platform.arch
        if is_movable or arch == host:
            wants_gpu = bool(self.machine.toolchains.of(target).gpu_architectures)
            testers = self.engine.testers(with_gpus=wants_gpu)
            if gpus := [tester.gpu for tester in testers if tester.host == arch]:
                return Tester(arch, max(gpus) if wants_gpu else "")
        return Tester(host, gpu="")


def _adjustments(step: Step, inputs: Inputs, pins: Sequence[Pin]) -> Adjustments:
    """A requirement gets one action, whether its backend asked for pins or its lock has them."""
    adjustments = inputs.adjustments
    target = inputs.requirements.target
    if isinstance(step, BuildRequirement) and are_met(adjustments.dynamic, pins, target):
        return msgspec.structs.replace(adjustments, dynamic=())
    return adjustments


def _test_pins(inputs: Inputs) -> tuple[Pin, ...]:
    if inputs.pins is not None:
        return inputs.pins
    wheel = inputs.files.get(WHEEL)
    declared = declared_by(wheel, inputs.requirements.target) if wheel else inputs.declared
    assert declared is not None
    return inputs.requirements.for_tests(declared)


def _suppliers(inputs: Inputs, build_pins: Iterable[Pin]) -> Tree | None:
    """The `supplied-by` wheels that the build lacks. None if it lacks none, or must tell which."""
    requirements = inputs.requirements
    target = requirements.target
    assert requirements.project is not None
    names = set(map(canonicalize_name, target.settings.supplied_by))
    names -= {pin.name for pin in build_pins}
    declared = declared_statically(requirements.project) or inputs.declared
    if not names or declared is None:
        return None
    pins = [pin for pin in requirements.for_dependencies(declared) if pin.name in names]
    return requirements.prefix("requirements", pins, target.platform)
