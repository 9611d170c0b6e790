"""The one loop that runs a step, and gives it what it finds missing, until it has all."""

from collections import Counter
from dataclasses import dataclass, replace

import msgspec

from tfbuild.engines.cached import CachedEngine
from tfbuild.engines.caller import Caller
from tfbuild.errors import Error, abbreviate
from tfbuild.plan import Target
from tfbuild.resolve import missing
from tfbuild.resolve.actions import Actions
from tfbuild.resolve.checkout_hints import hint_for
from tfbuild.resolve.inputs import Inputs
from tfbuild.steps.action import Step
from tfbuild.steps.result import Answers, Finished, HookNeeds, Missing
from tfbuild.util import events

MAX_ATTEMPTS = 10  # for each kind of thing that is missing


@dataclass(frozen=True)
class Resolver:
    """Turns inputs into actions, and has the engine run them."""

    actions: Actions
    engine: CachedEngine

    def complete(self, step: Step, inputs: Inputs, caller: Caller) -> tuple[Inputs, Finished]:
        """The last attempt, which has succeeded or failed, and the inputs that it had."""
        if project := inputs.requirements.project:
            caller = replace(caller, owner=self.actions.owner(project, inputs.requirements.target))
        if step.root != "test":
            inputs = missing.settled(inputs)
        attempts: Counter[type] = Counter()
        while True:
            finished = self.engine.run(self.actions.make(step, inputs), caller)
            target = inputs.requirements.target
            if lacking := finished.result.missing:
                attempts[type(lacking)] += 1
                if attempts[type(lacking)] == MAX_ATTEMPTS:
                    raise _still_missing(lacking, target)
                inputs = missing.extend(inputs, lacking)
                if not finished.reused:
                    events.note(missing.describe(lacking, target), caller.subject)
            elif finished.result.failure:
                self._improve_hint(inputs, finished)
                return inputs, finished
            else:
                inputs = with_answers(inputs, finished.result.answers)
                if inputs.requirements.target == target:
                    return inputs, finished

    def _improve_hint(self, inputs: Inputs, finished: Finished) -> None:
        project = inputs.requirements.project
        target = inputs.requirements.target
        failure = finished.result.failure
        if project and failure:
            snapshot = self.actions.snapshots.of(project, target)
            hint = hint_for(failure, finished.action.step.root, target, snapshot)
            finished.result.failure = msgspec.structs.replace(failure, hint=hint)


def with_answers(inputs: Inputs, answers: Answers | None) -> Inputs:
    """Dependencies that only the backend could tell may call for another toolchain, once."""
    if answers is None:
        return inputs
    was_told = inputs.declared is not None
    inputs = replace(inputs, declared=answers.declared)
    return inputs if was_told else missing.settled(inputs)


def _still_missing(last: Missing, target: Target) -> Error:
    if isinstance(last, HookNeeds):
        lacking = abbreviate(missing.new_needs(last, target))
        return Error(
            f"the hooks still ask for more after {MAX_ATTEMPTS} attempts: {lacking}",
            "list what they need in `build-requires`, `test-requires`, `library` or `tool`",
        )
    return Error(f"giving up after {MAX_ATTEMPTS} attempts at {missing.describe(last, target)}")
