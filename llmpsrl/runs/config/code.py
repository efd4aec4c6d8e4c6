"""Keep the results of different versions of a user's code, or of an agent's method, apart."""

from collections import Counter
from collections.abc import Iterable

from llmpsrl.agents.catalog import AGENTS
from llmpsrl.agents.spec import USER_CODE
from llmpsrl.core.errors import BadInput
from llmpsrl.core.fingerprint import fingerprint
from llmpsrl.runs.config.experiment import Experiment


def with_fingerprints(experiment: Experiment) -> Experiment:
    """The experiment with the fingerprints that its user's code has now."""
    entries = [
        entry.model_copy(update={"code": _of([entry.agent, *entry.roles.values()])})
        for entry in experiment.entries
    ]
    task, specs = experiment.task, list(experiment.world.values())
    if task.family == "python":
        specs.append(USER_CODE + task.parameters["class"])
    return experiment.model_copy(update={"entries": tuple(entries), "task_code": _of(specs)})


def _of(specs: Iterable[str]) -> str | None:
    names = (spec.partition(",")[0] for spec in specs if spec.startswith(USER_CODE))
    return fingerprint(name.removeprefix(USER_CODE) for name in names)


def continued(experiment: Experiment, done: Counter[int], *, after_error: bool) -> Experiment:
    """The experiment to go on with. Raises `BadInput` if that would mix two versions.

    `done` has each entry's finished trials. An edit is allowed after an error in the code, since
    the run could not go on without one.
    """
    now, edits = with_fingerprints(experiment), list(experiment.edits)
    if experiment.task_code not in (None, now.task_code) and done.total():
        edits.append("the task")
    entries = []
    for index, (entry, current) in enumerate(zip(experiment.entries, now.entries, strict=True)):
        finished = done[index] == experiment.trials
        kind = AGENTS.get(entry.agent.partition(",")[0])
        if kind and kind.version != entry.version and not finished:
            raise BadInput(
                f"The method of {entry.agent} has changed since llmpsrl {experiment.version} began "
                "this run, and the two must not be mixed. Finish it with that version, or start a "
                "new run. `report` and `view` still show what it holds."
            )
        if entry.code not in (None, current.code) and done[index] and not finished:
            edits.append(entry.label)
        entries.append(entry if finished or entry.code is None else current)
    if (new := edits[len(experiment.edits) :]) and not after_error:
        raise BadInput(
            f"The code of {new[0]} has changed since this run began, and the two versions must not "
            "be mixed. Undo the edit, or start a new run."
        )
    task_code = experiment.task_code and now.task_code
    changes = {"entries": tuple(entries), "task_code": task_code, "edits": tuple(edits)}
    return experiment.model_copy(update=changes)
