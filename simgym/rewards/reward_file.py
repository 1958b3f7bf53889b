"""A reward composed in a TOML file."""

import hashlib
import json
from pathlib import Path

from pydantic import Field, StrictFloat

from simgym.core.errors import SimgymError
from simgym.metrics import Scorer
from simgym.rewards.own import is_own
from simgym.rewards.reward import Reward
from simgym.rewards.terms import TERMS, term
from simgym.runtime.settings import Settings, read_toml, validate
from simgym.runtime.specs import source_hash


class _Part(Settings):
    term: str | None = None
    """A term's spec. Default: the part's name."""
    weight: StrictFloat


class _RewardFile(Settings):
    shaped: bool = False
    objectives: list[str] | None = None
    parts: dict[str, _Part] = Field(min_length=1)


def read_reward(path: str | Path, scorer: Scorer) -> Reward:
    """The signature hashes the settings and any user's code that they name, so comments do not change it.

    It ends in `+bleu` if a term is made of BLEU, which a leaderboard must then not call held out.
    """
    design = validate(_RewardFile, read_toml(path), path)
    terms, code, pays_bleu = {}, "", False
    for name, part in design.parts.items():
        spec = part.term or name
        try:
            terms[name] = term(spec, part.weight, scorer=scorer)
        except SimgymError as error:
            raise SimgymError(f"{path}: parts.{name}: {error}") from error
        code += source_hash(spec) if is_own(spec, TERMS) else ""
        pays_bleu |= not is_own(spec, TERMS) and spec.strip().startswith("bleu")
    digest = hashlib.sha256((json.dumps(design.model_dump()) + code).encode()).hexdigest()[:12]
    signature = f"{Path(path).name}@{digest}" + "+bleu" * pays_bleu
    return Reward(terms, name=str(path), shaped=design.shaped, objectives=design.objectives, signature=signature)
