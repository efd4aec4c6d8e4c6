import json
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from llmpsrl.reports.report import load_report
from llmpsrl.runs.store.folders import past_runs
from llmpsrl.runs.store.reader import RunReader
from llmpsrl.tui.background import off_loop
from llmpsrl.tui.screens import consent
from llmpsrl.tui.screens import play as play_screen
from llmpsrl.tui.state import game_choice
from tests.loopback import Http, Loopback
from tests.playing import play, resume


def always(word, belief="Nothing yet."):
    def answer(messages, schema, seed):
        every = {"secret": word, "reason": "Because.", "action": word, "belief": belief}
        return json.dumps({key: every[key] for key in schema["properties"]})

    return answer


def test_the_first_frame_loads_nothing_heavy():
    heavy = "{'numpy', 'pydantic', 'jinja2', 'scipy', 'sqlite3', 'llmpsrl.runs'}"
    code = (
        "import sys, llmpsrl.cli, llmpsrl.tui.app as app; app.LlmpsrlApp(); "
        f"print({heavy} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout == "set()\n"


async def test_one_key_plays_a_game_whose_numbers_are_those_of_its_run(open_app):
    async with open_app() as person:
        await person.sees("The mock is not a language model", "OPENAI_API_KEY")
        assert not Path("runs").exists()
        await person.press("space", sees="The secret is")
        game = person.screen.game
        await person.until(game.run.over.is_set)
        await person.sees("Replay")
        report = load_report(game.run.folder)
        ours, exact = (f"{result.mean:g}" for result in report.results)
        await person.until(lambda: person.panel("score").split("\n")[1].endswith(f" {exact}"))
        assert person.panel("score").split("\n")[0].endswith(f" {ours}")
        await person.sees(
            f"seed {report.seeds[0]}",
            f"{report.bill.calls} calls · {report.bill.tokens:,} tokens",
            "mock, not a language model",
        )
        await person.press("n")
        await person.until(lambda: person.screen.game is not game)
        assert person.screen.game.trial.experiment.seed != report.seeds[0]


async def test_each_step_is_one_role_and_the_board_reads_without_colour(open_app):
    with Loopback(always("geese", "It ends in SE.")) as server:
        async with open_app() as person:
            await person.start_paused(secret="those", model=server.spec())
            await person.sees("sampler is next", "2,050 words still possible", "secret THOSE")
            assert not server.requests
            await person.press("right", sees="planner is next")
            await person.sees("G? E? E? S? E?")
            await person.press("right", sees="updater is next")
            await person.sees("G E E S✓ E✓", "A S✓ D F · H", "Because.", "cost unknown")
            await person.press("right", sees="+ It ends in SE.")
            assert len(server.requests) == 3
            assert not any("those" in str(request.body) for request in server.requests)
            assert "contradicts" not in person.text
            await person.step(2)
            await person.sees("GEESE ! contradicts earlier clues")
            await person.press("space", sees="Not solved in 6 guesses")


async def test_a_drawn_secret_is_hidden_until_the_game_ends(open_app):
    truth = (await off_loop(play, "wordle", trials=1, seed=7)).trial_events()[-1].truth
    with Loopback(always("fuzzy")) as server:
        async with open_app() as person:
            await person.start_paused(seed=7, model=server.spec())
            await person.step(16)
            await person.sees("Guess 6 of 6")
            assert truth.split('"')[1] not in person.text.lower()
            await person.press("right", sees=truth)


async def test_a_typed_secret_is_checked_then_played(open_app):
    async with open_app() as person:
        await person.press("s")
        await person.enter("zzzzz", sees="✗ The secret 'zzzzz' is not in the dictionary")
        await person.enter("Dread", sees='The secret is "dread"')


async def test_an_edited_belief_is_used_marked_and_kept_out_of_comparisons(open_app):
    async with open_app() as person:
        await person.start_paused(secret="dread")
        await person.press("e", sees="The agent goes on from this text")
        editor = person.screen.query_one("TextArea")
        editor.text = " "
        await person.press("ctrl+s", sees="The belief is empty")
        editor.text = "\n".join(f'position {i} is "{c}"' for i, c in enumerate("dread", 1))
        await person.press("ctrl+s", sees="Belief edited")
        await person.until(lambda: not person.screen.is_modal)
        await person.press("space", sees="Solved in 1 guess")
        await person.sees("Edited")
        run = person.screen.game.run
        await person.until(run.over.is_set)
    assert load_report(run.folder).results[0].trials == 0


async def test_a_key_in_the_environment_is_offered_and_spends_only_after_a_press(
    open_app, monkeypatch
):
    with Loopback(always("crane")) as server:
        monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        async with open_app() as person:
            await person.sees("openai:gpt-6-luna", "costs money", "at $5")
            person.screen.take_early_keys(["space"])
            await person.pilot.pause(0.1)
            assert person.screen.state == "idle"
            assert not server.requests
            await person.press("space")
            await person.until(lambda: server.requests)


def test_a_paid_model_in_one_role_is_not_offered_as_the_free_mock():
    choice = game_choice.GameChoice("mock", agent="llm-psrl,sampler.model=openai:gpt-6-luna")
    assert "costs money" in choice.introduce().plain
    assert (choice.is_mock, choice.model_names) == (False, "mock + openai:gpt-6-luna")


async def test_a_missing_key_is_named_and_the_model_stays_as_it_was(open_app):
    async with open_app() as person:
        await person.press("m", sees="set ANTHROPIC_API_KEY")
        await person.press("down", "enter", sees="openai:gpt-6-luna needs a key")
        await person.press("escape", sees="model mock")


async def test_a_download_is_sized_and_waits_for_a_yes(open_app, monkeypatch):
    monkeypatch.setattr(consent, "check_models", lambda experiment: None)
    monkeypatch.setattr(consent, "download_size", lambda model: 6_200_000_000)
    async with open_app() as person:
        person.screen.propose(game_choice.GameChoice("hf:some/model"))
        await person.press("space", sees="Download it (6.2 GB)?")
        await person.press("enter", sees="model hf:some/model")
        assert not person.app.started_runs


async def test_waits_bad_replies_and_a_failure_show_and_the_game_resumes(open_app):
    with Loopback(always("crane")) as server:
        busy = Http(429, {"error": {"message": "Slow [/down]"}}, {"retry-after": "1"})
        server.faults.extend([busy, None, "empty", "no-credit"])
        async with open_app() as person:
            await person.start_paused(secret="crane", model=server.spec())
            await person.press("space", sees="Retry 1 in")
            await person.press("question_mark", sees="On this screen")
            await person.press("question_mark", sees="r resumes")
            await person.press("r", sees="Cap on the whole run")
            await person.press("enter", sees="Solved in 1 guess")
            await person.sees("3 calls")
    assert len(server.requests) == 5


async def test_quitting_during_a_call_is_prompt_and_resumable(open_app):
    with Loopback(always("crane")) as server:
        server.faults.extend([None, "hang"])
        async with open_app() as person:
            await person.start_paused(secret="crane", model=server.spec())
            await person.press("space")
            await person.until(lambda: len(server.requests) == 2)
            run = person.screen.game.run
            await person.press("q")
        assert run.over.is_set()
        assert person.last_lines[0].endswith(f"llmpsrl resume {run.folder}")
        assert (await off_loop(resume, run.folder)).totals().tolist() == [0]
        assert len(server.requests) == 3


async def test_every_kind_of_task_has_its_board(open_app):
    async with open_app(size=(160, 50)) as person:
        await person.press("t")
        await person.enter("bernoulli", sees="task bernoulli")
        await person.start_paused()
        await person.step(14)
        trial = person.screen.game.trial
        rows = [line.split() for line in (line[:70] for line in person.lines) if "━" in line]
        assert sum(int(row[-3]) for row in rows) == 5
        assert trial.exact in person.panel("exact")

        await person.start_paused(task="riverswim")
        await person.step(7)
        trial = person.screen.game.trial
        visits = sum(step.sketch["to"] == 0 for step in trial.steps)
        await person.sees(f"{visits} visit", "1.6 ▶")
        assert sum(line[:70].count("●") for line in person.lines) == 2

        await person.start_paused(task="support", agent="reflexion")
        await person.step(3)
        assert person.screen.game.trial.last_step.action in person.panel("transcript")


async def test_agents_that_take_no_turns_are_refused_and_exact_roles_call_nothing(open_app):
    async with open_app() as person:
        await person.press("a")
        await person.enter("psrl", sees="takes no turns to watch")
        await person.enter("llm-psrl,sampler=exact,planner=exact", sees="a agent")
        await person.until(lambda: not person.screen.is_modal and "planner=exact" in person.text)
        await person.press("space", sees="Replay")
        await person.sees("0 calls", "no model")


async def test_tiles_turn_over_one_by_one(open_app):
    async with open_app(pace=1) as person:
        await person.start_paused(secret="crane")
        person.screen.game.edit_belief(
            "\n".join(f'position {i} is "{c}"' for i, c in enumerate("crane", 1))
        )
        await person.step(1)
        await person.press("right")
        await person.until(lambda: "C✓ R✓" in person.text and "N✓ E✓" not in person.text)
        await person.sees("C✓ R✓ A✓ N✓ E✓ found")


@pytest.mark.skipif(os.name == "nt", reason="uses POSIX permissions")
async def test_a_shipped_recording_is_offered_and_left_untouched(open_app, monkeypatch):
    demo = (await off_loop(play, "lock", trials=1, out="demo")).folder
    monkeypatch.setattr(play_screen, "DEMO", demo)
    before = {file: file.read_bytes() for file in demo.iterdir()}
    demo.chmod(stat.S_IRUSR | stat.S_IXUSR)
    try:
        async with open_app() as person:
            await person.sees("watch a recording")
            await person.press("d", sees="Solved in")
    finally:
        demo.chmod(stat.S_IRWXU)
    assert {file: file.read_bytes() for file in demo.iterdir()} == before
    assert not past_runs()


async def test_the_palette_the_mouse_and_the_themes(open_app):
    async with open_app() as person:
        await person.press("ctrl+t")
        assert not person.app.current_theme.dark
        await person.press("ctrl+p", *"step", sees="Let one role take its turn")
        await person.until(lambda: "Choose the model" not in person.text)
        await person.press("enter", sees="paused")
        folder = person.screen.game.run.folder
        await person.pilot.click("SectionBar", offset=(person.lines[0].index("Runs"), 0))
        await person.sees(str(folder))
    with RunReader.open(folder) as run:
        assert run.calls(0, 0) == []


async def test_no_window_is_too_small(open_app):
    async with open_app() as person:
        await person.start_paused()
        await person.step(3)
        for key, shown in [("1", "paused"), ("2", "Estimate"), ("4", "Preview"), ("f1", "Help ─")]:
            await person.press(key, sees=shown)
            for size in [(40, 12), (3, 2), (80, 24)]:
                await person.pilot.resize_terminal(*size)
            await person.sees(shown)


async def test_a_game_shows_its_hint_and_weights_and_hides_its_control(open_app):
    async with open_app(size=(160, 45)) as person:
        await person.start_paused(task="wordle-themes", agent="llm-prior")
        await person.step(2)
        trial = person.screen.game.trial
        await person.sees(trial.scene["hint"], "Likeliest of 40 drawn from")
        assert trial.scene["hint"].startswith("The secret is")
        assert [step.entry for step in trial.steps] == [0]
