"""Policies: callables from `Turns` to one action per view. A new one is a file here and a line in `POLICIES`."""

import hashlib
import os
from pathlib import Path

from simgym.core.errors import SimgymError
from simgym.envs.rollout import Policy
from simgym.policies.tuned import Tuned, adapter_hash, is_adapter
from simgym.runtime.specs import Registry, call_with_options, import_object, parse_spec, source_hash

__all__ = ["POLICIES", "Policy", "load_policy", "policy_signature", "trained_policy"]

POLICIES = Registry(
    "policy",
    {
        "offline": "simgym.policies.offline:Offline",
        "wait-k": "simgym.policies.wait_k:WaitK",
        "random": "simgym.policies.random:Random",
        "interpreter": "simgym.policies.interpreter:Interpreter",
        "psfuture": "simgym.policies.psfuture:PsFuture",
        "local-agreement": "simgym.policies.local_agreement:LocalAgreement",
        "alignatt": "simgym.policies.alignatt:AlignAtt",
        "confidence": "simgym.policies.confidence:Confidence",
        "eager": "simgym.policies.eager:Eager",
        "pretrained": "simgym.policies.pretrained:pretrained",
        "prompted": "simgym.policies.prompted:Prompted",
        "single-shot": "simgym.policies.single_shot:SingleShot",
        "simuleval": "simgym.policies.simuleval:SimulEvalAgent",
    },
)


def load_policy(spec: str | Path | Policy) -> Policy:
    """A policy by spec (`wait-k:k=3`), a training run's folder (`DIR`, `DIR:target_s=1.6`), or `module:object`."""
    if not isinstance(spec, str | Path):
        return spec
    if trained := trained_policy(spec):
        path, options = trained
        if "path" in options:
            raise SimgymError(f"In '{spec}', the path comes before the colon, and is no option.")
        load = Tuned if is_adapter(path) else import_object("simgym.policies.learned:Learned.load")
        return call_with_options(load, options, f"policy '{path}'", path=path)
    policy = POLICIES.build(str(spec))
    if not callable(policy):
        raise SimgymError(f"'{spec}' is not a policy: it must be callable on Turns.")
    return policy


def policy_signature(spec: str | Path) -> str:
    """The spec, and for trained weights or a user's code a hash of their file."""
    spec = str(spec)
    if trained := trained_policy(spec):
        from simgym.policies.learned import weights_file

        path, options = trained
        weights = adapter_hash(path) if is_adapter(path) else _hash(weights_file(path))
        listed = ",".join(f"{key}={value}" for key, value in sorted(options.items()))
        return f"{Path(path).resolve().name}{':' if listed else ''}{listed}@{weights}"
    name, _ = parse_spec(spec)
    if name == "pretrained":
        from simgym.policies.learned import weights_file
        from simgym.policies.pretrained import WEIGHTS

        return f"{spec}@{_hash(weights_file(WEIGHTS))}"
    if ":" not in name:
        return spec
    return Path(name).name + spec.strip()[len(name) :] + source_hash(spec)


def trained_policy(spec: str | Path) -> tuple[str, dict[str, str]] | None:
    """The path and options of a spec that names trained weights. None for any other spec.

    A built-in name wins over a folder of that name; `./offline` is the folder.
    """
    spec = str(spec)
    if spec.partition(":")[0] in POLICIES.targets:
        return None
    if _is_path(spec):
        return spec, {}
    path, _, listed = spec.rpartition(":")
    if "=" in listed and path and not path.endswith(".py") and _is_path(path):
        return path, parse_spec(f"{Path(path).name.replace(':', '_')}:{listed}")[1]
    return None


def _is_path(text: str) -> bool:
    # Unlike pathlib's, this test is also false for a spec that is too long to be a file's name.
    return os.path.exists(text) or ("/" in text and ":" not in text)  # noqa: PTH110


def _hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:12]
