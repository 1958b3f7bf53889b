"""`simgym divergence`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from simgym.cli import options
from simgym.cli.outputs import check_outputs
from simgym.cli.sentence import chosen_sentence
from simgym.core.errors import SimgymError


def divergence(
    out: Annotated[Path | None, Option(help="The PNG to write.")] = None,
    text: Annotated[str | None, Option(help="Use this sentence instead of one from the data.")] = None,
    data: options.Data = "sample",
    index: Annotated[int, Option(min=0, help="The sentence of the data, from 0.")] = 0,
    lang: options.Lang = "de",
    policy: Annotated[str, Option(help="PsFuture with its options: psfuture:suffix=lm,threshold=0.1.")] = "psfuture",
    source_lang: options.SourceLang = "en",
    preset: options.PresetName = "lite",
    translator: options.Translator = None,
    device: options.Device = "auto",
    no_cache: options.NoCache = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the picture if it exists.")] = False,
    as_json: options.Json = False,
) -> None:
    """Draw PsFuture's divergence matrix for one sentence, with its path of READs and WRITEs."""
    from simgym.evaluation.divergence_matrix import divergence_matrix, save_matrix
    from simgym.policies import load_policy
    from simgym.policies.psfuture import PsFuture
    from simgym.translators import load_translator

    if out is None and not as_json:
        raise SimgymError("Pass --out FILE.png for the picture, or --json for the numbers.")
    if out is not None and (out.suffix.lower() != ".png" or out.is_dir()):
        raise SimgymError(f"--out must name a .png file, not {out}.")
    if out is not None:
        check_outputs([out], (), overwrite)
    sentence = chosen_sentence(data, index, text, lang=lang, source_lang=source_lang)
    if not isinstance(player := load_policy(policy), PsFuture):
        raise SimgymError(f"The matrix is PsFuture's, and '{policy}' is another policy. Pass psfuture:OPTIONS.")
    model = load_translator(
        translator, lang=lang, source_lang=source_lang, preset=preset, device=device, cache=not no_cache
    )
    matrix = divergence_matrix(player, sentence, model)
    if out is not None:
        if not matrix.target:
            raise SimgymError(f"There is nothing to draw: the translation of '{sentence.source}' is empty.")
        save_matrix(matrix, out, policy)
    if as_json:
        signature = {"policy": policy, "translator": model.signature}
        print(json.dumps(matrix._asdict() | {"values": matrix.values.tolist(), "signature": signature}))
    else:
        print(f"Wrote {out}.")
