"""The warnings and remarks that a reader needs before trusting a report's numbers."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from llmpsrl.llm.mock import MOCK_NOTICE
from llmpsrl.llm.weighing import MOST_OPTIONS
from llmpsrl.reports import wording
from llmpsrl.reports.billing import Bill
from llmpsrl.reports.comparisons import Comparison
from llmpsrl.reports.pooling import Pool
from llmpsrl.reports.results import Result, has_mock_world
from llmpsrl.reports.wording import count
from llmpsrl.runs.play.blocks import control_agents

_AS_WELL = 1.1
"""Greedy does as well as another if its regret is at most this many times as large."""
_FEWEST_CONTROL_TRIALS = 10
_FEW_ABANDONED = 0.02
"""Up to this share of abandoned episodes is shown in the table, with no warning."""
_WEIGHING = {
    "scored": "scored from the model's own probabilities",
    "stated": f"stated by the model, for up to {MOST_OPTIONS['stated']} options at a time",
}


def warnings(pool: Pool, comparisons: Sequence[Comparison]) -> Iterator[str]:
    results, experiment = pool.results, pool.sources[0].experiment
    yield from _partial(pool)
    if pool.edited:
        yield (
            f"A person edited the belief in {count(pool.edited, 'trial')}. Such trials are left "
            "out of every entry's results and comparisons."
        )
    for what in dict.fromkeys(what for source in pool.sources for what in source.experiment.edits):
        yield (
            f"The code of {what} was edited after an error, when some trials had finished. If the "
            "edit did more than fix the error, these results mix two versions."
        )
    if any(not comparison.paired for comparison in comparisons):
        yield (
            "Entries that ran with different seeds met different hidden instances, so they are "
            "compared unpaired, which is less precise."
        )
    if len({result.entry.weighing for result in results} - {None}) > 1:
        yield "Some weights were scored and others stated, so differences may come from that."
    yield from _abandoned(results)
    for result in results:
        if failure := result.failure:
            yield f"In {result.label}, {failure}. Its {result.measure} partly measures that."
    yield from _greedy(pool)
    if (rows := experiment.traits.rows) and experiment.episodes > rows:
        yield (
            f"The table has {count(rows, 'row')}, so later episodes show them again in a new "
            f"order. That rewards memorising: with --episodes {rows}, every row is new."
        )
    if any(result.entry.mock for result in results):
        yield (
            f'Entries marked "{MOCK_NOTICE}" test the set-up. Their results are no evidence '
            "about any model."
        )
    if has_mock_world(experiment):
        yield f"The world is played by the {MOCK_NOTICE}, so these results only test the set-up."
    if any(result.trials == 1 for result in results):
        yield "One trial gives no interval and no test. Add trials before drawing a conclusion."
    for result in results:
        for role, bill in result.usage.by_role.items():
            if len(bill.served_models) > 1:
                served = " and ".join(bill.served_models)
                yield f"{result.label} mixes replies from {served}, as the {role}."
                break


def remarks(pool: Pool, comparisons: Sequence[Comparison]) -> Iterator[str]:
    results, traits = pool.results, pool.sources[0].experiment.traits
    yield from _added_by_models(results, comparisons)
    if results[0].measure == "return" and any(result.trials for result in results):
        yield "This task has no known optimum, so the report gives return. Higher is better."
    if alike := [result for result in results if result.trials > 1 and result.ci95 is None]:
        yield (
            f"Every trial scored the same for {_listed(alike)}. That gives no interval, and does "
            "not show that further trials would score the same."
        )
    if pool.repeats:
        yield f"{count(pool.repeats, 'trial')} appeared in more than one run. Each counts once."
    trials = {result.label: result.trials for result in results}
    if any(c.paired and c.trials < max(trials[c.first], trials[c.second]) for c in comparisons):
        yield "Entries ran different trials. A paired comparison uses only those that both ran."
    if len(versions := {source.experiment.version for source in pool.sources}) > 1:
        yield f"These runs come from different versions of llmpsrl: {', '.join(sorted(versions))}."
    yield from traits.notes
    if results[0].measure == "regret":
        yield from traits.regret_caveats
    yield from _money(results)
    yield from _steps(results)
    for method, how in _WEIGHING.items():
        if weighed := [result for result in results if result.entry.weighing == method]:
            yield f"The weights of {_listed(weighed)} are {how}."
    if any(result.entry.roles for result in results):
        yield from traits.caveats


def _listed(results: Sequence[Result]) -> str:
    return "; ".join(result.label for result in results)


def _added_by_models(results: Sequence[Result], comparisons: Sequence[Comparison]) -> Iterator[str]:
    by_label = {result.label: result for result in results}
    for each in comparisons:
        result = by_label[each.first]
        if each.kind != "control" or each.verdict == "no verdict":
            continue
        places = wording.decimals(result.mean, by_label[each.second].mean)
        change = (
            f"{result.measure} {wording.amount(each.difference, places, '+')}, "
            f"95% interval {wording.interval(each.ci95, places, each.trials)}"
        )
        effect = {
            "better": f"the model improved on {each.second}",
            "worse": f"the model made play worse than that of {each.second}",
            "cannot tell": f"these trials do not show that the model added to {each.second}",
        }[each.verdict]
        if result.reported_usage.calls:
            yield f"In {result.label}, {effect} ({change})."
        else:
            yield f"{result.label} never called its model: this task left it nothing to weigh."


def _partial(pool: Pool) -> Iterator[str]:
    results = pool.results
    finished, planned = sum(r.finished for r in results), sum(r.planned for r in results)
    if finished == planned:
        return
    sentences = [f"This report is partial: {finished:,} of {count(planned, 'trial')} finished."]
    for seed, cut in pool.cuts.items():
        which = f" of seed {seed}" if any((r.seeds != seed).any() for r in results) else ""
        sentences.append(
            f"It uses the first {count(cut, 'trial')}{which}, which all compared entries finished."
        )
    if empty := [r for r in results if not r.trials and r.finished < r.planned]:
        sentences.append(f"Left out until a first trial finishes: {_listed(empty)}.")
    yield " ".join(sentences)


def _abandoned(results: Sequence[Result]) -> Iterator[str]:
    for result in results:
        if result.traits.live and result.abandoned:
            yield (
                f"{result.label} cut short {count(result.abandoned, 'episode')}, for want of a "
                "usable action or because a live step was interrupted. `llmpsrl view` shows which."
            )
        elif result.abandoned > _FEW_ABANDONED * result.reward.size:
            invalid = {role: bill.invalid for role, bill in result.reported_usage.by_role.items()}
            role = max(invalid, key=invalid.__getitem__, default=None)
            cause = f", with most invalid replies from the {role}" if role and invalid[role] else ""
            yield (
                f"{result.label} gave no usable action in {count(result.abandoned, 'episode')}"
                f"{cause}. They score as the worst play, so its {result.measure} partly measures "
                "that and not exploration. `llmpsrl view` shows the replies."
            )


def _greedy(pool: Pool) -> Iterator[str]:
    agents = control_agents(pool.sources[0].experiment)

    def played(regrets: dict[str, list[float]]) -> int:
        return min(len(regrets.get(agent, ())) for agent in agents)

    reported = {r.agent: r.totals.tolist() for r in pool.results if r.agent in agents}
    best = max([reported, *(source.control or {} for source in pool.sources)], key=played)
    if (trials := played(best)) < _FEWEST_CONTROL_TRIALS:
        return
    exploring, greedy = (fmean(best[agent]) for agent in agents)
    if greedy <= _AS_WELL * exploring:
        places = wording.decimals(greedy, exploring)
        yield (
            f"greedy does as well as {agents[0]} here (regret {greedy:.{places}f} against "
            f"{exploring:.{places}f} over {count(trials, 'trial')}), so this setting does not "
            "test exploration and may favour the greediest agent. Try more --episodes."
        )


def _money(results: Sequence[Result]) -> Iterator[str]:
    agents = Bill.of(result.usage for result in results)
    reported = Bill.of(result.reported_usage for result in results)
    if extra := agents.calls - reported.calls:
        beyond = agents.known_cost - agents.unanswered.known_cost - reported.known_cost
        price = f" ({wording.dollars(beyond)})" if agents.cost and beyond > 1e-12 else ""
        yield (
            f"The bill includes {count(extra, 'call')}{price} from trials that are unfinished, "
            "restarted or left out."
        )
    whole = Bill.of([agents, *(result.world_usage for result in results)])
    if whole.unanswered.known_cost:
        yield (
            f"The bill includes {wording.dollars(whole.unanswered.known_cost)} for attempts that "
            "got no reply and may have been billed, counted at their worst."
        )
    if unpriced := sorted({line.model for line in whole.lines if line.cost is None}):
        yield f"No price is known for {'; '.join(unpriced)}."


def _steps(results: Sequence[Result]) -> Iterator[str]:
    for agent, steps in {result.agent: result.entry.steps for result in results}.items():
        if steps:
            doers: dict[str, list[str]] = {}
            for role, doer in steps.items():
                doers.setdefault(doer, []).append(role)
            parts = (f"{', '.join(roles)} ({doer})" for doer, roles in doers.items())
            yield f"Steps of {agent}: {'; '.join(parts)}."
