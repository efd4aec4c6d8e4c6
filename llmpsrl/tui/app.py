"""The application: its four sections, its themes, and the runs that it is playing."""

import asyncio
import importlib
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, cast

from textual import events, work
from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen

from llmpsrl.core.errors import LlmpsrlError
from llmpsrl.core.text import printable
from llmpsrl.tui import themes
from llmpsrl.tui.background import off_loop
from llmpsrl.tui.screens.page import SECTIONS, Page, documented
from llmpsrl.tui.screens.welcome import FirstFrame

if TYPE_CHECKING:
    from llmpsrl.tui.state.background_run import BackgroundRun

_USER_INPUT = (events.Key, events.MouseDown, events.MouseScrollDown, events.MouseScrollUp)


class LlmpsrlApp(App[None]):
    TITLE = "llmpsrl"
    # Textual fails on text that is wrapped to no width, as in a very narrow window.
    CSS = "Static, Button { min-width: 8; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        *(
            Binding(f"{n},f{n + 1}", f"section('{name}')", name.title(), False, tooltip=purpose)
            for n, (name, (_, purpose)) in enumerate(SECTIONS.items(), 1)
        ),
        Binding("question_mark,f1", "help", "Help", tooltip="Show the keys"),
        Binding("ctrl+t", "swap_theme", "Theme", show=False, tooltip="Swap light and dark"),
        Binding("q,ctrl+c", "quit", "Quit", tooltip="Stop all runs, resumably, and leave"),
        Binding("ctrl+q", "quit", show=False, priority=True),
    ]

    def __init__(self, view: Path | None = None, *, pace: float = 1.0) -> None:
        """`pace` scales every pause and animation of a game. At 0 there are none."""
        super().__init__()
        self.HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]
        self.VERTICAL_BREAKPOINTS = [(0, "-short"), (36, "-tall")]
        self.pace = pace
        self.started_runs: list[BackgroundRun] = []
        self.pages: dict[str, Page] = {}
        """The first screen of each section that has been opened."""
        self._view = view
        self._first_frame = FirstFrame()
        for theme in (themes.DARK, themes.LIGHT):
            self.register_theme(theme)
        self.theme = themes.terminal_theme().name

    def get_default_screen(self) -> Screen[None]:
        return Screen() if self._view else self._first_frame

    def get_theme_variable_defaults(self) -> dict[str, str]:
        return {"faint": "#808080", **themes.DARK.variables}

    def on_mount(self) -> None:
        # Starting a worker process needs a real descriptor, which Textual's replacement for the
        # stream lacks. Textual restores the terminal's stream when it ends.
        self._quiet = sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115
        self.call_after_refresh(self._load)

    def on_unmount(self) -> None:
        self._quiet.close()

    @work
    async def _load(self) -> None:
        if self._view:
            await self.open_section("runs", view=self._view)
            return
        page = await self.open_section("play")
        page.take_early_keys(self._first_frame.early_keys)

    async def open_section(self, name: str, **arguments: Any) -> Page:
        """Show a section as it was left. Its code is imported, off the loop, on first use."""
        module, screen = SECTIONS[name][0].split(".")
        code = await off_loop(importlib.import_module, f"llmpsrl.tui.screens.{module}")
        if name not in self.pages:
            self.pages[name] = cast(Page, getattr(code, screen)(**arguments))
            self.add_mode(name, lambda: self.pages[name])
        await self.switch_mode(name)
        return self.pages[name]

    async def action_section(self, name: str) -> None:
        """Not a worker, so that later keys wait for the new section and go to it."""
        if self.pages:
            await self.open_section(name)

    async def replay(self, folder: Path, *, playing: bool = False) -> None:
        """Open the first trial of a run over the current screen."""
        code = await off_loop(importlib.import_module, "llmpsrl.tui.screens.replay")
        await self.push_screen(code.ReplayScreen(folder, playing=playing))

    async def section(self, name: str) -> Any:
        """Show a section's first screen, whatever was open over it. Use `call_later` for this."""
        page = await self.open_section(name)
        while self.screen is not page:
            await self.pop_screen()
        return page

    def started_run(self, folder: Path) -> "BackgroundRun | None":
        """The latest `BackgroundRun` that this app has started in a folder, if any."""
        for run in reversed(self.started_runs):
            if run.folder and run.folder.resolve() == folder.resolve():
                return run
        return None

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, _USER_INPUT):
            # A worker may just have opened a screen, whose widgets do not exist yet.
            while self.is_running and not self.screen.is_mounted:
                await asyncio.sleep(0.005)
            if not self.is_running:
                # The app is closing, and its screens are being removed.
                return
        await super().on_event(event)

    def notify(self, message: str, **options: Any) -> None:
        super().notify(printable(message), **{**options, "markup": False})

    def action_swap_theme(self) -> None:
        self.theme = (themes.LIGHT if self.current_theme.dark else themes.DARK).name

    async def action_command_palette(self) -> None:  # type: ignore[override]
        """Textual's palette has a fixed id, which clashes with one open in another section."""
        from llmpsrl.tui.widgets.dialogs import Palette

        if not isinstance(self.screen, Palette):
            await self.push_screen(Palette())

    def action_help(self) -> None:
        from llmpsrl.tui.widgets.dialogs import Read

        if isinstance(self.screen, Page):
            self.push_screen(Read("Help", self.screen.help_text()))

    async def action_quit(self) -> None:
        from llmpsrl.tui.widgets.dialogs import Confirm

        unsaved = [what for page in self.pages.values() for what in page.unsaved()]
        if not unsaved:
            self.exit()
        elif not isinstance(self.screen, Confirm):
            question = f"Your changes to {', '.join(unsaved)} are not saved. Quit and lose them?"
            self.push_screen(Confirm("Quit", question), lambda sure: self.exit() if sure else None)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        """The palette lists the key bindings, so that the two always agree."""
        if not isinstance(screen, Page):
            return
        for owner in (screen, self):
            for binding in documented(owner):
                if owner.check_action(binding.action, ()):
                    run = partial(owner.run_action, binding.action)
                    yield SystemCommand(binding.description, binding.tooltip, run)


_SECONDS_TO_STOP = 1.0


def open_tui(view: Path | None = None) -> None:
    """`view` is a run to replay."""
    app = LlmpsrlApp(view)
    try:
        app.run()
    finally:
        for line in stop_runs(app):
            print(printable(line))
    if app.return_code:
        sys.exit(app.return_code)


def stop_runs(app: LlmpsrlApp) -> list[str]:
    """Stop every run that is still playing, and return a line on each that is unfinished."""
    playing = [run for run in app.started_runs if run.playing]
    if not playing:
        return []
    from llmpsrl.runs.store.reader import RunReader
    from llmpsrl.runs.store.remaining import cost_to_finish, how_to_resume

    for run in playing:
        run.stop()
    lines = []
    for run in playing:
        with suppress(KeyboardInterrupt):
            if not run.over.wait(_SECONDS_TO_STOP):
                print("Waiting for replies that are already paid for. Ctrl-C abandons them.")
                run.over.wait()
        if run.folder:
            with suppress(LlmpsrlError), RunReader.open(run.folder) as stored:
                if cost_to_finish(stored).trials:
                    lines.append(f"Stopped. {how_to_resume(stored)}")
    return lines
