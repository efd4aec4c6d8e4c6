import json
from pathlib import Path

import pytest

from llmpsrl import BadInput
from llmpsrl.families.task import load_task
from llmpsrl.runs.events import TrialEnded
from tests.playing import play, resume

CLEAN = (
    'complaint,fault,fix\nIt is dark.,"A fuse, blown.",New fuse.\nIt drips.,Löse Mutter.,Tighten.\n'
)
WORLD = """
def world(messages, role):
    said = messages[-1]["content"].rpartition("<adviser_message>")[2]
    return {"reply": "No.", "reason": "", "solved": "fuse" in said}
"""


def scenarios(text):
    Path("s.csv").write_bytes(text.encode())
    return load_task("support", {"scenarios": "s.csv"})[0].parameters


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN + "IT DRIPS.,Löse Mutter.,Tighten.\ncomplaint,fault,fix\n,,\n",
        'My cases\n\nID; Fix ;"Fault";Complaint;\n2;Tighten.;Löse Mutter.;It drips.;\n'
        "1;New fuse.;A fuse, blown.; It is dark. ;\n",
        CLEAN.replace(",", "\t").replace("\t ", ", "),
    ],
    ids=range(4),
)
def test_scenarios_as_a_spreadsheet_saves_them_give_the_clean_files(saved):
    assert scenarios(saved) == {
        "scenarios": [
            {"complaint": "It drips.", "fault": "Löse Mutter.", "fix": "Tighten."},
            {"complaint": "It is dark.", "fault": "A fuse, blown.", "fix": "New fuse."},
        ]
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace('"', ""), "line 2 has more cells than the header"),
        (CLEAN.replace("New fuse.", '"New fuse.'), "line 2: unexpected end of data"),
        (CLEAN.replace("Tighten.", ""), "line 3 .*: the fix is empty"),
        (CLEAN.replace("fix", "remedy"), "no header row with the columns complaint, fault, fix"),
        (CLEAN.replace("fault", "fix"), "two columns 'fix'"),
        ("complaint,fault,fix\n", "no rows under its header"),
    ],
    ids=range(6),
)
def test_faulty_scenarios_name_the_line(text, cause):
    with pytest.raises(BadInput, match=cause):
        scenarios(text)


def test_every_shipped_scenario_is_played_once_and_is_said_to_be_model_written():
    played = play("support", ["naive"], trials=30, episodes=1)
    assert len({ended.truth for ended in played.of_kind(TrialEnded)}) == 30
    assert "model-written" in load_task("support", {})[0].loaded.traits.caveats[-1]


def test_the_world_stays_on_one_model_and_is_billed_apart_while_agents_models_vary(cli):
    scenarios(CLEAN)
    agent = 'def {0}(messages): return \'{{"action": "Try a {0}."}}\'\n'
    Path("m.py").write_text(WORLD + agent.format("fuse") + agent.format("nap"))
    models = ["python:m.py:fuse", "python:m.py:nap"]
    options = {"trials": 2, "episodes": 3, "set": {"scenarios": "s.csv"}}
    played = play("support", ["naive"], models, world_model="python:m.py:world", **options)
    for entry, name in enumerate(("fuse", "nap")):
        for call in played.calls(entry):
            own = call.place.role == "actor"
            assert call.reply.served_model == (name if own else "world")
            prompt = json.dumps(call.messages)
            assert ("Tighten." in prompt or "New fuse." in prompt) == (call.place.role == "judge")
            assert ("blown" in prompt or "Mutter" in prompt) != own
    assert (played.totals(0).tolist(), played.totals(1).tolist()) == ([0, 0], [3, 3])
    results = cli("report", played.folder, "--json").json["results"]
    assert [result["calls"] for result in results] == [2, 6]


def test_the_world_is_the_first_real_model_unless_one_is_named():
    Path("m.py").write_text(WORLD.replace('"reply"', '"action": "Hm.", "reply"'))
    played = play("support", ["naive"], ["mock", "python:m.py:world"], trials=1, episodes=1)
    served = {call.place.role: call.reply.served_model for call in played.calls(entry=0)}
    assert served == {"actor": "mock", "judge": "world", "world": "world"}


def test_a_judge_that_fails_stops_the_run_and_costs_the_agent_nothing():
    Path("m.py").write_text("def world(messages): return 'Hm.'")
    stopped = play("support", ["naive"], judge_model="python:m.py:world", trials=1, episodes=2)
    assert "no usable reply as the judge" in stopped.reasons[0]
    assert len(stopped.totals()) == 0
    Path("m.py").write_text(WORLD)
    assert resume(stopped).scores().abandoned.tolist() == [0]
