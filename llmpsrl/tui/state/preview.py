"""What a comparison would do and cost, worked out before it starts."""

import asyncio
import shlex
from dataclasses import dataclass
from pathlib import Path

from textual.content import Content

from llmpsrl.core.errors import BadInput
from llmpsrl.reports.wording import count
from llmpsrl.runs.config.experiment import Experiment
from llmpsrl.runs.config.resolve import resolve
from llmpsrl.runs.config.run_config import RunConfig
from llmpsrl.runs.earlier import reuse
from llmpsrl.runs.play.dry_run import Forecast, forecast, show_spans
from llmpsrl.runs.run import check_models
from llmpsrl.tui.text import BAD, CAUTION, MUTED, lines, plain


@dataclass(frozen=True)
class RunPreview:
    config: RunConfig
    experiment: Experiment
    likely: Forecast
    earlier: Path | None
    """A finished run that already has the default prompts' trials."""
    missing: str | None
    """A key or an extra that it would need."""

    @classmethod
    def of(cls, config: RunConfig) -> "RunPreview":
        """This plays a trial on the mock, so call it off the event loop."""
        experiment = resolve(config)
        config, earlier = reuse(config)
        if earlier:
            experiment = resolve(config)
        missing = None
        try:
            check_models(experiment)
        except BadInput as error:
            missing = str(error)
        return cls(config, experiment, asyncio.run(forecast(experiment)), earlier, missing)

    @property
    def free(self) -> bool:
        return self.likely.dollars is not None and not self.likely.dollars.high

    def summary(self) -> str:
        if not self.likely.estimates:
            return "No model is called, so this is free."
        calls, tokens, cost = show_spans(self.likely)
        price = "free" if self.free else f"cost {cost}"
        return f"{calls} calls · {tokens} tokens · {price}"

    def cap(self) -> str:
        limits = self.experiment.limits
        if self.likely.dollars is None:
            tokens = f"{limits.token_cap:,} tokens of hosted models whose price is unknown"
            return f"It stops at ${limits.max_cost:g}, or at {tokens}."
        if odds := self.likely.odds_of_passing(limits.max_cost):
            return f"It {odds} stop at the cap of ${limits.max_cost:g}, and can then be resumed."
        return f"It stops at the cap of ${limits.max_cost:g} at the latest."

    def describe(self) -> Content:
        experiment = self.experiment
        size = (
            f"{len(experiment.entries)} × {count(experiment.trials, 'trial')} × "
            f"{count(experiment.episodes, 'episode')}. "
        )
        reused = f"The default prompts' trials come from {self.earlier}, at no new cost."
        each = (f"{e.entry.label}: {show_spans(e)[2]}" for e in self.likely.estimates)
        return lines(
            plain(f"✗ {self.missing}", BAD) if self.missing else None,
            plain(self.summary(), "bold"),
            plain(size, MUTED) + plain("" if self.free else self.cap(), CAUTION),
            plain(reused) if self.earlier else None,
            *(plain(line, MUTED) for line in each if not self.free),
        )

    def command(self) -> str:
        if self.earlier is None:
            return self.config.command()
        return f"{self.config.command()}\nllmpsrl report {shlex.quote(str(self.earlier))} NEW_RUN"
