import json
from dataclasses import replace

import numpy as np
import pytest

from llmpsrl.llm.model import OPTION, Scoring
from tests.llm.local.cases import SMALL, as_dicts, question
from tests.playing import play

pytestmark = pytest.mark.local


async def test_a_tree_gives_the_scores_of_separate_sequences(small, tokenizer):
    import torch
    from transformers import AutoModelForCausalLM

    from llmpsrl.families.task import load_task

    words = sorted(load_task("wordle", {})[0].loaded.problem.dictionary)[::20]
    scoring = Scoring(f"Word: {OPTION}", [*words, "a", "a b", "a b c"], ("\n",))
    request = replace(question("Name a word."), scoring=scoring)
    ours = np.array(json.loads((await small().complete(request)).text))

    model = AutoModelForCausalLM.from_pretrained(SMALL, dtype=torch.float32)
    prompt = tokenizer.apply_chat_template(as_dicts(request.messages), add_generation_prompt=True)
    checked, theirs = [*range(0, len(words), 15), -3, -2, -1], []
    for at in checked:
        reply = tokenizer.encode(scoring.replies()[at], add_special_tokens=False)
        with torch.inference_mode():
            logits = model(torch.tensor([prompt.input_ids + reply])).logits[0, -len(reply) - 1 : -1]
        theirs.append(float(logits.log_softmax(-1)[range(len(reply)), reply].sum()))
    assert np.ptp(ours[checked] - theirs) < 1e-3


def test_a_small_model_uses_a_hint():
    hints = {"It is an animal.": ["tiger", "horse"], "It is a fruit.": ["apple", "lemon"]}
    words = [*hints["It is an animal."], *hints["It is a fruit."], "chair", "which", "under"]
    task = {"hints": hints, "secrets": words, "dictionary": words}
    played = play("wordle", "llm-prior", f"hf:{SMALL}", trials=60, episodes=1, set=task)
    assert played.totals(0).mean() < played.totals(1).mean() - 0.15
