"""The policy that ships with simgym. `training/ppo-acl6060.toml` is its recipe."""

from pathlib import Path

from simgym.policies.learned import Learned

WEIGHTS = Path(__file__).with_name("pretrained.safetensors")


def pretrained(target_s: float | None = None, haste: float | None = None, device: str = "auto") -> Learned:
    """Trained with t5-small on ACL 60/60 dev, English to German.

    It reads divergences, so it runs, untuned, with any translator that PsFuture can. distilgpt2 runs on `device`.
    """
    return Learned.load(WEIGHTS, target_s, haste, device)
