"""The `simgym` command. Each command imports what it needs when it runs, so `--help` loads no model library."""

import sys

import typer

from simgym.cli import (
    align,
    audit,
    cache,
    comet,
    data,
    demo,
    divergence,
    eval,
    exchange,
    front,
    interpret,
    leaderboard,
    play,
    prompt,
    references,
    render,
    score,
    suite,
    sweep,
    timestamps,
    train,
    train_llm,
    train_prefix,
)
from simgym.core.errors import SimgymError
from simgym.runtime.remote import without_secrets

app = typer.Typer(
    help="The Gymnasium environment for simultaneous machine translation.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("demo")(demo.demo)
app.command("play")(play.play)
app.command("eval")(eval.evaluate)
app.command("sweep")(sweep.sweep)
app.command("score")(score.score)
app.command("audit")(audit.audit)
app.command("front")(front.front)
app.command("divergence")(divergence.divergence)
train.app.command("prefix")(train_prefix.prefix)
train.app.command("sft")(train_llm.sft)
train.app.command("grpo")(train_llm.grpo)
app.add_typer(train.app, name="train")
speech = typer.Typer(help="Word times from audio, alignments, and spoken output.", no_args_is_help=True)
speech.command("interpret")(interpret.interpret)
speech.command("timestamps")(timestamps.timestamps)
speech.command("align")(align.align)
speech.command("render")(render.render)
app.add_typer(speech, name="speech")
app.add_typer(suite.app)
app.add_typer(leaderboard.app)
app.add_typer(exchange.app)
app.add_typer(references.app)
app.add_typer(prompt.app, name="prompt")
app.add_typer(data.app, name="data")
app.add_typer(cache.app, name="cache")
app.add_typer(comet.app, name="comet")


@app.callback()
def _group() -> None:
    pass


def main() -> None:
    try:
        app(prog_name="simgym")
    except SimgymError as error:
        print(f"simgym: {without_secrets(str(error))}", file=sys.stderr)
        sys.exit(2)
