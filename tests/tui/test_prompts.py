import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from llmpsrl.core.errors import BadInput
from llmpsrl.llm.prompts.templates import Prompts
from llmpsrl.runs.store.folders import past_runs
from llmpsrl.runs.store.reader import RunReader
from llmpsrl.tui.background import off_loop
from llmpsrl.tui.state.drafts import TemplateDraft
from tests.playing import play

SAMPLER = Path("my-prompts/llm-psrl/sampler.jinja")
MINE = 'Mine: {"ok": 1} $5 {{ description }} {{ cache_point }} {{ belief }}\n'


async def write(person, text):
    await person.until(lambda: getattr(person.screen, "draft", None))
    editor = person.screen.query_one("TextArea")
    editor.replace(text, (0, 0), editor.document.end)
    await person.sees("unsaved")


async def test_new_prompts_are_previewed_saved_and_rerun_on_the_same_seeds(open_app):
    old = await off_loop(play, "lock", ["llm-psrl", "naive"], trials=2, seed=5, set={"length": 2})
    async with open_app(old.folder, size=(140, 45)) as person:
        await person.sees("Complete")
        await person.press("p", sees="You are opening a combination lock")
        await write(person, "{{ description }}\n{{ beleif }}")
        await person.sees("line 2: unknown variable 'beleif'")
        await write(person, MINE)
        await person.until(lambda: 'Mine: {"ok": 1} $5 You are' in person.panel("preview"))
        assert not SAMPLER.exists()
        await person.press("ctrl+r", sees="at no new cost")
        assert SAMPLER.read_text() == MINE
        await person.press("s", sees="Complete 6 of 6")
        await person.sees("llm-psrl · mock · default", "llm-psrl · mock · my-prompts")
    with RunReader.open(past_runs()[0].folder) as new:
        assert [entry.agent for entry in new.experiment().entries] == ["llm-psrl"]
        assert new.trial_events(0, 1)[-1].truth == old.trial_events(0, 1)[-1].truth
        assert new.calls(0, 0)[0].messages[0].text.startswith("Mine:")


async def test_nothing_is_lost_to_a_save_a_change_of_template_or_a_quit(open_app):
    async with open_app() as person:
        await person.press("4")
        await write(person, MINE)
        await person.press("ctrl+o")
        await person.enter("llm-psrl/planner", sees="planner.jinja")
        await person.press("q", sees="llm-psrl/sampler are not saved")
        await person.press("n", "ctrl+o")
        await person.enter("llm-psrl/sampler", sees="sampler.jinja ● unsaved")
        await person.sees("Mine:")
        SAMPLER.parent.mkdir(parents=True)
        SAMPLER.write_text("From another editor")
        await person.press("ctrl+s", sees="Replace it?")
        await person.press("n")
        assert SAMPLER.read_text() == "From another editor"
        await person.press("ctrl+s", sees="Replace it?")
        await person.press("y", sees="Saved")
        assert SAMPLER.read_text() == MINE
        assert SAMPLER.with_suffix(".jinja.1.bak").read_text() == "From another editor"
        await person.press("ctrl+g", sees="prompts my-prompts")
        await person.press("space", sees="The secret is")
    with RunReader.open(past_runs()[0].folder) as game:
        assert game.calls(0, 0)[0].messages[0].text.startswith("Mine:")


async def test_what_is_typed_while_another_template_opens_is_kept(open_app, monkeypatch):
    opening, typed, real = threading.Event(), threading.Event(), TemplateDraft.open

    def open_slowly(*arguments):
        opening.set()
        typed.wait(30)
        return real(*arguments)

    async with open_app() as person:
        await person.press("4", sees="sampler.jinja")
        monkeypatch.setattr(TemplateDraft, "open", open_slowly)
        await person.press("ctrl+o")
        await person.enter("llm-psrl/planner")
        await person.until(opening.is_set)
        await write(person, MINE)
        typed.set()
        await person.sees("planner.jinja")
        assert person.screen.unsaved() == ["llm-psrl/sampler"]


async def test_a_faulty_template_does_not_show_the_preview_of_another(open_app):
    SAMPLER.parent.mkdir(parents=True)
    SAMPLER.with_name("planner.jinja").write_text("{{ beleif }}")
    async with open_app() as person:
        await person.press("4", sees="Variables:")
        await person.press("ctrl+o")
        await person.enter("llm-psrl/planner", sees="unknown variable 'beleif'")
        assert not person.panel("preview")


def test_saves_that_overlap_all_succeed_and_make_no_copy(monkeypatch):
    def replace_slowly(file, target):
        time.sleep(0.05)
        return real(file, target)

    real = Path.replace
    monkeypatch.setattr(Path, "replace", replace_slowly)
    draft = TemplateDraft.open("llm-psrl/sampler", Path("my-prompts"), MINE)
    with ThreadPoolExecutor(4) as threads:
        assert not any(threads.map(TemplateDraft.save, [draft] * 4))
    assert [file.read_text() for file in SAMPLER.parent.iterdir()] == [MINE]


def test_a_users_file_is_edited_in_place_and_copied_once():
    own = Path("mine/sampler.txt")
    own.parent.mkdir()
    own.write_text(MINE)
    draft = TemplateDraft.open("llm-psrl/sampler", own.parent, "shipped")
    assert draft.text == MINE
    for version in ("A ", "B "):
        draft.text = version + MINE
        assert not draft.would_replace_unseen_text()
        draft.save()
    held = {file.name: file.read_text() for file in own.parent.iterdir()}
    assert held == {"sampler.txt": "B " + MINE, "sampler.txt.1.bak": MINE}
    assert Prompts.shipped().overridden(own.parent).sources["llm-psrl/sampler"] == "B " + MINE


def test_a_save_that_fails_keeps_the_draft_unsaved():
    Path("file").write_text("")
    draft = TemplateDraft.open("llm-psrl/sampler", Path("file"), "shipped")
    draft.text = MINE
    with pytest.raises(BadInput, match="Cannot write"):
        draft.save()
    assert draft.unsaved
