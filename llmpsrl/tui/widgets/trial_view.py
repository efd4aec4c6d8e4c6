"""One trial on the screen: its board, and beside it the belief, hypothesis and action."""

import math
from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.timer import Timer

from llmpsrl.runs.events import Abandoned, Stepped
from llmpsrl.tui.boards.bandit import draw_bandit
from llmpsrl.tui.boards.grid import draw_grid
from llmpsrl.tui.boards.guessing import draw_guessing
from llmpsrl.tui.boards.transcript import write_transcript
from llmpsrl.tui.state.trial import TrialState
from llmpsrl.tui.text import BAD, CAUTION, KEY, MUTED, bar, lines, plain
from llmpsrl.tui.widgets.changes import mark_changes
from llmpsrl.tui.widgets.panels import Canvas, Panel
from llmpsrl.tui.widgets.status import write_scores

_PANEL_OF_PHASE = {"begin": "hypothesis", "act": "action", "learn": "belief"}
_SIDE = ("belief", "hypothesis", "action", "exact", "score")
_DRAWINGS = {"bandit": draw_bandit, "tabular": draw_grid}
_SECONDS_PER_TILE = 0.11
_MOST_STEPS = 200


class TrialView(Horizontal):
    DEFAULT_CSS = """
    TrialView {
        height: 1fr;
        & > #stage { width: 38; max-width: 60%; padding: 0 1; }
        & > #side { width: 1fr; padding-right: 1; }
        #belief, #transcript { height: 1fr; }
        #exact { height: auto; max-height: 3; }
        #hypothesis { height: auto; max-height: 4; }
        #action { height: auto; min-height: 3; max-height: 5; }
        #score, #score Canvas { height: auto; }
    }
    Screen.-wide TrialView > #stage { width: 45%; max-width: 70; }
    Screen.-wide.-tall TrialView {
        padding-top: 1;
        #exact { max-height: 22%; }
        &.-guessing #exact { max-height: 42%; }
        #hypothesis { max-height: 18%; }
        #action { min-height: 4; max-height: 9; }
    }
    """
    SCOPED_CSS = False

    def __init__(self, *, animated: bool) -> None:
        super().__init__()
        self._animated = animated
        self._canvas = Canvas()
        self._scores = Canvas()
        self._panels = {name: Panel(id=name) for name in _SIDE if name != "score"}
        self._panels["score"] = Panel(id="score", body=self._scores)
        self._panels["transcript"] = Panel("Steps", id="transcript")
        self._trial: TrialState | None = None
        self._steps_shown = self._face_down = 0
        self._beliefs: tuple[str | None, str] | None = None
        self._working: tuple[str | None, str] = (None, "")
        self._turning: Timer | None = None

    def compose(self) -> ComposeResult:
        with Vertical(id="stage"):
            yield self._canvas
            yield self._panels["transcript"]
        with Vertical(id="side"):
            yield from (self._panels[name] for name in _SIDE)

    def on_resize(self) -> None:
        self.call_after_refresh(self._show_again)

    def _show_again(self) -> None:
        if self._trial and self.is_attached:
            self.show(self._trial)

    def show(self, trial: TrialState) -> None:
        one_more = trial is self._trial and len(trial.steps) == self._steps_shown + 1
        if one_more and self._animated and trial.steps[-1] is trial.last_step:
            self._face_down = len(trial.steps[-1].sketch.get("marks", ()))
            self._turn_later()
        elif trial is not self._trial or len(trial.steps) != self._steps_shown:
            self._face_down = 0
        self._trial, self._steps_shown = trial, len(trial.steps)
        self._show_board(trial)
        self._show_belief(trial)
        self._panels["hypothesis"].display = "begin" in trial.entry.phases.values()
        drawn = "\n".join(filter(None, [trial.hypothesis, trial.weights]))
        texts = {"hypothesis": plain(drawn or "–"), "action": _action(trial)}
        for name, text in texts.items():
            if self._panels[name].show(text):
                self._panels[name].scroll_home(animate=False)
        exact = _exact(trial, roomy=self.screen.has_class("-wide", "-tall"))
        self._panels["exact"].display = exact is not None
        self._panels["exact"].show(exact or Content())
        self._scores.draw(lambda width, _: [write_scores(trial, width)])
        self.show_work(*self._working)

    def show_work(self, role: str | None, doing: str = "") -> None:
        """Highlight the panel of the role that is at work, with `doing` in its title."""
        self._working = (role, doing)
        if self._trial is None:
            return
        panels = {name: _PANEL_OF_PHASE[at] for name, at in self._trial.entry.phases.items()}
        roles = {panel: name for name, panel in panels.items()}
        for name, title in _titles(self._trial).items():
            working = role is not None and panels.get(role) == name
            idle = f" · {roles[name]}" if name in roles else ""
            by = (f" · {role} {doing}".rstrip(), KEY) if working else (idle, MUTED)
            self._panels[name].retitle(Content.assemble(title, by).rstrip())
            self._panels[name].set_class(working, "-working")

    def _turn_later(self) -> None:
        if self._turning:
            self._turning.stop()
        self._turning = self.set_timer(_SECONDS_PER_TILE, self._turn_tile)

    def _turn_tile(self) -> None:
        if self._trial and self._face_down:
            self._face_down -= 1
            self._show_board(self._trial)
            self._turning = self.set_timer(_SECONDS_PER_TILE, self._turn_tile)

    def _show_board(self, trial: TrialState) -> None:
        board, canvas = trial.scene.get("board", ""), self._canvas
        transcript = self._panels["transcript"]
        canvas.display = board == "guessing" or board in _DRAWINGS
        transcript.display = board != "guessing"
        self.set_class(board == "guessing", "-guessing")
        if board == "guessing":
            canvas.draw(partial(draw_guessing, trial, face_down=self._face_down))
            return
        if board in _DRAWINGS:
            canvas.draw(partial(_DRAWINGS[board], trial))
        if transcript.show(write_transcript(trial, with_states=board not in _DRAWINGS)):
            transcript.scroll_end(animate=False)

    def _show_belief(self, trial: TrialState) -> None:
        panel = self._panels["belief"]
        beliefs = (trial.earlier_belief, trial.belief or trial.description)
        if trial.advice:
            beliefs = ("\n".join(trial.advice[:-1]), "\n".join(trial.advice))
        if beliefs != self._beliefs:
            self._beliefs = beliefs
            marked = mark_changes(*beliefs)
            panel.show(marked)
            changed = (n for n, line in enumerate(marked.plain.split("\n")) if line[:1] == "+")
            panel.call_after_refresh(panel.scroll_to_line, next(changed, 0))


