"""Any simgym policy as an agent of SimulEval, in a venv that has both.

    simuleval --agent-class simgym.evaluation.exchange.simuleval_agent.SimgymAgent --policy wait-k:k=3 --lang de ...

`--agent` takes the path of this file too.
"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from simuleval.agents import ReadAction, TextToTextAgent, WriteAction
from simuleval.utils import entrypoint

from simgym.core.errors import SimgymError
from simgym.core.text import CHARACTER_LANGUAGES
from simgym.evaluation.exchange.live import LivePolicy
from simgym.evaluation.options import Options

_OPTIONS = ("lang", "source_lang", "preset", "translator", "actions", "clock", "device")


@entrypoint
class SimgymAgent(TextToTextAgent):
    """SimulEval sends a word before every call, so one call makes all the moves up to the policy's next READ."""

    def __init__(self, args: Namespace) -> None:
        with _as_message():
            chosen = {key: getattr(args, key) for key in _OPTIONS}
            self.live = LivePolicy(args.policy, Options(**chosen, cache=not args.no_cache))
            if self.live.lang in CHARACTER_LANGUAGES and args.eval_latency_unit != "char":
                raise SimgymError(f"'{self.live.lang}' is written without spaces. Pass --eval-latency-unit char.")
        super().__init__(args)

    @staticmethod
    def add_args(parser: ArgumentParser) -> None:
        group = parser.add_argument_group("simgym", "Each option is that of `simgym eval`.")
        group.add_argument("--policy", required=True)
        group.add_argument("--lang", required=True)
        group.add_argument("--source-lang", default="en")
        group.add_argument("--preset", default="lite")
        group.add_argument("--translator", "--model")
        group.add_argument("--actions")
        group.add_argument("--clock", default="causal")
        group.add_argument("--no-cache", action="store_true")

    def reset(self) -> None:
        super().reset()
        self.live.reset()

    def policy(self) -> Any:
        source, last = self.states.source, self.states.source_finished
        with _as_message():
            text = self.live.hear(source[-1], last=last) if source else ""
        return WriteAction(text, finished=last) if text or last else ReadAction()


@contextmanager
def _as_message() -> Iterator[None]:
    try:
        yield
    except SimgymError as error:
        print(f"simgym: {error}", file=sys.stderr)
        sys.exit(2)
