from pathlib import Path

import pytest

from llmpsrl.core.errors import BadInput
from llmpsrl.runs.config.resolve import resolve
from llmpsrl.runs.config.run_config import make_config
from llmpsrl.runs.earlier import config_like, reuse
from tests.playing import play

GIVEN = {"agents": ["llm-psrl", "naive", "psrl"], "trials": 2, "episodes": 2, "seed": 3}


def test_a_plan_like_an_experiment_designs_the_same_one():
    agents = ["llm-psrl,sampler=exact", "psrl"]
    given = {**GIVEN, "agents": agents, "models": ["mock,delay=1"], "set": {"states": 4}}
    first = resolve(make_config("riverswim", given))
    again = resolve(config_like(first))
    assert again.model_dump(exclude={"created"}) == first.model_dump(exclude={"created"})


def test_a_task_that_is_not_shipped_must_be_named_and_unchanged():
    file = Path("mine.toml")
    file.write_text('family = "bandit"\ndescription = "Then."\nparameters.means = [0.1, 0.2]')
    experiment = resolve(make_config(file, GIVEN))
    with pytest.raises(BadInput, match="not a shipped task"):
        config_like(experiment)
    assert config_like(experiment, "mine.toml").seed == 3
    file.write_text(file.read_text().replace("Then", "Now"))
    with pytest.raises(BadInput, match="no longer"):
        config_like(experiment, "mine.toml")


def test_only_a_run_of_the_same_instances_stands_in_for_the_default_prompts():
    Path("new").mkdir()
    Path("new/sampler.jinja").write_text("{{ description }} {{ belief }}")
    earlier = play("lock", **GIVEN).folder
    config = make_config("lock", {**GIVEN, "prompts": ["default", "new"]})
    rest, folder = reuse(config)
    assert (folder, rest.prompts, rest.agents) == (earlier, ("new",), ("llm-psrl", "psrl"))
    for change in (
        {"seed": 4},
        {"trials": 3},
        {"set": {"length": 2}},
        {"models": ("mock,delay=1",)},
    ):
        other = config.model_copy(update=change)
        assert reuse(other) == (other, None)
