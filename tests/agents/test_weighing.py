"""The agents whose model weighs, and their control, in whole runs."""

import json
import zlib
from pathlib import Path

import numpy as np
import pytest

import llmpsrl
from llmpsrl.agents.prompted.guided.sampler import Luck
from llmpsrl.core.errors import BadInput
from llmpsrl.families.guessing.problem import word_marks
from llmpsrl.llm.model import MockCall
from llmpsrl.runs.config.resolve import resolve
from llmpsrl.runs.config.run_config import make_config
from llmpsrl.runs.events import Answered
from tests.loopback import Loopback
from tests.playing import play, resume, standard_error

GUIDED = "llm-psrl-guided"
LOCAL, HOSTED = "hf:some/model", "openai:gpt-6-luna"


def stating(weight_of):
    """A model that gives each option the weight `weight_of(option)`."""

    def model(request):
        options = request.values["options"]
        return {"weights": [{"option": each, "weight": weight_of(each)} for each in options]}

    return model


def entries(task, agents, models=None):
    return resolve(make_config(task, {"agents": agents, "models": models})).entries


def game(**parameters):
    lines = (f"{key} = {json.dumps(value)}" for key, value in parameters.items())
    Path("game.toml").write_text('family = "guessing"\n[parameters]\n' + "\n".join(lines))
    return "game.toml"


@pytest.mark.parametrize(
    ("task", "agents", "played"),
    [
        ("wordle", ["llm-prior", GUIDED], ["llm-prior", GUIDED, "no-model"]),
        ("wordle", ["no-model", "llm-prior"], ["no-model", "llm-prior"]),
        ("things", [GUIDED], [GUIDED, "no-model"]),
        ("support", [GUIDED], [GUIDED]),
        ("lock", ["llm-psrl"], ["llm-psrl"]),
        (
            "lock",
            ["llm-prior,explore=information"],
            ["llm-prior,explore=information", "no-model,explore=information"],
        ),
    ],
)
def test_the_control_joins_unasked_and_once(task, agents, played):
    assert [entry.agent for entry in entries(task, agents)] == played


@pytest.mark.parametrize(
    ("option", "models", "methods"),
    [
        ("", [LOCAL], ["scored"]),
        ("", [LOCAL, "mock"], ["scored", "scored"]),
        ("", [LOCAL, HOSTED], ["stated", "stated"]),
        (",weights=best", [LOCAL, HOSTED], ["scored", "stated"]),
        (",weights=stated", [LOCAL], ["stated"]),
    ],
)
def test_models_that_are_compared_weigh_alike_unless_told_otherwise(option, models, methods):
    found = entries("wordle", f"llm-prior{option}", models)
    assert [entry.weighing for entry in found] == [*methods, None]


def test_only_a_model_that_gives_its_probabilities_can_be_scored():
    with pytest.raises(BadInput, match="gpt-6-luna can only state them"):
        entries("wordle", "llm-prior,weights=scored", HOSTED)


def test_llm_prior_is_refused_where_the_rules_do_not_define_the_feedback():
    with pytest.raises(BadInput, match="does not fit"):
        entries("things", "llm-prior")


@pytest.mark.parametrize(
    ("task", "given"), [("lock", {}), ("bernoulli", {"means": [0.6, 0.4, 0.4, 0.4, 0.4]})]
)
def test_the_control_is_exact_psrl_where_the_rules_say_everything(task, given):
    control = play(task, "no-model", trials=60, episodes=8, set=given)
    exact = play(task, "psrl", trials=2000, episodes=8, set=given).totals()
    assert abs(control.totals().mean() - exact.mean()) < 3 * standard_error(control.totals())
    assert not control.of_kind(Answered)


def test_the_control_learns_nothing_from_prose():
    """Guessing 12 of 100 things without repeats misses 11.22 times on average."""
    totals = play("things", "no-model", trials=80).totals()
    assert abs(totals.mean() - 11.22) < 3 * standard_error(totals)


def test_equal_weights_play_exactly_as_the_control_on_a_short_list():
    task = game(secrets=["cat", "cot"], dictionary=["cut", "dog", "dot", "hat", "hot", "hut"])
    played = play(task, "llm-prior", stating(lambda option: 7), trials=30)
    assert played.totals(0).tolist() == played.totals(1).tolist()
    assert played.calls()


def test_equal_weights_play_exactly_as_the_control_where_only_a_sample_is_weighed():
    played = play("wordle", "llm-prior", stating(lambda option: 7), trials=10)
    assert played.totals(0).tolist() == played.totals(1).tolist()


def test_a_draw_from_a_weighed_sample_follows_its_weights():
    rng, weights, wins = np.random.default_rng(0), np.array([1.0, 1, 4]), np.zeros(3)
    for seed in range(3000):
        luck, sampled = Luck(rng.random(1), seed), np.zeros(3)
        sampled[luck.subset(3, 2)] = 1
        wins[luck.race(weights * sampled)] += 1
    heavy = 2 / 3 * 4 / 5
    assert wins / 3000 == pytest.approx([(1 - heavy) / 2, (1 - heavy) / 2, heavy], abs=0.025)


