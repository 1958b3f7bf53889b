"""Holds a SimulEval agent, in SimulEval's venv, for `simgym/runtime/answering.py`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Any


def start(*arguments: str) -> tuple[dict[str, str], Callable[[dict[str, Any]], dict[str, Any]]]:
    """`arguments` are those of the `simuleval` command. Its own loader reads them, from `sys.argv` only."""
    sys.argv = ["simuleval", *arguments]
    from simuleval.data.segments import EmptySegment, TextSegment
    from simuleval.utils.agent import build_system_args

    agent, _ = build_system_args()

    def respond(request: dict[str, Any]) -> dict[str, Any]:
        if request["call"] == 0:
            agent.reset()
        if request["word"] is None:
            heard = EmptySegment(finished=True)
        else:
            heard = TextSegment(index=request["call"], content=request["word"], finished=request["last"])
        said = agent.pushpop(heard)
        text = "" if said.is_empty or not said.content else said.content
        if not isinstance(text, str):
            raise TypeError(f"it wrote a {type(text).__name__}, not text")
        return {"text": text, "finished": bool(said.finished)}

    kind = f"{agent.source_type}-to-{agent.target_type}"
    return {"version": version("simuleval"), "agent": type(agent).__name__, "kind": kind}, respond
