"""Set up a comparison, with its cost and its command line in view."""

import asyncio
import shlex
from functools import partial
from typing import Any, ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, HorizontalGroup
from textual.content import Content
from textual.widgets import Button, Input, OptionList

from llmpsrl.agents.spec import parse_agent, read_model
from llmpsrl.core.errors import BadInput, LlmpsrlError
from llmpsrl.core.options import read_assignments, read_value, write_assignments
from llmpsrl.runs.config.run_config import DEFAULT_PROMPTS, RunConfig, make_config
from llmpsrl.runs.run import Run
from llmpsrl.tui.background import off_loop
from llmpsrl.tui.screens.consent import may_download
from llmpsrl.tui.screens.page import Page
from llmpsrl.tui.screens.results import ResultsScreen
from llmpsrl.tui.state.background_run import BackgroundRun
from llmpsrl.tui.state.preview import RunPreview
from llmpsrl.tui.text import BAD, MUTED, plain
from llmpsrl.tui.widgets import menus
from llmpsrl.tui.widgets.dialogs import Choose, Confirm, LineEditor
from llmpsrl.tui.widgets.fields import Checklist, Field, Picker
from llmpsrl.tui.widgets.panels import Panel

_NUMBERS = {
    "trials": "Trials",
    "episodes": "Episodes",
    "seed": "Seed",
    "max_cost": "Cap $",
    "concurrency": "At once",
}
_SECONDS_TO_SETTLE = 0.3


