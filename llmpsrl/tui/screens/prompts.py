"""Edit a role's template beside a live preview, save it, and try it."""

import asyncio
from dataclasses import replace
from functools import partial
from typing import ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Grid
from textual.content import Content
from textual.widgets import TextArea

from llmpsrl.core.errors import BadInput, LlmpsrlError, suggest
from llmpsrl.core.files import expanded
from llmpsrl.llm.prompts.checks import declared
from llmpsrl.llm.prompts.templates import Prompts
from llmpsrl.runs.config.experiment import Experiment
from llmpsrl.runs.config.resolve import resolve
from llmpsrl.runs.config.run_config import make_config
from llmpsrl.tui.background import off_loop
from llmpsrl.tui.screens.page import Page
from llmpsrl.tui.state.drafts import TemplateDraft, preview
from llmpsrl.tui.text import BAD, CAUTION, MUTED, plain
from llmpsrl.tui.widgets import menus
from llmpsrl.tui.widgets.dialogs import Choice, Choose, Confirm, TextEditor
from llmpsrl.tui.widgets.exchange import write_messages
from llmpsrl.tui.widgets.fields import Field, Picker
from llmpsrl.tui.widgets.panels import Panel

_SECONDS_TO_SETTLE = 0.2


class PromptsScreen(Page):
    ABOUT = """
    A template is Jinja. The preview is what a model would be sent in the second episode of a game
    on the mock. Text above {{ cache_point }} is the same in every call, so providers can cache it.
    ¶ Saving writes to your folder and never to the shipped prompts. A file that held other text is
    kept beside it as a .bak. Escape leaves the editor.
    """
    DEFAULT_CSS = """
    PromptsScreen {
        Grid { grid-size: 2; grid-rows: 1; height: auto; }
        #panes { height: 1fr; margin: 0 1; }
        TextArea {
            height: 4fr; padding: 0; scrollbar-size: 1 1; background: $background;
            border: none; border-top: solid $faint; border-title-color: $foreground;
        }
        TextArea:focus { border: none; border-top: heavy $primary; }
        #preview { height: 3fr; }
        &.-wide {
            Grid { grid-size: 4; }
            #panes { layout: horizontal; }
            TextArea, #preview { width: 1fr; height: 1fr; }
            #preview { margin-left: 1; }
        }
        &.-wide.-tall {
            Grid { margin: 1 0; }
            TextArea { border: round $faint; }
            TextArea:focus { border: round $primary; }
        }
    }
    """
    AUTO_FOCUS = "#template"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("e", "focus_on('editor')", "Edit", tooltip="Move to the editor"),
        Binding("escape", "focus_on('template')", "Leave", tooltip="Leave the editor"),
        Binding("ctrl+o", "choose_template", "Template", tooltip="Choose the template"),
        Binding("ctrl+s", "save", "Save", tooltip="Save the template to your folder"),
        Binding("ctrl+r", "try('compare')", "Compare", tooltip="Save, and compare with default"),
        Binding("ctrl+g", "try('play')", "Game", tooltip="Save, and use them in a single game"),
        Binding("ctrl+b", "restore", "Shipped text", False, tooltip="Put back the shipped text"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.draft: TemplateDraft | None = None
        self._drafts: dict[str, TemplateDraft] = {}
        self._experiment: Experiment | None = None

    def body(self) -> ComposeResult:
        with Grid():
            yield Field("Template", Picker("llm-psrl/sampler", self._ask_template, "template"))
            yield Field("Folder", Picker("my-prompts", self._ask_folder, "folder"))
            yield Field("Agent", Picker("llm-psrl", self._ask_agent, "agent"))
            yield Field("Task", Picker("wordle", menus.ask_task, "task"))
        with Container(id="panes"):
            yield TextEditor(id="editor", show_line_numbers=True)
            yield Panel("Preview", id="preview")

    def on_mount(self) -> None:
        self._load()

    def unsaved(self) -> list[str]:
        return [name for name, draft in self._drafts.items() if draft.unsaved]

    def select(self, task: str, agent: str) -> None:
        self._picker("task").show(task)
        self._picker("agent").show(agent)
        self._load()

    def _picker(self, name: str) -> Picker:
        return self.get_widget_by_id(name, Picker)

    @property
    def _sources(self) -> dict[str, str]:
        return self._experiment.prompt_sets[0].sources if self._experiment else {}

    def _ask_template(self, current: str) -> Choose:
        def check(name: str) -> None:
            if name not in self._sources:
                raise BadInput(f"This agent has no such template. {suggest(name, self._sources)}")

        names = sorted(self._sources, key=lambda name: not _variables(name))
        choices = [Choice(n, "● unsaved" if n in self.unsaved() else _purpose(n)) for n in names]
        return Choose("Template", choices, other="or type its name", check=check, current=current)

    def _ask_folder(self, current: str) -> Choose:
        def check(folder: str) -> None:
            try:
                if expanded(folder).is_file():
                    raise BadInput(f"{folder} is a file. Name a folder.")
            except OSError:
                raise BadInput("That cannot be the name of a folder.") from None

        return Choose("Your folder of prompts", other="a folder", check=check, current=current)

    def _ask_agent(self, current: str) -> Choose:
        check = partial(_resolve, self._picker("task").value)
        choices = [c for c in menus.watchable_agent_choices() if c.value != menus.EXACT_AGENT]
        return Choose("Agent", choices, other=menus.OTHER_AGENT, check=check, current=current)

    @on(Picker.Changed)
    @work(exclusive=True, group="load")
    async def _load(self) -> None:
        task, agent, folder = (self._picker(name).value for name in ("task", "agent", "folder"))
        template, editor = self._picker("template"), self.query_one(TextArea)
        try:
            self._experiment = await off_loop(_resolve, task, agent)
            if template.value not in self._sources:
                template.show(max(self._sources, key=lambda name: bool(_variables(name))))
            name, where = template.value, expanded(folder)
            for draft in self._drafts.values():
                await off_loop(draft.move_to, where)
            if name in self.unsaved():
                opened = self._drafts[name]
            else:
                opened = await off_loop(TemplateDraft.open, name, where, self._sources[name])
        except LlmpsrlError as error:
            self.draft, editor.read_only = None, True
            self.show_error(error)
            return
        # The user may have typed during those waits, so only now is it known what is unsaved.
        self._edited()
        self._drafts = {name: opened, **{each: self._drafts[each] for each in self.unsaved()}}
        self.draft, editor.read_only = self._drafts[name], False
        if editor.text != self.draft.text:
            editor.load_text(self.draft.text)
            self.query_one(Panel).show(Content())
        self._edited()

    @on(TextArea.Changed)
    def _edited(self) -> None:
        if self.draft:
            editor = self.query_one(TextArea)
            self.draft.text = editor.text
            state = (" ● unsaved", CAUTION) if self.draft.unsaved else ("", "")
            if not self.draft.unsaved and self.draft.on_disk is None:
                state = (" not yet written", MUTED)
            editor.border_title = Content.assemble(plain(str(self.draft.file), "bold"), state)
            self._show_preview(self.draft)

    @work(exclusive=True, group="preview")
    async def _show_preview(self, draft: TemplateDraft) -> None:
        await asyncio.sleep(_SECONDS_TO_SETTLE * min(1.0, self.shell.pace))
        assert self._experiment is not None
        panel = self.query_one(Panel)
        try:
            messages = await off_loop(preview, self._experiment, draft.name, draft.text)
        except LlmpsrlError as error:
            self.show_error(error)
            panel.retitle(Content.assemble(("Preview", "bold"), (" of the last valid text", BAD)))
            return
        panel.retitle(Content.styled("Preview", "bold"))
        unused = Content.styled("A game on the mock made no call with this template.", MUTED)
        panel.show(write_messages(messages) if messages else unused)
        variables = ", ".join(_variables(draft.name))
        self.say(plain(f"Variables: {variables}" if variables else _purpose(draft.name), MUTED))

    def action_choose_template(self) -> None:
        self._picker("template").pick()

    def action_restore(self) -> None:
        """Put back the shipped text as an edit, so that it can be undone."""
        if self.draft and self.draft.name in self._sources:
            editor = self.query_one(TextArea)
            editor.replace(self._sources[self.draft.name], (0, 0), editor.document.end)

    async def _save(self, drafts: list[TemplateDraft]) -> bool:
        for draft in drafts:
            if await off_loop(draft.would_replace_unseen_text):
                question = (
                    f"{draft.file} holds text that was not opened here. Replace it? "
                    "A copy will be kept beside it."
                )
                if not await self.app.push_screen_wait(Confirm("Save", question)):
                    return False
            copy = await off_loop(draft.save)
            kept = f" The old text is in {copy.name}." if copy else ""
            self.notify(f"Saved {draft.file}.{kept}")
        self._edited()
        return True

    @work(exclusive=True)
    async def action_save(self) -> None:
        with self.reporting_errors():
            await self._save([self.draft] if self.draft else [])

    @work(exclusive=True)
    async def action_try(self, section: str) -> None:
        task, agent, folder = (self._picker(name).value for name in ("task", "agent", "folder"))

        async def go() -> None:
            page = await self.shell.section(section)
            if section == "compare":
                page.compare_prompts(task, agent, folder)
            else:
                page.propose(replace(page.choice, task=task, agent=agent, prompts=folder))

        with self.reporting_errors():
            if not await self._save([self._drafts[name] for name in self.unsaved()]):
                return
            if not await off_loop(expanded(folder).is_dir):
                raise BadInput("There is nothing new to try yet. Change a template first.")
            self.app.call_later(go)


def _resolve(task: str, agent: str) -> Experiment:
    experiment = resolve(make_config(task, {"agents": [agent], "trials": 1}))
    if not experiment.entries[0].roles:
        raise BadInput(f"{agent} has no prompts. Choose an agent that asks a model.")
    return experiment


def _variables(name: str) -> list[str]:
    shipped = Prompts.shipped().sources.get(name, "")
    return [*declared(shipped, "needs"), *declared(shipped, "offers")]


def _purpose(name: str) -> str:
    shared = name in Prompts.shipped().sources and not _variables(name)
    return "Wording that several roles share" if shared else "A role's prompt"
