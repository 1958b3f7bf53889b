"""`simgym eval`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from simgym.cli import options
from simgym.cli.options import BatchSize, RayAddress, Workers
from simgym.cli.terminal import command_line, output_to_stderr


def evaluate(
    policy: Annotated[str, Option(help="A spec such as wait-k:k=3, a trained folder, or module:object.")],
    lang: options.Lang,
    data: options.Data = "sample",
    out: Annotated[Path | None, Option(help="The folder for traces and scores. Without it, nothing is kept.")] = None,
    source_lang: options.SourceLang = "en",
    preset: options.PresetName = "lite",
    translator: options.Translator = None,
    quality: options.Quality = None,
    reward: options.Reward = None,
    clock: options.ClockSpec = "causal",
    talks: options.Talks = False,
    actions: options.Actions = None,
    device: options.Device = "auto",
    batch_size: BatchSize = None,
    limit: options.Limit = None,
    no_cache: options.NoCache = False,
    overwrite: options.Overwrite = False,
    workers: Workers = None,
    ray: RayAddress = None,
    system: options.System = None,
    training_seed: options.TrainingSeed = None,
    as_json: options.Json = False,
) -> None:
    """Run a policy over a corpus, and write its traces and scores. The same command resumes."""
    from simgym.cli.tables import print_report
    from simgym.evaluation import runner

    with output_to_stderr():
        evaluation = runner.evaluate(
            policy,
            data,
            lang=lang,
            out=out,
            source_lang=source_lang,
            preset=preset,
            translator=translator,
            quality=quality,
            reward=reward,
            clock=clock,
            talks=talks,
            actions=actions,
            device=device,
            batch_size=batch_size,
            limit=limit,
            cache=not no_cache,
            overwrite=overwrite,
            workers=workers,
            ray=ray,
            system=system,
            training_seed=training_seed,
            progress=True,
            command=command_line(),
        )
    print_report(evaluation.scores, as_json=as_json)
