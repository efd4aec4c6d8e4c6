"""Requests for the tests of `hf:`, and transformers' own `generate` as the reference."""

from pathlib import Path

from llmpsrl.llm.model import Message, Request

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SYSTEM = "You answer questions about the world in one JSON object, briefly and in plain words."
ANSWER = {
    "type": "object",
    "properties": {"answer": {"type": "string"}, "sure": {"type": "boolean"}},
    "required": ["answer", "sure"],
    "additionalProperties": False,
}
ENDLESS = {"type": "array", "items": {"type": "boolean"}, "minItems": 1000}


def question(text, *, schema=ANSWER, max_tokens=16, seed=0, system=SYSTEM):
    return Request((Message("system", system), Message("user", text)), schema, max_tokens, seed)


def as_dicts(messages):
    return [{"role": role, "content": text} for role, text in messages]


def generate(model, tokenizer, request):
    """The greedy reply, one token a step, with the grammar as a mask and nothing else of ours."""
    import torch

    from llmpsrl.llm.local.chat import Chat

    chat = Chat("reference", tokenizer, [tokenizer.eos_token_id], model.config.vocab_size)
    grammar = chat.grammar(request.schema)
    prompt = tokenizer.apply_chat_template(
        as_dicts(request.messages), add_generation_prompt=True, return_tensors="pt"
    )
    length = prompt.input_ids.shape[1]

    def mask(tokens, scores):
        if tokens.shape[1] > length:
            assert grammar.consume_token(int(tokens[0, -1]))
        allowed = torch.frombuffer(bytearray(grammar.compute_logit_bias()), dtype=torch.uint8)
        return scores.masked_fill(allowed == 0, -torch.inf)

    tokens = model.generate(
        **prompt, logits_processor=[mask], max_new_tokens=request.max_tokens, do_sample=False
    )
    return tokenizer.decode(tokens[0, length:], skip_special_tokens=True)


def save_tiny_model(folder: Path, tokenizer, architecture="llama", **settings):
    """A two-layer model with random weights, large enough that attention decides its replies."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    shape = {
        "vocab_size": len(tokenizer),
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 8,
        "initializer_range": 0.3,
        "bos_token_id": tokenizer.bos_token_id,
        "eos_token_id": tokenizer.eos_token_id,
        "pad_token_id": tokenizer.pad_token_id,
    }
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **shape | settings))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model.eval()
