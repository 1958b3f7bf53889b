"""Options that several commands share, so that each means the same everywhere."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from typer import Option

from simgym.core.errors import SimgymError

Data = Annotated[
    str, Option(help="sample, acl6060:dev, a JSONL, TSV or CSV file, or a prefix: x/dev for x/dev.en and x/dev.de.")
]
Lang = Annotated[str, Option(help="The target language, such as de or zh.")]
SourceLang = Annotated[str, Option(help="The source language.")]
PresetName = Annotated[str, Option("--preset", help="lite, standard, paper, or a TOML file.")]
Translator = Annotated[
    str | None, Option("--translator", "--model", help="A hub name, folder or spec, in place of the preset's.")
]
Quality = Annotated[
    list[str] | None, Option(help="A quality scorer, in place of the preset's: bertscore, comet, chrf... Repeatable.")
]
ClockSpec = Annotated[str, Option("--clock", help="causal or paper, with options such as causal:speed=1.1.")]
Talks = Annotated[bool, Option("--talks", help="Play whole talks: the speaking backlog carries across sentences.")]
Actions = Annotated[str | None, Option(help="Allow only these besides READ and WRITE, such as drop,cut.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or mps.")]
Limit = Annotated[int | None, Option(min=1, help="Use only the first N sentences.")]
NoCache = Annotated[bool, Option("--no-cache", help="Neither read nor write the cache on disk.")]
Out = Annotated[Path, Option(help="The folder to write.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Discard the run in the output folder, and start afresh.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object, and nothing else, on standard output.")]
MinMatch = Annotated[float, Option(min=0, max=1, help="The share of a text that Whisper must hear. 0 accepts any.")]

# Of the commands that evaluate.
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
Policies = Annotated[
    list[str], Option("--policy", help="A policy, or a range such as wait-k:k=1..9 or 'wait-k:k=1|3|8'. Repeatable.")
]

# Of the training commands. None leaves the recipe's value.
Recipe = Annotated[Path | None, Option("--config", help="A recipe in TOML. The other options override it.")]
RecipeLang = Annotated[str | None, Option(help="The target language. Default: de.")]
RecipeSourceLang = Annotated[str | None, Option(help="The source language. Default: en.")]
RecipePreset = Annotated[str | None, Option(help="lite (default), standard, paper, or a TOML file.")]
RecipeReward = Annotated[str | None, Option(help="A name with options, a TOML file, or module:function.")]
RewardQuality = Annotated[str | None, Option(help="The reward's quality scorer, in place of the preset's.")]
Seeds = Annotated[list[int] | None, Option(help="Repeatable: several seeds go to OUT/seed-N.")]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any other setting.")]


def refuse(given: Mapping[str, object], reason: str) -> None:
    """An error if any of these options was given."""
    for option, value in given.items():
        if value is not None:
            raise SimgymError(f"{option} {reason}.")