def _titles(trial: TrialState) -> dict[str, Content]:
    experiment = trial.experiment
    belief = "Advice" if trial.advice else "Belief" if trial.belief else "Task"
    score = "Return" if trial.steps and not trial.regret else "Regret"
    setting = f" · {experiment.task.name}, seed {experiment.seed}"
    action = "Guess" if experiment.traits.game else "Action"
    if experiment.traits.game and trial.steps:
        latest = trial.steps[-1].episode
        action = "Last guess" if (trial.hypothesis_episode or 0) > latest else f"Guess {latest + 1}"
    return {
        "belief": Content.assemble((belief, "bold"), (" edited" * trial.edited, CAUTION)),
        "hypothesis": Content.styled("Hypothesis", "bold"),
        "action": Content.styled(action, "bold"),
        "exact": Content.styled("The truth" if _truth(trial) else "Exact posterior", "bold"),
        "score": Content.styled(score, "bold") + plain(setting, MUTED),
    }


def _action(trial: TrialState) -> Content:
    warning = plain(f"! {trial.warning}", CAUTION) if trial.warning else None
    if not trial.steps:
        return warning or Content("–")
    step = trial.steps[-1]
    if isinstance(step, Abandoned):
        return lines(plain(f"✗ {step.reason}", BAD), warning)
    action = step.action.upper() if "symbols" in step.sketch else step.action
    clash = "  ! contradicts earlier clues" if step.sketch.get("contradicts") else ""
    chosen = plain(action, "bold") + Content.styled(clash, f"bold {CAUTION}")
    return lines(chosen, warning, plain(trial.reason, MUTED) if trial.reason else None)


def _truth(trial: TrialState) -> str | None:
    """What was hidden, once the trial has ended. A guessing game shows it in the status line."""
    return trial.ended.truth if trial.ended and "possible" not in trial.scene else None


def _exact(trial: TrialState, *, roomy: bool) -> Content | None:
    if truth := _truth(trial):
        return plain(truth)
    if "possible" not in trial.scene:
        return plain(trial.exact, MUTED) if trial.exact else None
    known = trial.last_step.sketch if trial.last_step else trial.scene
    count, examples = known["possible"], known.get("examples", [])[: 10 if roomy else 5]
    facts = plain(trial.exact.replace("\n", " · "), MUTED)
    noun = "word" if trial.scene["alphabet"].isalpha() else "code"
    return lines(
        Content.assemble((f"{count:,}", "bold"), f" {noun}{'s' * (count != 1)} still possible"),
        plain(" ".join(examples) + " …" * (0 < len(examples) < count), "$text-secondary"),
        *((Content(), *_secrets_left(trial), Content(), facts) if roomy else ()),
    )


def _secrets_left(trial: TrialState) -> list[Content]:
    """How many secrets each guess left, on a scale of bits."""
    steps = (step for step in trial.steps[-_MOST_STEPS:] if isinstance(step, Stepped))
    left = {f"guess {step.episode + 1}": step.sketch["possible"] for step in steps}
    counts = {"at first": trial.scene["possible"], **dict(list(left.items())[-6:])}
    whole = math.log2(max(2, trial.scene["possible"]))
    return [
        Content.assemble(
            (f"{when:<9}", MUTED),
            bar(math.log2(max(1, count)) / whole, 30, "$secondary"),
            f" {count:>6,}",
            (f" {math.log2(max(1, count)):>4.1f} bits", MUTED),
        )
        for when, count in counts.items()
    ]
