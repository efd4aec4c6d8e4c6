"""Make the screenshots in docs/images by driving the real app: `python docs/screenshots.py`.

Blocks, lines and Braille dots are drawn as shapes and every character is placed on its own, so
the pictures line up whichever fonts a reader has.
"""

import asyncio
import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from html import escape
from pathlib import Path

from rich.cells import cell_len
from rich.segment import Segment
from textual._context import visible_screen_stack
from textual.pilot import Pilot

from llmpsrl.runs.config.run_config import make_config
from llmpsrl.tui.app import LlmpsrlApp, stop_runs
from llmpsrl.tui.state.game_choice import GameChoice
from llmpsrl.tui.themes import DARK, LIGHT

IMAGES = Path(__file__).resolve().parent / "images"
SEED = 14
WIDTH, HEIGHT, MARGIN = 9, 18, 10
FONTS = "ui-monospace,SFMono-Regular,Menlo,Consolas,'DejaVu Sans Mono',monospace"

Box = tuple[float, float, float, float]
"""Left, top, width and height, as shares of a cell."""

BLOCKS: dict[str, Box] = {
    "▀": (0, 0, 1, 0.5),
    "▔": (0, 0, 1, 0.125),
    "▐": (0.5, 0, 0.5, 1),
    **{block: (0, 1 - n / 8, 1, n / 8) for n, block in enumerate("▁▂▃▄▅▆▇█", 1)},
    **{block: (0, 0, n / 8, 1) for n, block in enumerate("▏▎▍▌▋▊▉", 1)},
}
ARMS = {"─": "lr", "│": "ud", "╭": "rd", "╮": "ld", "╰": "ru", "╯": "lu", "└": "ru"}
HEAVY_ARMS = {"━": "lr", "┃": "ud", "┏": "rd", "┓": "ld", "┗": "ru", "┛": "lu"}
BRAILLE_DOTS = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]


def shapes(character: str) -> list[Box] | None:
    """None for a character that is left to the font."""
    if character in BLOCKS:
        return [BLOCKS[character]]
    if arms := ARMS.get(character) or HEAVY_ARMS.get(character):
        thick = 3 if character in HEAVY_ARMS else 1
        w, h = thick / WIDTH, thick / HEIGHT
        x, y = 0.5 - w / 2, (HEIGHT // 2 - thick // 2) / HEIGHT
        each = {"l": (0, y, x + w, h), "r": (x, y, 1 - x, h), "u": (x, 0, w, y + h)}
        return [each.get(arm, (x, y, w, 1 - y)) for arm in arms]
    if 0 <= (bits := ord(character) - 0x2800) < 256:
        dots = (dot for bit, dot in enumerate(BRAILLE_DOTS) if bits >> bit & 1)
        return [(column / 2 + 0.1, row / 4 + 0.04, 0.3, 0.15) for column, row in dots]
    return None


def rectangle(column: int, row: int, box: Box) -> str:
    x, y = (column + box[0]) * WIDTH, (row + box[1]) * HEIGHT
    return f"M{x:.5g} {y:.5g}h{box[2] * WIDTH:.5g}v{box[3] * HEIGHT:.4g}H{x:.5g}z"


def placed(app: LlmpsrlApp) -> Iterator[tuple[int, int, Segment]]:
    visible_screen_stack.set(app._background_screens)
    for row, strip in enumerate(app.screen._compositor.render_strips()):
        column = 0
        for segment in strip.simplify():
            yield column, row, segment
            column += segment.cell_length


def to_svg(app: LlmpsrlApp) -> str:
    page = app.current_theme.background or "#000000"
    grounds: dict[str, str] = {}
    inks: dict[str, str] = {}
    texts = []
    for column, row, (text, style, _) in placed(app):
        colours = (style.color, style.bgcolor) if style else (None, None)
        ink, ground = (colour.get_truecolor().hex if colour else page for colour in colours)
        if style and style.reverse:
            ink, ground = ground, ink
        if ground != page:
            grounds[ground] = grounds.get(ground, "") + rectangle(
                column, row, (0, 0, cell_len(text), 1)
            )
        letters = []
        for character in text:
            if (boxes := shapes(character)) is not None:
                inks[ink] = inks.get(ink, "") + "".join(rectangle(column, row, b) for b in boxes)
            elif character != " ":
                letters.append((str(column * WIDTH), escape(character)))
            column += cell_len(character)
        if letters and style:
            across, symbols = zip(*letters, strict=True)
            look = ' font-weight="bold"' * bool(style.bold)
            look += ' font-style="italic"' * bool(style.italic)
            place = f'x="{" ".join(across)}" y="{row * HEIGHT + 14}"'
            texts.append(f'<text {place} fill="{ink}"{look}>{"".join(symbols)}</text>')
    paths = [f'<path fill="{fill}" d="{d}"/>' for fill, d in (*grounds.items(), *inks.items())]
    width, height = app.size.width * WIDTH + 2 * MARGIN, app.size.height * HEIGHT + 2 * MARGIN
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
            f'width="{width}" height="{height}" font-family="{FONTS}" font-size="15">',
            f'<rect width="{width}" height="{height}" rx="8" fill="{page}"/>',
            f'<g transform="translate({MARGIN} {MARGIN})">',
            '<g shape-rendering="crispEdges">',
            *paths,
            "</g>",
            *texts,
            "</g></svg>\n",
        ]
    )


