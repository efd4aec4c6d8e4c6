"""Watch a single game."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from llmpsrl.core.errors import LlmpsrlError
from llmpsrl.core.files import DEMO
from llmpsrl.runs.config.resolve import resolve
from llmpsrl.runs.config.run_config import DEFAULT_PROMPTS
from llmpsrl.runs.run import Run
from llmpsrl.tui.background import off_loop
from llmpsrl.tui.screens.consent import ask_to_resume, may_download
from llmpsrl.tui.screens.page import Page
from llmpsrl.tui.screens.welcome import Welcome
from llmpsrl.tui.state.game import Game
from llmpsrl.tui.state.game_choice import GameChoice, fresh_seed
from llmpsrl.tui.text import MUTED
from llmpsrl.tui.widgets import menus
from llmpsrl.tui.widgets.dialogs import Choice, Choose, EditText
from llmpsrl.tui.widgets.status import activity, game_status, model_badge
from llmpsrl.tui.widgets.trial_view import TrialView

_FRAMES_PER_SECOND = 12
_ALLOWED_IN = {
    "start": {"idle"},
    "pause": {"playing"},
    "go_on": {"paused"},
    "step": {"idle", "playing", "paused"},
    "edit": {"paused"},
    "new_game": {"playing", "paused", "stopped", "over"},
    "again": {"idle", "over"},
    "resume": {"stopped"},
    "replay": {"stopped", "over"},
}
"""The states of the screen in which an action is allowed. Other actions always are."""


class PlayScreen(Page):
    ABOUT = """
    Each episode, the [b]sampler[/] draws one hypothesis from the belief, the [b]planner[/] acts as
    if it were true, and the [b]updater[/] rewrites the belief. In the belief, + marks what the last
    update added and − what it dropped. [b]Regret[/] is what was lost against the best play: in a
    guessing game, 1 for each wrong guess. Exact PSRL plays the same hidden instance. ¶ On the board
    ✓ is the right place, ~ is elsewhere and ? is the hypothesis. Beside a row is how many secrets
    are still possible, after ! if the guess contradicted earlier clues.
    """
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space,enter", "start", "Play", tooltip="Start a game"),
        Binding("space", "pause", "Pause", tooltip="Pause before the next turn"),
        Binding("space", "go_on", "Go on", tooltip="Go on after a pause"),
        Binding("right,full_stop", "step", "Step", tooltip="Let one role take its turn"),
        Binding("e", "edit", "Edit", tooltip="While paused, edit the belief"),
        Binding("r", "resume", "Resume", tooltip="Resume a game that an error or a cap stopped"),
        Binding("n", "new_game", "New", tooltip="Start a new game with a fresh seed"),
        Binding("g", "again", "Again", tooltip="Rerun the last seed and secret with new settings"),
        Binding("v", "replay", "Replay", tooltip="Read this game's prompts and replies"),
        Binding("s", "secret", "Secret", tooltip="Type the secret of a new game"),
        Binding("m", "choose_model", "Model", tooltip="Choose the model"),
        Binding("t", "choose_task", "Task", tooltip="Choose the task"),
        Binding("a", "choose_agent", "Agent", tooltip="Choose the agent"),
        Binding("o", "choose_prompts", "Your prompts", False, tooltip="Use a folder of prompts"),
        Binding("plus,equals_sign", "pace(0.5)", "Faster", False, tooltip="Play faster"),
        Binding("minus", "pace(2)", "Slower", False, tooltip="Play slower"),
        Binding("d", "demo", "Demo", False, tooltip="Watch the recording of a real model"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.choice = GameChoice(menus.first_model())
        self.game: Game | None = None
        self.state = "idle"
        self._last_game: tuple[str, int, str | None] | None = None
        self._busy = False

    def body(self) -> ComposeResult:
        yield Welcome(self.choice.introduce())
        yield TrialView(animated=self.shell.pace > 0)

    def on_mount(self) -> None:
        self._clock = self.set_interval(1 / _FRAMES_PER_SECOND, self._tick, pause=True)
        self._welcome()

    def take_early_keys(self, keys: list[str]) -> None:
        """A key pressed before the screen showed the model's name must not spend money."""
        if self.choice.is_mock:
            super().take_early_keys(keys)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "again" and not (self._last_game and self._last_game[0] == self.choice.task):
            return False
        if action == "edit" and not (self.game and self.game.editable):
            return False
        return self.state in _ALLOWED_IN.get(action, {self.state})

    def _welcome(self) -> None:
        self._leave_game()
        self.query_one(Welcome).offer(self.choice.introduce())
        self.show_badge(model_badge(self.choice.model_names, mock=self.choice.is_mock))
        self.say(Content())
        self._enter("idle")

    def _leave_game(self) -> None:
        if self.game:
            self.game.run.stop()
        self.game = None

    def _enter(self, state: str) -> None:
        self.state = state
        self.query_one(Welcome).display = state == "idle"
        self.query_one(TrialView).display = state != "idle"
        self.refresh_bindings()

    def _tick(self) -> None:
        game, view = self.game, self.query_one(TrialView)
        if game is None or game.trial is None:
            return
        editable = game.editable
        if game.catch_up():
            view.show(game.trial)
        state = "paused" if game.paused else "playing"
        if game.trial.ended or game.over:
            state = "over" if game.trial.ended else "stopped"
        if (state, game.editable) != (self.state, editable):
            self._enter(state)
        view.show_work(game.role if state in ("playing", "paused") else None, activity(game))
        if not self._busy:
            self.say(game_status(game))
        if game.over:
            self._clock.pause()

    def action_start(self) -> None:
        if not self._busy:
            self._busy = True
            self.start_game(fresh_seed())

    action_new_game = action_start

    def action_again(self) -> None:
        if self._last_game:
            self.start_game(*self._last_game[1:])

    def propose(self, choice: GameChoice) -> None:
        """Go back to the welcome screen, where a key starts a game with these settings."""
        self.choice = choice
        self.workers.cancel_group(self, "default")
        self._busy = False
        self._welcome()

    @work(exclusive=True)
    async def start_game(
        self, seed: int, secret: str | None = None, *, paused: bool = False
    ) -> None:
        self._busy = True
        self.say(Content.styled("Starting…", MUTED))
        try:
            config = await off_loop(self.choice.config, seed, secret)
            experiment = await off_loop(resolve, config)
            if await may_download(self.app, experiment):
                self._last_game = (self.choice.task, seed, secret)
                game = await self._play(partial(Run.start, config, lambda _: experiment), paused)
                game.typed_secret = secret
            self.say(Content())
        except LlmpsrlError as error:
            self._welcome()
            self.show_error(error)
        finally:
            self._busy = False

    async def _play(
        self, opening: Callable[[], Run], paused: bool, earlier: Game | None = None
    ) -> Game:
        game = Game(opening, self.shell.pace, paused=paused, earlier=earlier)
        self.shell.started_runs.append(game.run)
        try:
            trial = await game.opened()
        except BaseException:
            game.run.stop()
            raise
        self._leave_game()
        self.game = game
        self.query_one(TrialView).show(trial)
        self.show_badge(model_badge(trial.entry.model, mock=trial.entry.mock))
        self._clock.resume()
        return game

    @work(exclusive=True)
    async def action_resume(self) -> None:
        stopped = self.game
        assert stopped and stopped.run.folder
        with self.reporting_errors():
            if opening := await ask_to_resume(self.app, stopped.run.folder, game=True):
                await self._play(opening, False, stopped)

    def action_pause(self) -> None:
        if self.game:
            self.game.paused = not self.game.paused
            self._tick()

    action_go_on = action_pause

    def action_step(self) -> None:
        if self.game:
            self.game.step()
            self._tick()
        else:
            self.start_game(fresh_seed(), paused=True)

    def action_pace(self, factor: float) -> None:
        self.shell.pace = min(8.0, max(1 / 32, self.shell.pace * factor))
        if self.game:
            self.game.pace = self.shell.pace
        self.notify(f"Speed ×{1 / self.shell.pace:g}", timeout=1)

    def action_edit(self) -> None:
        self._tick()
        game = self.game
        if game and game.trial and game.held:
            advice = "The agent goes on from this text. Comparisons leave an edited trial out."
            self.app.push_screen(EditText("Belief", advice, game.trial.belief, game.edit_belief))
        else:
            self.notify("A role is still at work. Edit when it has answered.")

    @work(exclusive=True, group="dialog")
    async def action_secret(self) -> None:
        advice = "The agent never sees it. Enter starts a new game."
        check = self.choice.check_secret
        ask = Choose("Your secret", other="a word or a code", check=check, advice=advice)
        if secret := await self.app.push_screen_wait(ask):
            self.start_game(fresh_seed(), secret)

    def action_choose_model(self) -> None:
        advice = "Keys come from the environment. A download is named and confirmed first."
        self._choose("model", menus.model_choices(), menus.OTHER_MODEL, advice)

    def action_choose_task(self) -> None:
        self._choose("task", menus.task_choices(), menus.OTHER_TASK)

    def action_choose_agent(self) -> None:
        self._choose("agent", menus.watchable_agent_choices(), menus.OTHER_AGENT)

    def action_choose_prompts(self) -> None:
        default = Choice(DEFAULT_PROMPTS, "The task's default prompts")
        self._choose("prompts", [default], "or type a folder of templates")

    @work(exclusive=True, group="dialog")
    async def _choose(self, what: str, choices: list[Choice], other: str, advice: str = "") -> None:
        def check(value: str) -> None:
            if what == "model":
                menus.require_ready(value)
            replace(self.choice, **{what: value}).check()

        current = getattr(self.choice, what)
        ask = Choose(
            what.title(), choices, other=other, check=check, current=current, advice=advice
        )
        if (value := await self.app.push_screen_wait(ask)) and value != current:
            self.propose(replace(self.choice, **{what: value}))

    async def action_replay(self) -> None:
        if self.game and self.game.run.folder:
            await self.shell.replay(self.game.run.folder)

    async def action_demo(self) -> None:
        await self.shell.replay(DEMO, playing=True)
