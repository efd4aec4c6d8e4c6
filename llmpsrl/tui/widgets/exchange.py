"""The exact prompt and reply of a call, as text."""

from collections.abc import Iterable

from textual.content import Content

from llmpsrl.core.text import show_dollars
from llmpsrl.llm.billing.journal import Call
from llmpsrl.llm.model import Message
from llmpsrl.tui.text import BAD, GOOD, KEY, MUTED, lines, plain

_LONGEST = 200_000


def write_messages(messages: Iterable[Message]) -> Content:
    said = (message for message in messages if message.text)
    parts = (lines(plain(f"── {who}", KEY), plain(text, limit=_LONGEST)) for who, text in said)
    return Content("\n\n").join(parts)


def write_call(call: Call) -> Content:
    """The reply comes first, because the prompt seldom fits on the screen."""
    reply, usage = call.reply, call.reply.usage
    facts = (
        reply.served_model,
        f"{usage.input:,} tokens in, {usage.output:,} out",
        "cost unknown" if call.cost is None else show_dollars(call.cost),
        f"{call.seconds:.1f} s",
        *([reply.ending] if reply.ending != "complete" else []),
    )
    return lines(
        Content.styled("── reply ", f"bold {GOOD}") + plain(" · ".join(facts), MUTED),
        plain(reply.text, limit=_LONGEST),
        plain(f"✗ Not used: {call.fault}", BAD) if call.fault else None,
        Content(),
        lines(plain("── thinking", KEY), plain(reply.thinking, MUTED, limit=_LONGEST), Content())
        if reply.thinking
        else None,
        write_messages(call.messages),
    )
