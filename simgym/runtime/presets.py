"""Presets: named choices of translator and quality scorer, each a TOML file."""

from pathlib import Path

from pydantic import Field

from simgym.core.errors import SimgymError, unknown
from simgym.runtime.settings import Settings, read_toml, validate

_FOLDER = Path(__file__).with_name("preset_files")


class Preset(Settings):
    name: str
    translators: dict[str, str] = Field(default_factory=dict)
    """A translator spec for each language pair, such as `en-de`."""
    llm: str = ""
    """The language model of agents that write their own text."""
    quality: list[str] = Field(min_length=1)
    """Scorer specs. Rewards use the first; reports give all."""

    def translator(self, source_lang: str, lang: str) -> str:
        pair = f"{source_lang}-{lang}"
        if pair not in self.translators:
            raise SimgymError(
                f"The preset '{self.name}' has no translator for {pair}, only for {', '.join(self.translators)}. "
                f"Pass --translator with a hub name or a folder, such as Helsinki-NLP/opus-mt-{pair}."
            )
        return self.translators[pair]


def load_preset(name: str | Path) -> Preset:
    """A built-in preset by name, or a user's by the path of its TOML file."""
    built_in = {path.stem: path for path in _FOLDER.glob("*.toml")}
    if str(name) not in built_in and not str(name).lower().endswith(".toml"):
        raise unknown("preset", str(name), built_in)
    path = built_in.get(str(name), Path(name))
    return validate(Preset, {"name": path.stem, **read_toml(path)}, path)
