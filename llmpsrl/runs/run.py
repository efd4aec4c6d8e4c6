"""Start or resume a run, and play it."""

from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from llmpsrl.agents.spec import USER_CODE
from llmpsrl.core import usercode
from llmpsrl.core.errors import BadInput, LlmpsrlError, Stopped
from llmpsrl.core.files import expanded
from llmpsrl.core.options import validate
from llmpsrl.llm.prompts.templates import Prompts, read_template
from llmpsrl.runs.config.code import continued, with_fingerprints
from llmpsrl.runs.config.experiment import Experiment
from llmpsrl.runs.config.resolve import check_size, resolve
from llmpsrl.runs.config.run_config import MAX_TRIALS, Limits, RunConfig
from llmpsrl.runs.events import Listener, Notice, ignore
from llmpsrl.runs.play.backends import check_model, meter_of
from llmpsrl.runs.play.check import try_prompts
from llmpsrl.runs.play.executors import BlockExecutor, in_processes, in_thread
from llmpsrl.runs.play.recorder import Gate
from llmpsrl.runs.play.scheduler import CODE_ERROR, Scheduler
from llmpsrl.runs.play.trial import PlayTrial, play_trial
from llmpsrl.runs.store.folders import new_folder
from llmpsrl.runs.store.reader import Halt
from llmpsrl.runs.store.writer import RunWriter


def check_models(experiment: Experiment) -> None:
    for model in experiment.models:
        check_model(model)


def _unpriced_notices(experiment: Experiment) -> tuple[str, ...]:
    return tuple(
        f"The price of {model} is unknown, so it is capped at {experiment.limits.token_cap:,} "
        "tokens. Give it price=IN/OUT to cap it in dollars."
        for model in experiment.models
        # A user's function may only play a role, which uses no tokens.
        if meter_of(model).counts_tokens and not model.startswith(USER_CODE)
    )


def _try_cluster(address: str | None, experiment: Experiment, workers: int) -> tuple[str, ...]:
    if address is None:
        return ()
    if workers > 1:
        raise BadInput("--workers is for this machine, and --cluster for others. Keep one.")
    from llmpsrl.runs.play.cluster import check_cluster

    return check_cluster(address, experiment)


@dataclass
class Run:
    """A run that this process holds for writing, until it is closed."""

    experiment: Experiment
    store: RunWriter
    notices: tuple[str, ...] = ()
    cluster: str | None = None
    """The address of a Dask scheduler. It is never stored."""
    play_trial: PlayTrial = play_trial
    """An audit plays probes in the place of trials."""

    @classmethod
    def start(
        cls,
        config: RunConfig,
        resolver: Callable[[RunConfig], Experiment] = resolve,
        *,
        cluster: str | None = None,
    ) -> "Run":
        usercode.refuse_while_importing()
        experiment = resolver(config)
        check_models(experiment)
        experiment = with_fingerprints(experiment)
        try_prompts(experiment)
        notices = (
            *_unpriced_notices(experiment),
            *_try_cluster(cluster, experiment, config.workers),
        )
        folder = expanded(config.out) if config.out else new_folder(experiment.task.name)
        meta = {"experiment": experiment.model_dump(mode="json")}
        return cls(experiment, RunWriter.create(folder, meta), notices, cluster)

    @classmethod
    def resume(
        cls,
        run: str | Path,
        *,
        trials: int | None = None,
        limits: Mapping[str, Any] | None = None,
        restart_unfinished: bool = False,
        cluster: str | None = None,
    ) -> "Run":
        """`trials` is the new total. Those `limits` that are not None replace the stored ones."""
        usercode.refuse_while_importing()
        store = RunWriter.reopen(run)
        try:
            experiment = _extended(store.experiment(), trials, limits or {})
            notices = _try_cluster(cluster, experiment, (limits or {}).get("workers") or 1)
            done = store.finished_trials()
            if done.total() < experiment.trials * len(experiment.entries):
                check_models(experiment)
                experiment = continued(experiment, done, after_error=bool(store.meta(CODE_ERROR)))
            store.set_meta("experiment", experiment.model_dump(mode="json"))
            if restart_unfinished:
                store.drop_unfinished()
        except BaseException:
            store.close()
            raise
        return cls(experiment, store, (*_changed_prompts(experiment), *notices), cluster)

    @property
    def folder(self) -> Path:
        return self.store.folder

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.store.close()

    async def play(
        self, listener: Listener = ignore, *, gate: Gate | None = None, isolate: bool = False
    ) -> list[str]:
        """Play all that is left, and return the reasons if some of it had to stop.

        Cancelling leaves the run resumable. `gate` is awaited before each turn of a textual trial.
        `isolate` keeps numeric trials out of this process even with one worker.
        """
        for notice in self.notices:
            listener(Notice(notice))
        self.store.set_halt(Halt([], {}))
        self.store.set_meta(CODE_ERROR, False)
        scheduler = Scheduler(self.experiment, self.store, self.play_trial, listener, gate)
        try:
            await scheduler.play(self._executor(isolate))
            reasons = list(dict.fromkeys(scheduler.halted.values()))
        except Stopped as stop:
            reasons = [str(stop)]
        with suppress(Stopped):
            self.store.set_halt(Halt(reasons, scheduler.needs))
        return reasons

    def _executor(self, isolate: bool) -> AbstractAsyncContextManager[BlockExecutor]:
        task, workers = self.experiment.task, self.experiment.limits.workers
        if self.cluster:
            from llmpsrl.runs.play.cluster import on_cluster

            return on_cluster(self.cluster, task)
        if isolate or workers > 1:
            return in_processes(self.store.file.resolve(), workers)
        return in_thread(task)


def _extended(experiment: Experiment, trials: int | None, limits: Mapping[str, Any]) -> Experiment:
    given = {key: value for key, value in limits.items() if value is not None}
    new_limits = validate(Limits, {**dict(experiment.limits), **given}, "resume")
    totals = experiment.totals
    if trials is not None and trials != experiment.trials:
        if not experiment.trials < trials <= MAX_TRIALS:
            raise BadInput(
                f"The run has {experiment.trials:,} trials, and --trials is the new total. "
                f"Give a larger one, up to {MAX_TRIALS:,}."
            )
        totals = (*totals, trials)
    extended = experiment.model_copy(update={"limits": new_limits, "totals": totals})
    check_size(extended)
    return extended


def _changed_prompts(experiment: Experiment) -> tuple[str, ...]:
    changed = set()
    for stored in experiment.prompt_sets:
        for name, source in stored.sources.items():
            file, now = stored.files.get(name), Prompts.shipped().sources.get(name, source)
            with suppress(LlmpsrlError):
                if (read_template(Path(file)) if file else now).strip() != source.strip():
                    changed.add(file or f"The shipped template {name}")
    return tuple(
        f"{file} has changed since the run began. The run goes on with its stored prompts."
        for file in sorted(changed)
    )
