"""`simgym eval`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Option

from simgym.cli import options

Reward = Annotated[str | None, Option(help="Also report this reward: a name, a TOML file or module:function.")]
BatchSize = Annotated[
    int | None, Option(min=1, help="How many sentences are played at once. Default: 128 on a CPU, 512 on a GPU.")
]
Workers = Annotated[
    int | None, Option(min=1, help="Processes to play in, through Ray. With --ray the default is one a GPU, or a node.")
]
RayAddress = Annotated[str | None, Option("--ray", metavar="ADDRESS", help="A Ray cluster: HOST:PORT, or auto.")]
System = Annotated[
    str | None, Option(help="The name on a leaderboard, where runs that share it form a curve. Default: the policy's.")
]
TrainingSeed = Annotated[
    int | None, Option(help="For a leaderboard's spread over seeds. Default: a trained folder's own.")
]


def evaluate(
    policy: Annotated[str, Option(help="A spec such as wait-k:k=3, a trained folder, or module:object.")],
    lang: options.Lang,
    data: options.Data = "sample",
    out: Annotated[Path | None, Option(help="The folder for traces and scores. Without it, nothing is kept.")] = None,
    source_lang: options.SourceLang = "en",
    preset: options.PresetName = "lite",
    translator: options.Translator = None,
    quality: options.Quality = None,
    reward: Reward = None,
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
    system: System = None,
    training_seed: TrainingSeed = None,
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
            command=["simgym", *sys.argv[1:]],
        )
    print_report(evaluation.scores, as_json=as_json)


@contextmanager
def output_to_stderr() -> Iterator[None]:
    """Keep what a user's policy, a library or Ray prints away from the results."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