async def until(pilot: Pilot[None], condition: Callable[[], object]) -> None:
    async with asyncio.timeout(120):
        while not condition():
            await pilot.pause(0.05)
    await pilot.pause(0.5)


def save(app: LlmpsrlApp, name: str) -> None:
    (IMAGES / f"{name}.svg").write_text(to_svg(app), encoding="utf-8")


async def game(pilot: Pilot[None], task: str, turns: int) -> None:
    play = pilot.app.screen
    play.propose(GameChoice("mock", task))
    play.start_game(SEED, paused=True)
    await until(pilot, lambda: play.state == "paused")
    for _ in range(turns):
        held = play.game.held
        play.game.step()
        while play.game.held in (held, None):
            await asyncio.sleep(0.01)
    await pilot.pause(0.5)


async def wordle(pilot: Pilot[None]) -> None:
    await game(pilot, "wordle", 13)


async def riverswim(pilot: Pilot[None]) -> None:
    await game(pilot, "riverswim", 45)


async def setup(pilot: Pilot[None]) -> None:
    form = await pilot.app.section("compare")
    models = ["openai:gpt-6-luna", "anthropic:claude-haiku-5-5"]
    form.fill(
        make_config("wordle", {"agents": ["llm-psrl", "psrl"], "models": models, "trials": 50})
    )
    await until(pilot, lambda: form.preview and form.preview.config.trials == 50)


async def results(pilot: Pilot[None]) -> None:
    form = await pilot.app.section("compare")
    agents = ["llm-psrl", "psrl", "greedy", "random"]
    form.fill(make_config("riverswim", {"agents": agents, "models": ["mock"]}))
    form.action_start()
    await until(pilot, lambda: pilot.app.started_runs and pilot.app.started_runs[0].over.is_set())
    await until(pilot, lambda: pilot.app.screen.standings.report.complete)


async def replay(pilot: Pilot[None]) -> None:
    await game(pilot, "wordle", 10)
    await pilot.app.replay(pilot.app.screen.game.run.folder)
    await until(pilot, lambda: getattr(pilot.app.screen, "recording", None))
    await pilot.press(*["right"] * 6, "c")


async def prompts(pilot: Pilot[None]) -> None:
    editor = await pilot.app.section("prompts")
    await until(pilot, lambda: editor.draft)


SHOTS = [
    ("wordle", wordle, (140, 45), DARK),
    ("wordle-small", wordle, (80, 24), LIGHT),
    ("riverswim", riverswim, (140, 42), DARK),
    ("setup", setup, (100, 28), DARK),
    ("results", results, (100, 30), DARK),
    ("replay", replay, (140, 45), LIGHT),
    ("prompts", prompts, (140, 36), DARK),
]


async def main() -> None:
    for name, scene, size, theme in SHOTS:
        app = LlmpsrlApp(pace=0)
        app.theme = theme.name
        async with app.run_test(size=size) as pilot:
            await until(pilot, lambda: pilot.app.pages)
            await scene(pilot)
            await pilot.pause(0.5)
            save(app, name)
            app.workers.cancel_all()
        stop_runs(app)


if __name__ == "__main__":
    # The set-up is pictured with two providers ready. Only the mock is ever started.
    os.environ.update(OPENAI_API_KEY="unused", ANTHROPIC_API_KEY="unused")
    os.environ.pop("NO_COLOR", None)
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        asyncio.run(main())
