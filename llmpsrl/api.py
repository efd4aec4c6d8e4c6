"""The commands of the command line, as Python functions."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from llmpsrl.audits.report import Audit, load_audit, load_report_or_audit
from llmpsrl.audits.start import reopen, start_audit
from llmpsrl.core.files import expanded
from llmpsrl.core.options import validate
from llmpsrl.core.sync import wait_for
from llmpsrl.offpolicy.evaluation import evaluate_log
from llmpsrl.offpolicy.log import read_log
from llmpsrl.offpolicy.replay import EvaluationConfig, OnProgress
from llmpsrl.offpolicy.result import Evaluation
from llmpsrl.reports.report import Report, load_report
from llmpsrl.runs.config.resolve import resolve
from llmpsrl.runs.config.run_config import make_config
from llmpsrl.runs.events import Listener, log
from llmpsrl.runs.play.dry_run import Forecast, forecast
from llmpsrl.runs.run import Run
from llmpsrl.runs.store.remaining import how_to_resume

OneOrMany = str | Sequence[Any] | Any
"""One name or object, or a list of them."""


def run(
    task: str | Path | type,
    agents: OneOrMany = None,
    models: OneOrMany = None,
    *,
    trials: int | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    set: Mapping[str, Any] | None = None,
    prompts: str | Path | Sequence[str | Path] | None = None,
    out: str | Path | None = None,
    max_cost: float | None = None,
    concurrency: int | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    on_event: Listener | None = None,
    **more: Any,
) -> Report:
    """Play an experiment, store it and report on it, as `llmpsrl run` does.

    `task` is a shipped name, a task or experiment file, or a class. `more` takes the command's
    other options, such as `token_cap`. A run that has to stop warns, and returns a report that is
    not `complete`.
    """
    given = {
        "agents": agents,
        "models": models,
        "trials": trials,
        "episodes": episodes,
        "seed": seed,
        "set": set,
        "prompts": prompts,
        "out": out,
        "max_cost": max_cost,
        "concurrency": concurrency,
        "workers": workers,
    }
    started = Run.start(make_config(task, given | more), cluster=cluster)
    return load_report(_finish(started, on_event))


def audit(
    task: str | Path,
    agent: str | None = None,
    model: Any = None,
    *,
    probes: int | None = None,
    on_event: Listener | None = None,
    **more: Any,
) -> Audit:
    """Test each role alone against the exact answer, as `llmpsrl audit` does.

    `more` takes the command's other options, such as `seed`, `set`, `prompts` and `max_cost`.
    """
    given = {"agents": agent, "models": model, "probes": probes}
    return load_audit(_finish(start_audit(task, given | more), on_event))


def dry_run(
    task: str | Path | type, agents: OneOrMany = None, models: OneOrMany = None, **options: Any
) -> Forecast:
    """The first prompts and the likely cost of `run` with the same arguments. Spends nothing."""
    options.pop("cluster", None)
    config = make_config(task, {"agents": agents, "models": models, **options})
    return wait_for(forecast(resolve(config)))


def resume(
    run: str | Path,
    *,
    trials: int | None = None,
    restart_unfinished: bool = False,
    cluster: str | None = None,
    on_event: Listener | None = None,
    **limits: Any,
) -> Report | Audit:
    """Continue a run. `trials` is the new total, and `limits` takes options such as `max_cost`."""
    reopened = reopen(
        run, trials=trials, limits=limits, restart_unfinished=restart_unfinished, cluster=cluster
    )
    return report(_finish(reopened, on_event))


def report(*runs: str | Path) -> Report | Audit:
    """Read the report of one or more stored runs, joined, or of one audit."""
    return load_report_or_audit(*runs)


def evaluate(
    log: str | Path,
    agents: OneOrMany = None,
    *,
    on_progress: OnProgress = lambda label, share: None,
    **options: Any,
) -> Evaluation:
    """Estimate what each agent would have earned on a log, as `llmpsrl evaluate` does.

    `options` takes the command's options, such as `reward`, `context`, `trials` and `in_order`.
    """
    given = {k: value for k, value in {"agents": agents, **options}.items() if value is not None}
    config = validate(EvaluationConfig, given, "evaluate")
    return wait_for(evaluate_log(read_log(expanded(log), config), config, on_progress))


def _finish(run: Run, on_event: Listener | None) -> Path:
    messages = list(run.notices)
    with run:
        try:
            reasons = wait_for(run.play(on_event or log))
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(f"To go on: llmpsrl.resume({str(run.folder)!r})")
            raise
        if reasons:
            messages.append(" ".join([*reasons, how_to_resume(run.store, run.cluster)]))
    for text in messages:
        warnings.warn(text, stacklevel=3)
    return run.folder
