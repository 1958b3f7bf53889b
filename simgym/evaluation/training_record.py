"""What an evaluation notes of its policy's training, so that a leaderboard can tell seeds and rewarded metrics."""

import json
import re
from pathlib import Path
from typing import Any

from simgym.policies import trained_policy

_BLEU_REWARDS = ("gu2017", "hibiki")
"""They pay BLEU whatever the scorer is."""
_PRETRAINED = {"seed": 0, "rewarded_with": ["chrf"], "data": "5e513f1ac2d0"}
"""The corpus is ACL 60/60 dev, with its sentences' durations."""


def training_record(policy: str, agent_model: str | None = None) -> dict[str, Any]:
    """`name`, `seed`, `rewarded_with` and `data` (the corpus's hash), as far as a training run's folder tells them.

    That folder is the policy itself, or an agent's model. Any other policy gets an empty record.
    """
    if policy.partition(":")[0] == "pretrained":
        return dict(_PRETRAINED)
    folder = Path((trained_policy(policy) or (agent_model or policy,))[0])
    try:
        stored = json.loads((folder / "run.json").read_bytes())
        signature, seed = stored["signature"], stored.get("settings", {}).get("seed")
        scorer, reward = str(signature.get("quality") or ""), str(signature.get("reward") or "")
        rewarded = ["bleu"] if reward.startswith(_BLEU_REWARDS) else [scorer.partition(":")[0]] if scorer else []
        rewarded += ["bleu"] * ("bleu" in reward and "bleu" not in rewarded)
        folder = folder.resolve()
        name = folder.parent.name if re.fullmatch(r"seed-\d+", folder.name) else folder.name
        return {"name": name, "seed": seed, "rewarded_with": rewarded, "data": signature.get("data")}
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return {}
