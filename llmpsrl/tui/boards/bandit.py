"""The board of a bandit: pulls and rewards by arm, beside the exact posterior's means."""

from textual.content import Content

from llmpsrl.core.text import shorten
from llmpsrl.tui.state.trial import TrialState
from llmpsrl.tui.text import KEY, MUTED, bar, plain


def draw_bandit(trial: TrialState, width: int, height: int) -> list[Content]:
    names: list[str] = trial.scene["arms"]
    last = trial.last_step
    latest, means = (last.sketch["arm"], last.sketch["means"]) if last else (None, None)
    room = max(1, height - 1 if len(names) < height else height - 2)
    most_used = sorted(range(len(names)), key=lambda arm: (arm != latest, -trial.visits[arm]))
    arms = sorted(most_used[:room])
    name_width = max(3, min(width // 4, max(len(names[arm]) for arm in arms)))
    bar_width = max(1, width - name_width - 23)
    most = max(trial.visits.values(), default=1)
    heading = f"  {'arm':<{name_width + bar_width}} {'pulls':>5} {'reward':>6} {'exact':>6}"
    lines = [Content.styled(heading, MUTED)]
    spaced = 2 * len(arms) < height
    for arm in arms:
        pulls, style = trial.visits[arm], KEY if arm == latest else ""
        average = f"{trial.earned[arm] / pulls:.3g}" if pulls else "–"
        exact = f"{means[arm]:.3g}" if means else "–"
        name = plain(shorten(names[arm], name_width), style).truncate(name_width, pad=True)
        line = Content.assemble(
            ("▶ " if arm == latest else "  ", KEY),
            name,
            " ",
            bar(pulls / most, bar_width, "$primary"),
            (f"{pulls:>5} {average:>6}", style),
            (f" {exact:>6}", MUTED),
        )
        lines += [Content(), line] if spaced else [line]
    if len(arms) < len(names):
        lines.append(Content.styled(f"  and {len(names) - len(arms):,} arms pulled less", MUTED))
    return lines
