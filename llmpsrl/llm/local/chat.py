"""A model's text form: messages to tokens through its chat template, and a schema to a grammar."""

import json
import re
import secrets
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import llguidance.hf
from jinja2 import TemplateError
from llguidance import LLMatcher

from llmpsrl.core.text import shorten
from llmpsrl.llm.model import Message, ProviderStopped

TEMPLATE_DATE = datetime(2026, 1, 1)
"""The date that chat templates see as today, so that replies do not change from day to day."""

JSON_LAYOUT: Any = {
    "whitespace_flexible": False,
    "item_separator": ", ",
    "key_separator": ": ",
    "coerce_one_of": True,
}


class Chat:
    def __init__(
        self, source: str, tokenizer: Any, end_tokens: list[int], vocabulary_size: int
    ) -> None:
        self._source = source
        self._tokenizer = tokenizer
        self._template = _with_fixed_date(tokenizer.get_chat_template())
        self._added = set(tokenizer.added_tokens_decoder)
        self._special = set(tokenizer.all_special_ids)
        self._mark = secrets.token_hex(16)
        self.end_tokens = list(dict.fromkeys(end_tokens))
        self._vocabulary = llguidance.hf.from_tokenizer(
            tokenizer, n_vocab=max(vocabulary_size, len(tokenizer)), eos_token=self.end_tokens
        )

    def encode(self, messages: Sequence[Message]) -> list[int]:
        """The prompt's tokens. Only the template can write a control token."""
        prompt, spans = self._render(messages)
        encoded = self._tokenizer(
            prompt, add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )
        tokens: list[int] = []
        for token, (start, end) in zip(encoded.input_ids, encoded.offset_mapping, strict=True):
            if self._is_control(token) and any(start < b and a < end for a, b in spans):
                tokens += self._vocabulary.greedy_tokenize(prompt[start:end])
            else:
                tokens.append(token)
        return tokens

    def encode_replies(self, replies: list[str]) -> list[list[int]]:
        encoded = self._tokenizer(replies, add_special_tokens=False, split_special_tokens=True)
        tokens: list[list[int]] = encoded.input_ids
        return tokens

    def decode(self, tokens: list[int]) -> str:
        text_tokens = [token for token in tokens if token not in self.end_tokens]
        return self._vocabulary.decode_str(text_tokens)

    def grammar(self, schema: Mapping[str, Any]) -> LLMatcher:
        """A fresh matcher for one reply."""
        grammar = LLMatcher.grammar_from_json_schema(
            json.dumps(schema, default=dict), overrides=JSON_LAYOUT
        )
        matcher = LLMatcher(self._vocabulary, grammar, log_level=0)
        self.check(matcher)
        return matcher

    def check(self, matcher: LLMatcher) -> None:
        if matcher.is_error():
            cause = shorten(matcher.get_error().partition("\n")[0], 160)
            raise ProviderStopped(
                f"hf:{self._source} cannot enforce the reply's schema ({cause}). "
                "Simplify the schema, or use another provider."
            )

    def _is_control(self, token: int) -> bool:
        if token not in self._added:
            return False
        return token in self._special or self._vocabulary.is_special_token(token)

    def _render(self, messages: Sequence[Message]) -> tuple[str, list[tuple[int, int]]]:
        """The prompt, and where in it the messages' own text lies.

        The template sees marks in place of the text, since some obey commands that they find there.
        """
        texts = [message.text.encode(errors="replace").decode() for message in messages]
        marked = [
            Message(message.role, self._marked(text, index))
            for index, (message, text) in enumerate(zip(messages, texts, strict=True))
        ]
        marks = {str(index) for index, text in enumerate(texts) if text.strip()}
        for turns in (marked, _without_system_role(marked)):
            try:
                pieces = re.split(rf"{self._mark}(\d+);", self._apply_template(turns))
            except TemplateError as error:
                fault = shorten(str(error), 160)
                continue
            if marks.issubset(pieces[1::2]):
                return _fill(pieces, texts)
            fault = "it leaves a message out"
        raise ProviderStopped(
            f"The chat template of hf:{self._source} cannot render this prompt ({fault}). "
            "Use another model."
        )

    def _marked(self, text: str, index: int) -> str:
        """Keeps the space around the text, which the template may or may not trim."""
        core = text.strip()
        return text.replace(core, f"{self._mark}{index};", 1) if core else text

    def _apply_template(self, messages: Sequence[Message]) -> str:
        prompt: str = self._tokenizer.apply_chat_template(
            [{"role": role, "content": text} for role, text in messages],
            chat_template=self._template,
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
        )
        return prompt


def _with_fixed_date(template: str) -> str:
    def as_literal(call: re.Match[str]) -> str:
        return json.dumps(TEMPLATE_DATE.strftime(call["format"]))

    return re.sub(r"""strftime_now\(\s*(["'])(?P<format>.*?)\1\s*\)""", as_literal, template)


def _without_system_role(messages: list[Message]) -> list[Message]:
    """For templates that have no system role: its text opens the first turn."""
    if len(messages) < 2 or messages[0].role != "system":
        return messages
    system, first, *rest = messages
    return [Message(first.role, f"{system.text}\n\n{first.text}"), *rest]


def _fill(pieces: list[str], texts: list[str]) -> tuple[str, list[tuple[int, int]]]:
    """Join `pieces`, which alternate between the template's text and a message's index."""
    prompt, spans = pieces[0], []
    for index, after in zip(pieces[1::2], pieces[2::2], strict=True):
        text = texts[int(index)].strip()
        spans.append((len(prompt), len(prompt) + len(text)))
        prompt += text + after
    return prompt, spans
