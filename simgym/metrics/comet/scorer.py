"""COMET, Cometinho and COMET-KIWI as scorers in this process."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Literal

import torch

from simgym.metrics.comet.architecture import JOINT, WITH_REFERENCE, WITHOUT_REFERENCE, check_hparams, resolve
from simgym.metrics.comet.files import ModelFiles, encoder_files
from simgym.metrics.comet.network import Network
from simgym.metrics.comet.tokens import Tokens
from simgym.metrics.comet.unpickle import read_checkpoint
from simgym.runtime.devices import resolve_device, scorer_precision
from simgym.runtime.memo import Memo

COMET = "Unbabel/wmt22-comet-da"
COMETINHO = "Unbabel/eamt22-cometinho-da"
COMET_KIWI = "Unbabel/wmt22-cometkiwi-da"

_NAMES = {WITH_REFERENCE: "comet", WITHOUT_REFERENCE: "comet-qe", JOINT: "comet-kiwi"}
_SCORES_AT_ONCE = 512

Triple = tuple[str, str, str]
Precision = Literal["fp32", "bf16"]


def _with_default(default: str) -> Callable[..., "Comet"]:
    def build(
        model: str = default,
        name: str | None = None,
        device: str = "auto",
        cache: bool = True,
        precision: Precision = "fp32",
    ) -> "Comet":
        return Comet(model, name=name, device=device, cache=cache, precision=precision)

    return build


comet, comet_kiwi, cometinho = map(_with_default, (COMET, COMET_KIWI, COMETINHO))


class Comet:
    """The checkpoint decides how it scores, and what it is called unless `name` is given.

    With a reference it is `comet`, or `cometinho` on a MiniLM encoder. Without, it is `comet-kiwi` if it reads
    hypothesis and source together, else `comet-qe`. The vectors of the last `kept_vectors` sources and references are
    kept: 4 KB each on XLM-R large. With `bf16`, only the encoder's matrix products lose precision.
    """

    maximum = 1.0

    def __init__(
        self,
        model: str,
        *,
        name: str | None = None,
        device: str = "auto",
        cache: bool = True,
        precision: Precision = "fp32",
        kept_vectors: int = 32_768,
    ) -> None:
        device = resolve_device(device)
        files = ModelFiles(model)
        to_worker = f"To run it with unbabel-comet, run `simgym comet setup` and pass comet-worker:model={model}."
        with files.loading(to_worker):
            check_hparams(files.hparams)
        with files.loading("Download or copy it again."):
            checkpoint = read_checkpoint(files.checkpoint)
        with files.loading(to_worker):
            architecture = resolve(files.hparams, checkpoint["hyper_parameters"])
        with files.loading("It needs the config and tokenizer of its encoder: from the hub, its cache or a folder."):
            encoder = encoder_files(architecture.encoder_model, architecture.pretrained_model)
            self._network = Network(architecture, encoder.config)
            self._tokens = Tokens(encoder.tokenizer, self._network.config.max_position_embeddings)
        with files.loading(f"It is incomplete, or of a design that does not run in-process. {to_worker}"):
            self._network.load(checkpoint["state_dict"])
        self._network.to(device)
        self._device_kind, self._bf16 = device.partition(":")[0], precision == "bf16"

        self._joint = architecture.kind == JOINT
        self.needs_reference = architecture.kind == WITH_REFERENCE
        minilm = architecture.encoder_model == "MiniLM"
        kind = "cometinho" if minilm and self.needs_reference else _NAMES[architecture.kind]
        self.name = name or kind
        self.signature = f"{kind}:model={files.signature},encoder={encoder.signature}"
        if self._bf16:
            self.signature += f",{scorer_precision(precision, device)}"
        self.memo: Memo[Triple, float] = Memo(self.signature, self._compute, persistent=cache)
        self._kept: OrderedDict[str, torch.Tensor] = OrderedDict()
        self._kept_vectors = kept_vectors

    def __call__(self, sources: Sequence[str], hypotheses: Sequence[str], references: Sequence[str]) -> list[float]:
        used = references if self.needs_reference else [""] * len(hypotheses)
        # Here, and not where texts are encoded: a score or a vector from a cache is of a cut text too.
        if self._joint:
            self._tokens.check_joint(hypotheses, sources)
        else:
            self._tokens.check_single([*hypotheses, *sources, *used])
        return self.memo(list(zip(sources, hypotheses, used, strict=True)))

    def _compute(self, triples: Sequence[Triple]) -> list[float]:
        scores: list[float] = []
        for start in range(0, len(triples), _SCORES_AT_ONCE):
            sources, hypotheses, references = zip(*triples[start : start + _SCORES_AT_ONCE], strict=True)
            if self._joint:
                vectors = [self._encode(self._tokens.joint(hypotheses, sources))]
            else:
                vectors = self._embed(hypotheses, [sources, references] if self.needs_reference else [sources])
            scores += self._network.estimate(*vectors).tolist()
        return scores

    def _encode(self, rows: Sequence[list[int]]) -> torch.Tensor:
        with torch.autocast(self._device_kind, torch.bfloat16, enabled=self._bf16):
            return self._network.embed(rows, self._tokens.pad)

    def _embed(self, hypotheses: Sequence[str], recurring: Sequence[Sequence[str]]) -> list[torch.Tensor]:
        """A matrix for the hypotheses, and one for each column of texts that will be needed again."""
        columns = [hypotheses, *recurring]
        texts = dict.fromkeys(text for column in columns for text in column)
        found = {text: self._kept[text] for text in texts if text in self._kept}
        new = [text for text in texts if text not in found]
        for text, vector in zip(new, self._encode(self._tokens.single(new)), strict=True):
            # A row would keep its whole matrix alive.
            found[text] = vector.clone()
        for column in recurring:
            for text in column:
                self._kept[text] = found[text]
                self._kept.move_to_end(text)
        while len(self._kept) > self._kept_vectors:
            self._kept.popitem(last=False)
        return [torch.stack([found[text] for text in column]) for column in columns]
