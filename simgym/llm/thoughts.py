"""What a reasoning model says to itself before it answers."""

import re

_THOUGHT = re.compile(r"<think>.*?(?:</think>|\Z)", re.DOTALL)


def without_thoughts(reply: str) -> str:
    """Some templates open the thought in the prompt, so that the reply only closes it."""
    return _THOUGHT.sub("", reply).rpartition("</think>")[2]
