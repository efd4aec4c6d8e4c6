"""Outside text is shown as written, in every widget that shows any."""

import json
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from llmpsrl.core.text import printable
from llmpsrl.tui.background import off_loop
from llmpsrl.tui.widgets.changes import mark_changes
from tests.loopback import Http, Loopback
from tests.playing import play

NASTY = "[/ Q[s][a] \x1b[31m{{ x }}"
SHOWN = "[/ Q[s][a] [31m{{ x }}"
NAME = "[/]Q[s][b]"


def nasty_player(messages, schema, seed):
    every = {"hypothesis": f"h{NASTY}", "reason": f"r{NASTY}", "action": f"a{NASTY}"}
    every |= {"belief": f"b{NASTY}"}
    return json.dumps({key: every[key] for key in schema["properties"]})


def write_task(name, family, parameters):
    file = Path(f"{name}.toml")
    heading = f'family = "{family}"\nepisodes = 2\ndescription = {json.dumps("d" + NASTY)}\n'
    file.write_text(f"{heading}[parameters]\n{parameters}\n")
    return str(file)


async def shows_cleanly(person, *texts):
    await person.sees(*texts)
    assert "\x1b" not in "".join(person.lines)


async def test_in_a_game_its_replay_and_its_errors(open_app):
    Path("world.py").write_text(
        "class World:\n"
        f"    description = {'d' + NASTY!r}\n"
        "    episodes = 3\n"
        "    def __init__(self, rng): pass\n"
        "    def reset(self):\n"
        f"        return {'s' + NASTY!r}\n"
        "    def step(self, action):\n"
        f"        return {'o' + NASTY!r}, 0.0, True\n"
    )
    with Loopback(nasty_player) as server:
        server.faults.extend([None] * 3 + [Http(400, {"error": {"message": f"e{NASTY}"}})])
        async with open_app(size=(200, 50)) as person:
            await person.start_paused(task="world.py:World", model=server.spec(f"compat:{NAME}"))
            await person.step(3)
            await shows_cleanly(person, NAME, *(letter + SHOWN for letter in "dsahrb"))
            assert f"o{SHOWN}" in person.panel("transcript")
            await person.press("e")
            await shows_cleanly(person, f"b{SHOWN}", "Apply")
            person.screen.query_one("TextArea").insert("\x1bpasted")
            await shows_cleanly(person, "pasted")
            await person.press("escape")
            await person.press("space")
            await shows_cleanly(person, f"e{SHOWN}", "r resumes")
            await person.press("v", sees="frame 1")
            await person.press("end", "c", sees="Call to the updater")
            await shows_cleanly(person, f"a{SHOWN}")


async def test_in_forms_tables_titles_dialogs_and_toasts(open_app):
    arms = f"arms = {json.dumps(['[/]', 'Q[s][a]'])}\nmeans = [0.2, 0.8]"
    task = write_task("Q[s][b]", "bandit", arms)
    played = await off_loop(play, task, [f"llm-psrl,label={NAME}"], trials=2, out="runs/[b]x[i]")
    async with open_app(size=(140, 45)) as person:
        await person.press("3")
        await shows_cleanly(person, "Q[s][b]", NAME, "runs/[b]x[i]")
        await person.press("enter", sees="Findings")
        await shows_cleanly(person, NAME, "Findings Q[s][b]")
        await person.press("x")
        await person.enter("[b]y[i].json", sees="Wrote [b]y[i].json")
        await person.press("enter")
        await shows_cleanly(person, f"Trials of {NAME}")
        await person.press("enter", sees="frame 1")
        await shows_cleanly(person, "[/] ┄", "Q[s][a] ┄", f"d{SHOWN}", "Regret · Q[s][b]")
        await person.press("2", sees="Estimate")
        await person.press("t")
        await person.enter(NASTY)
        await shows_cleanly(person, f"'{SHOWN}' is neither")
        await person.enter(task, sees=f"▾ {task}")
        await person.press("m")
        await person.enter(f"mock,label={NAME},delay=0", sees=f"[x] mock,label={NAME}")
        await person.press("4", sees="Preview")
        person.screen.query_one("#folder").show("[b]z[i]")
        person.screen.select(task, "llm-psrl")
        await shows_cleanly(person, "[b]z[i]/llm-psrl/sampler.jinja", f"d{SHOWN}")
    assert played.reasons == []


def test_an_update_marks_what_it_added_and_what_it_dropped():
    old = 'rate "A": Beta(1, 1)\nrate "B": Beta(1, 1)\nThe door is certainly not locked.'
    marked = mark_changes(old, 'rate "A": Beta(1, 1)\nrate "B": Beta(2, 1)')
    assert marked.plain.split("\n") == [
        '  rate "A": Beta(1, 1)',
        '+ rate "B": Beta(2, 1)',
        "− The door is certainly not locked.",
    ]
    added = [marked.plain[s.start : s.end] for s in marked.spans if "success" in str(s.style)]
    assert added == ["+ ", "2"]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(*[st.text(alphabet='ab1." [/]\\\n\x1b\u202e界', max_size=40)] * 2)
def test_marking_changes_keeps_the_new_text_as_written(old, new):
    lines = printable(new).split("\n")
    marked = mark_changes(old, new).plain.split("\n")
    assert [line[2:] for line in marked[: len(lines)]] == lines
    assert all(line.startswith("− ") for line in marked[len(lines) :])