def test_a_model_that_reads_nothing_does_no_better_than_the_control():
    noise = stating(lambda option: zlib.crc32(option.encode()) % 100)
    played = play("wordle", "llm-prior", noise, trials=100)
    gain = played.totals(1) - played.totals(0)
    assert gain.mean() < 2 * standard_error(gain)


def test_a_weight_of_zero_costs_guesses_and_not_the_game():
    task = game(secrets=["dog"], dictionary=["cat", "cot"])
    played = play(task, "llm-prior", stating(lambda option: option != "dog"), trials=10)
    assert played.scores().reward.sum(axis=1).tolist() == [1] * 10


def test_unusable_weights_count_as_invalid_and_leave_all_equal():
    task = game(secrets=["cat", "cot"], dictionary=["cut", "dog", "dot"])
    report = llmpsrl.run(task, "llm-prior", models=stating(lambda option: 0), trials=8)
    assert report["llm-prior"].usage.invalid == report["llm-prior"].usage.calls == 24
    assert report["llm-prior"].totals.tolist() == report["no-model"].totals.tolist()


def test_one_model_gives_the_same_regret_behind_every_wire_format(monkeypatch):
    def answer(messages, schema, seed):
        options = json.loads(f"[{messages[-1][1].rpartition('Options: ')[2]}]")
        weights = [{"option": each, "weight": 1 + 9 * each.count("e")} for each in options]
        return json.dumps({"weights": weights})

    names = ["openai:gpt-6-luna", "anthropic:claude-haiku-5-5", "compat:test"]
    with Loopback(answer) as server:
        played = play("wordle", "llm-prior", list(map(server.spec, names)), trials=6)
    assert played.totals(0).tolist() == played.totals(1).tolist() == played.totals(2).tolist()
    assert not any(call.fault for entry in range(3) for call in played.calls(entry))
    assert played.totals(0).tolist() != played.totals(3).tolist()


def test_no_prompt_or_option_shows_which_words_are_secrets():
    words = ["brand", "fuzzy", "grand", "grant", "house", "plant", "slant", "vivid"]

    def transcript(secrets, secret):
        asked = []

        def model(request):
            asked.append((request.messages, json.dumps(request.schema)))
            values = request.values
            if "options" in values:
                return stating(lambda option: 1 + (option != secret) * 50)(request)
            if "situations" in values:
                return {"actions": [values["hypothesis"].split('"')[1]]}
            guess = values["steps"][0].action
            marks = word_marks(*(np.array([list(word)]).T for word in (secret, guess)))[:, 0]
            verdicts = [["absent", "elsewhere", "right"][mark] for mark in marks]
            return {
                "clues": [{"symbol": s, "verdict": v} for s, v in zip(guess, verdicts, strict=True)]
            }

        task = game(secrets=secrets, dictionary=words)
        assert play(task, GUIDED, model, trials=1, set={"secret": secret}).totals()[0] >= 1
        return asked

    first = transcript(["grant"], "grant")
    assert first == transcript(["fuzzy", "grant", "vivid"], "grant")
    assert first[0] == transcript(["house"], "house")[0]


def test_a_misread_clue_is_survived():
    """The first clue of every game is reported wrongly."""

    def model(request):
        reply = request.mock_answer(MockCall(np.random.default_rng(0), None, dict))
        if "clues" in reply and request.place.episode == 0:
            clue = reply["clues"][0]
            clue["verdict"] = "elsewhere" if clue["verdict"] == "absent" else "absent"
        return reply

    played = play("wordle", GUIDED, model, trials=12, episodes=14)
    assert played.scores().reward.sum() == 12


def test_trials_share_scores_and_a_resumed_run_does_not_pay_for_them_again():
    played = play("wordle", "llm-prior,weights=scored", trials=3)
    resume(played, trials=5)
    calls = [call for trial in range(5) for call in played.calls(0, trial)]
    assert [call.reply.usage.total > 0 for call in calls] == [True, False, False, False, False]
    assert json.loads(calls[-1].reply.text)["options"] > 6000


def test_information_beats_sampling_under_the_same_weights():
    played = play("lock", ["no-model", "no-model,explore=information"], trials=100)
    assert played.totals(1).mean() < played.totals(0).mean() - 0.3


def test_the_report_says_what_the_model_added_and_how_it_weighed():
    task = game(secrets=["hat"], dictionary=[f"{letter}at" for letter in "bcfmprsv"])
    knows = stating(lambda option: option == "hat")
    report = llmpsrl.run(task, "llm-prior", models=knows, trials=12)
    (comparison,) = [each for each in report.comparisons if each.kind == "control"]
    assert (comparison.second, comparison.verdict) == ("no-model", "better")
    assert f"the model improved on no-model (regret {comparison.difference:.2f}" in report.notes[0]
    assert any("are stated by the model" in note for note in report.notes)
    assert [result.to_json()["weights"] for result in report] == ["stated", None]


def test_the_report_says_when_the_model_was_never_called():
    report = llmpsrl.run("riverswim", "llm-prior", models=stating(len), trials=2, episodes=2)
    assert any("never called its model" in note for note in report.notes)
