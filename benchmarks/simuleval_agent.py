"""Wait-k on t5-small as one would write it for SimulEval, with no simgym in it: the other side of the speed benchmark.

It follows the same rules as simgym's wait-k, and `generate` stops at the end of each word, so it does no needless work.
It also serves as an outside agent: `simgym eval --policy simuleval:agent=benchmarks/simuleval_agent.py,wait-k=3`.
To run simgym's own policies in SimulEval, see docs/exchange.md.
"""

from argparse import ArgumentParser, Namespace
from typing import Any

import torch
from simuleval.agents import ReadAction, TextToTextAgent, WriteAction
from simuleval.utils import entrypoint
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

MARKS = ",.;:!?"


@entrypoint
class WaitK(TextToTextAgent):
    def __init__(self, args: Namespace) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained("google-t5/t5-small")
        self.model = AutoModelForSeq2SeqLM.from_pretrained("google-t5/t5-small").eval()
        pieces = self.tokenizer.convert_ids_to_tokens(list(range(len(self.tokenizer))))
        self.starts_word = [piece.startswith("▁") for piece in pieces]
        inner = [at for at, piece in enumerate(pieces) if not self.starts_word[at] and piece.strip(MARKS)]
        self.inner = [token for token in inner if token != self.tokenizer.eos_token_id]
        super().__init__(args)

    @staticmethod
    def add_args(parser: ArgumentParser) -> None:
        parser.add_argument("--wait-k", type=int, default=3)

    def reset(self) -> None:
        super().reset()
        self.output = ""

    def policy(self) -> Any:
        if self.states.source_finished:
            return WriteAction(self.more(to_the_end=True).strip(), finished=True)
        before = len(self.output)
        while len(self.states.source) - len(self.output.split()) >= self.args.wait_k:
            if not (word := self.more(to_the_end=False).rstrip(MARKS + " ")):
                break
            self.output += word
        return WriteAction(self.output[before:].strip(), finished=False) if self.output[before:] else ReadAction()

    @torch.inference_mode()
    def more(self, to_the_end: bool) -> str:
        """The text after the output: its next word, or all the rest."""
        inputs = self.tokenizer("translate English to German: " + " ".join(self.states.source), return_tensors="pt")
        prefix = [
            self.model.config.decoder_start_token_id,
            *self.tokenizer.encode(self.output, add_special_tokens=False),
        ]

        def close_the_last_word(tokens: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            if self.output and tokens.shape[1] == len(prefix):
                scores[:, self.inner] = -torch.inf
            return scores

        def word_is_whole(tokens: torch.Tensor, scores: torch.Tensor, **_: Any) -> torch.Tensor:
            *new, last = tokens[0, len(prefix) :].tolist()
            return torch.tensor([self.starts_word[last] and bool(self.tokenizer.decode(new).strip(MARKS + " "))])

        new = self.model.generate(
            **inputs,
            decoder_input_ids=torch.tensor([prefix]),
            max_new_tokens=3 * inputs["input_ids"].shape[1] if to_the_end else 16,
            logits_processor=[close_the_last_word],
            stopping_criteria=[] if to_the_end else [word_is_whole],
        )[0, len(prefix) : -1].tolist()
        return "".join(self.tokenizer.convert_ids_to_tokens(new)).replace("▁", " ")