class SetupScreen(Page):
    ABOUT = """
    Tick agents and models with space or the mouse. Each prompted agent runs with each model, and
    all of them meet the same hidden instances. ✓ marks a model that is ready. The estimate comes
    from a trial on the mock, and costs nothing. ¶ [b]Set[/] overrides the task's parameters,
    as in states=6 horizon=20. [b]Prompts[/] takes folders of templates to compare, where default
    stands for the task's prompts.
    """
    DEFAULT_CSS = """
    SetupScreen {
        #lists { height: 1fr; }
        #agents { width: 4fr; }
        #models { width: 5fr; }
        #estimate { height: 5; margin: 0 1; }
        #command { height: 3; margin: 0 1; }
        #start { width: 1fr; }
        &.-tall {
            HorizontalGroup > Field { margin-top: 1; }
            #lists { margin: 1 1 0 1; height: 3fr; }
            #estimate { height: 1fr; min-height: 6; margin-top: 1; }
            #command { height: 4; }
        }
        &.-tall.-wide {
            #lists { layout: vertical; }
            #agents { width: 1fr; height: 3fr; }
            #models { width: 1fr; height: 2fr; }
        }
    }
    """
    AUTO_FOCUS = "#models"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("s,ctrl+r", "start", "Start", tooltip="Start the comparison"),
        Binding("t", "choose_task", "Task", tooltip="Choose the task"),
        Binding("a", "add('agents')", "Add agent", tooltip="Type an agent, with options"),
        Binding("m", "add('models')", "Add model", tooltip="Type a model, with settings"),
        Binding("c", "copy", "Copy command", tooltip="Copy the command line"),
        Binding("escape", "focus_on('models')", "Leave field", False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.preview: RunPreview | None = None
        self._carried: dict[str, Any] = {}
        """Settings of an earlier run that the form has no field for."""

    def body(self) -> ComposeResult:
        def line(label: str, name: str, hint: str) -> Field:
            return Field(label, LineEditor(placeholder=hint, id=name, compact=True))

        def number(name: str) -> Field:
            default = RunConfig.model_fields[name].default
            return line(_NUMBERS[name], name, "the task's" if default is None else f"{default:g}")

        with HorizontalGroup():
            yield Field("Task", Picker("wordle", menus.ask_task, "task"))
            yield line("Set", "set", "key=value …")
        with Horizontal(id="lists"):
            yield Checklist("Agents", "a adds", "agents")
            yield Checklist("Models", "✓ ready · m adds", "models")
        with HorizontalGroup():
            yield from map(number, ("trials", "episodes", "seed"))
        with HorizontalGroup():
            yield from map(number, ("max_cost", "concurrency"))
            start = Button("Start", "primary", id="start", action="screen.start", compact=True)
            yield Field("", start)
        with HorizontalGroup():
            yield line("Prompts", "prompts", DEFAULT_PROMPTS)
        yield Panel("Estimate", id="estimate")
        yield Panel("The same from a shell", id="command")

    def on_mount(self) -> None:
        self._list("agents").offer(menus.agent_choices(), ["llm-psrl", "psrl"])
        self._list("models").offer(menus.model_choices(), [menus.first_model()])
        self._offer_agents()

    def _list(self, name: str) -> Checklist:
        return self.get_widget_by_id(name, Checklist)

    def _field(self, name: str) -> Input:
        return self.get_widget_by_id(name, Input)

    def fill(self, config: RunConfig) -> None:
        self.query_one(Picker).show(str(config.task))
        self._list("agents").offer(menus.agent_choices(), config.agents)
        self._list("models").offer(menus.model_choices(), config.models)
        for name in _NUMBERS:
            value, default = getattr(config, name), RunConfig.model_fields[name].default
            self._field(name).value = "" if value == default else str(value)
        self._field("set").value = shlex.join(write_assignments(config.set))
        self._field("prompts").value = shlex.join(config.prompts)
        self._carried = config.model_dump(include={"world_model", "judge_model"})
        self._offer_agents()

    def compare_prompts(self, task: str, agent: str, folder: str) -> None:
        """Compare the default prompts with a folder's. The models, trials and seed stay."""
        if task != self.query_one(Picker).value:
            self.query_one(Picker).show(task)
            self._task_changed()
        agents = self._list("agents")
        if not any(parse_agent(each).name == parse_agent(agent).name for each in agents.ticked):
            agents.offer(agents.choices, [agent, *agents.ticked])
        self._field("prompts").value = shlex.join([DEFAULT_PROMPTS, folder])
        self._estimate()

    def _read_form(self) -> "partial[RunPreview]":
        """Read the fields now, and return the slow work of making a preview from them."""
        given = {name: self._field(name).value.strip() for name in (*_NUMBERS, "set", "prompts")}
        ticked = {name: self._list(name).ticked for name in ("agents", "models")}
        return partial(_preview, self.query_one(Picker).value, given, {**self._carried, **ticked})

    @on(Picker.Changed)
    def _task_changed(self) -> None:
        self._carried = {}
        self._field("set").value = self._field("episodes").value = ""
        self._offer_agents()

    @work(exclusive=True, group="task")
    async def _offer_agents(self) -> None:
        """List only the agents that fit the task."""
        agents = self._list("agents")
        try:
            fitting = await off_loop(menus.fitting_agents, self.query_one(Picker).value)
        except LlmpsrlError:
            fitting = agents.choices
        unfit = {c.value for c in menus.agent_choices()} - {c.value for c in fitting}
        agents.offer(fitting, [value for value in agents.ticked if value not in unfit])
        self._estimate()

    @on(Input.Changed)
    @on(Checklist.Changed)
    @work(exclusive=True, group="estimate")
    async def _estimate(self) -> None:
        self.preview = None
        estimate, command = (self.get_widget_by_id(n, Panel) for n in ("estimate", "command"))
        estimate.show(Content.styled("Estimating…", MUTED))
        await asyncio.sleep(_SECONDS_TO_SETTLE * self.shell.pace)
        try:
            self.preview = await off_loop(self._read_form())
        except LlmpsrlError as error:
            estimate.show(plain(f"✗ {error}", BAD))
            command.show(Content())
        else:
            estimate.show(self.preview.describe())
            command.show(plain(self.preview.command()))

    @on(OptionList.OptionHighlighted)
    def _explain(self, moved: OptionList.OptionHighlighted) -> None:
        assert isinstance(moved.option_list, Checklist)
        choice = moved.option_list.choices[moved.option_index]
        self.say(plain(choice.note or choice.value, MUTED))

    def on_input_submitted(self) -> None:
        self.query_one("#start").focus()

    def action_choose_task(self) -> None:
        self.query_one(Picker).pick()

    @work(exclusive=True, group="dialog")
    async def action_add(self, name: str) -> None:
        asks = {
            "agents": Choose("Add an agent", other=menus.AGENT_EXAMPLES, check=parse_agent),
            "models": Choose("Add a model", other=menus.MODEL_EXAMPLES, check=read_model),
        }
        if typed := await self.app.push_screen_wait(asks[name]):
            options = self._list(name)
            options.offer(options.choices, [*options.ticked, typed])
            options.highlighted = [choice.value for choice in options.choices].index(typed)
            self._estimate()

    def action_copy(self) -> None:
        if self.preview:
            self.app.copy_to_clipboard(self.preview.command())
            self.notify("Sent to the terminal's clipboard.")

    @work(exclusive=True, group="dialog")
    async def action_start(self) -> None:
        self.say(Content.styled("Starting…", MUTED))
        try:
            # Made again, since a task or a prompt may have changed on disk.
            preview = await off_loop(self._read_form())
            question = Confirm("Start the comparison", f"{preview.summary()}\n{preview.cap()}")
            agreed = await may_download(self.app, preview.experiment)
            if agreed and not preview.free:
                agreed = await self.app.push_screen_wait(question) is True
            if agreed:
                await self._start(preview)
            self.say(Content())
        except LlmpsrlError as error:
            self.show_error(error)

    async def _start(self, preview: RunPreview) -> None:
        opening = partial(Run.start, preview.config, lambda _: preview.experiment)
        run = BackgroundRun(opening, isolate=True)
        self.shell.started_runs.append(run)
        await run.opened()
        assert run.folder
        self.app.push_screen(ResultsScreen(run.folder, preview.earlier))


def _preview(task: str, typed: dict[str, str], chosen: dict[str, Any]) -> RunPreview:
    if not chosen["agents"]:
        raise BadInput("Tick at least one agent.")
    try:
        settings, folders = (_words(typed[name]) for name in ("set", "prompts"))
    except ValueError:
        raise BadInput("A quotation mark in Set or Prompts is not closed.") from None
    numbers = {name: read_value(typed[name]) for name in _NUMBERS if typed[name]}
    given = {**chosen, **numbers, "set": read_assignments(settings), "prompts": folders}
    preview = RunPreview.of(make_config(task, given))
    if not chosen["models"] and any(entry.mock for entry in preview.experiment.entries):
        raise BadInput("Tick at least one model.")
    return preview


def _words(text: str) -> list[str]:
    """Split text as a shell would, except that a backslash is part of a path."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
    return list(lexer)
