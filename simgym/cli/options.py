"""Options that several commands share, so that each means the same everywhere."""

from pathlib import Path
from typing import Annotated

from typer import Option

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

# Of the training commands. None leaves the recipe's value.
Recipe = Annotated[Path | None, Option("--config", help="A recipe in TOML. The other options override it.")]
RecipeLang = Annotated[str | None, Option(help="The target language. Default: de.")]
RecipeSourceLang = Annotated[str | None, Option(help="The source language. Default: en.")]
RecipePreset = Annotated[str | None, Option(help="lite (default), standard, paper, or a TOML file.")]
RecipeReward = Annotated[str | None, Option(help="A name with options, a TOML file, or module:function.")]
RewardQuality = Annotated[str | None, Option(help="The reward's quality scorer, in place of the preset's.")]
Seeds = Annotated[list[int] | None, Option(help="Repeatable: several seeds go to OUT/seed-N.")]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any other setting.")]
