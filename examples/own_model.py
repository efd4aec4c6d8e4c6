"""A model of your own. Call any client here, and return the text of its reply."""

import json
import re


async def parrot(messages, schema, rng):
    """Stands in for a client: it names one of the allowed actions at random."""
    allowed = re.findall(r'"(.+?)"', messages[-1]["content"].rpartition("Allowed actions:")[2])
    reply = dict.fromkeys(schema["properties"], "No idea.")
    if "action" in reply:
        reply["action"] = rng.choice(allowed)
    return json.dumps(reply)
