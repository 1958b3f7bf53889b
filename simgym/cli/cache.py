"""`simgym cache`."""

import json
from typing import Annotated

import typer
from typer import Option

from simgym.cli import options
from simgym.cli.terminal import output_to_stderr
from simgym.core.errors import SimgymError

app = typer.Typer(help="Inspect, warm or clear the cache of model answers.", no_args_is_help=True)


@app.command()
def info(as_json: options.Json = False) -> None:
    """Show where the cache is, how large it is, and what it holds."""
    from simgym.runtime.cache import open_cache

    found = open_cache().info()
    if as_json:
        print(json.dumps(found))
        return
    print(found["path"])
    print(f"{found['entries']:,} values in {found['bytes'] / 1e6:,.1f} of {found['limit_bytes'] / 1e6:,.1f} MB")
    for name, count in found["namespaces"].items():
        print(f"{count:>12,}  {name}")


@app.command()
def warm(
    policies: options.Policies,
    lang: options.Lang,
    data: options.Data = "sample",
    source_lang: options.SourceLang = "en",
    preset: options.PresetName = "lite",
    translator: options.Translator = None,
    quality: options.Quality = None,
    device: options.Device = "auto",
    batch_size: options.BatchSize = None,
    limit: options.Limit = None,
    workers: options.Workers = None,
) -> None:
    """Run policies over a corpus, so that later runs find their translator states and scores."""
    from simgym.evaluation.sweep import sweep
    from simgym.runtime.cache import open_cache

    cache = open_cache()
    if not cache.limit_bytes:
        raise SimgymError("The cache is switched off: SIMGYM_CACHE_MB is 0.")
    before = cache.info()["entries"]
    with output_to_stderr():
        sweep(
            policies,
            data,
            lang=lang,
            source_lang=source_lang,
            preset=preset,
            translator=translator,
            quality=quality,
            device=device,
            batch_size=batch_size,
            limit=limit,
            workers=workers,
            progress=True,
        )
    print(f"The cache held {before:,} values, and now holds {cache.info()['entries']:,}.")


@app.command()
def clear(
    only: Annotated[
        str | None, Option(help="Only the namespaces with this text in their name, such as t5-small.")
    ] = None,
) -> None:
    """Remove cached values. Downloaded models and corpora stay."""
    from simgym.runtime.cache import open_cache

    cache = open_cache()
    if only is None:
        cache.clear()
        print(f"Removed {cache.path}.")
        return
    counts = [count for name, count in cache.info()["namespaces"].items() if only in name]
    if not only or not counts:
        raise SimgymError(f"No namespace has '{only}' in its name. `simgym cache info` lists them.")
    cache.clear(only)
    print(f"Removed {sum(counts):,} values.")
