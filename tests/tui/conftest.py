"""Drive the app as a person would: press keys, and read what is on the screen."""

import asyncio
import time
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest
from textual import events
from textual.widgets import Static

from llmpsrl.tui.app import LlmpsrlApp, stop_runs


class Person:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app
        self.last_lines = []

    @property
    def screen(self):
        return self.app.screen

    @property
    def lines(self):
        return [strip.text for strip in self.screen._compositor.render_strips()]

    @property
    def text(self):
        """The screen, with each run of spaces and line ends as one space."""
        return " ".join(" ".join(self.lines).split())

    def panel(self, name):
        (body,) = self.screen.query_one(f"#{name}").children
        return (body.content if isinstance(body, Static) else body.render()).plain

    async def until(self, condition, seconds=30):
        deadline = time.monotonic() + seconds
        while not condition():
            assert self.app.is_running, "the app has closed"
            if time.monotonic() > deadline:
                pytest.fail("\n".join(["Gave up waiting at this screen:", *self.lines]))
            await asyncio.sleep(0.03)

    async def sees(self, *texts):
        await self.until(lambda: all(map(self.text.__contains__, texts)))

    async def settled(self):
        """Wait until the screen has nothing left to lay out or to draw."""
        screen = self.screen

        def busy():
            queued = any(node.message_queue_size for node in screen.walk_children(with_self=True))
            return queued or screen._callbacks or screen._dirty_widgets or screen._layout_required

        await self.pilot.pause(0)
        while busy():
            await self.pilot.pause(0.01)

    async def press(self, *keys, sees=None):
        """A key rises from the focused widget to the app, which acts on it only then.

        Following it there, queue by queue, keeps the next key from overtaking it on a busy machine.
        """
        for key in keys:
            await self.until(lambda: self.screen.is_mounted)
            route = [self.app, *(self.app.focused or self.screen).ancestors_with_self]
            self.hammer(key)
            for node in route:
                reached = asyncio.Event()
                node.call_later(reached.set)
                while node.is_running and not reached.is_set():
                    await asyncio.sleep(0.001)
        if sees:
            await self.sees(sees)

    def hammer(self, *keys):
        """All at once, as when a key is held down or the terminal lags."""
        for key in keys:
            self.app.post_message(events.Key(key, key if len(key) == 1 else None))

    async def enter(self, text, sees=None):
        """Put text in the dialog's field and accept it."""
        await self.until(lambda: self.screen.is_modal and self.screen.query("Input"))
        # A dialog takes its own focus as it is mounted, which would undo ours.
        await self.until(lambda: self.screen.is_mounted)
        field = self.screen.query("Input").first()
        field.value = text
        self.screen.set_focus(field)
        await self.until(lambda: field.has_focus)
        dialog, fault = self.screen, self.screen.query_one("#fault")
        await self.press("enter")
        # The text is checked in a thread. Until then, the dialog would take the next key.
        await self.until(lambda: self.screen is not dialog or "✗" in str(fault.content))
        if sees:
            await self.sees(sees)

    async def start_paused(self, seed=7, secret=None, **choice):
        play = self.screen
        play.propose(replace(play.choice, **choice))
        play.start_game(seed, secret, paused=True)
        await self.until(lambda: play.state == "paused" and play.game.held)

    async def step(self, turns=1):
        game = self.screen.game
        for _ in range(turns):
            held = game.held
            game.step()
            await self.until(lambda h=held: game.held not in (h, None) or game.run.over.is_set())
        self.screen._tick()
        await self.pilot.pause(0)


@pytest.fixture
def open_app():
    @asynccontextmanager
    async def opened(view=None, size=(80, 24), pace=0):
        app = LlmpsrlApp(view, pace=pace)
        try:
            async with app.run_test(size=size, notifications=True) as pilot:
                person = Person(pilot)
                await person.sees("Help")
                yield person
                app.workers.cancel_all()
        finally:
            last_lines = stop_runs(app)
        person.last_lines = last_lines

    return opened
