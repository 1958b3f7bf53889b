"""A run as a Minari data set, for offline RL and imitation."""

import json
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from simgym.core.errors import SimgymError
from simgym.core.talk import carries_queue
from simgym.core.trace_file import read_traces
from simgym.core.version import VERSION
from simgym.data.decoding import read_lines
from simgym.envs import ENV_ID, TALK_ENV_ID, TEXT_ENV_ID
from simgym.envs.agents import AGENT
from simgym.envs.text_space import UnicodeText
from simgym.evaluation.exchange.episodes import Recording, Recordings, record_actions, record_text
from simgym.evaluation.report import check_traces
from simgym.evaluation.rescoring import find_stored, stored_run
from simgym.rewards.loading import REWARDS
from simgym.runtime.folders import writing_to
from simgym.runtime.optional import library
from simgym.runtime.specs import parse_spec

_NAME = re.compile(r"[-\w]+-v\d+")


def export_minari(
    run: str | Path,
    out: str | Path,
    *,
    reward: str | None = None,
    quality: str | None = None,
    translator: str | None = None,
    device: str = "auto",
    cache: bool = True,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Play the run again in its environment, and write the data set's folder `out`. Returns its metadata.

    The reward, scorer and translator are the run's own, unless they are given.
    """
    minari = library("minari", "A Minari data set", "minari")
    library("h5py", "A Minari data set", "minari")
    out = Path(out).expanduser().absolute()
    _check_out(out, overwrite)
    path = find_stored(Path(run).expanduser())
    traces, stored = read_traces(path), stored_run(path)
    check_traces(traces, path)
    if len({trace.clock for trace in traces}) > 1 or traces[0].clock.computation_aware:
        raise SimgymError(f"{path} is on a computation-aware clock, or on several. No environment plays that.")
    settings = (
        json.loads("\n".join(read_lines(stored.origin, ()))).get("settings", {})
        if "translator" in stored.signature
        else {}
    )
    signed, first = stored.signature, traces[0]
    arguments = {
        "lang": first.sentence.lang,
        "source_lang": first.sentence.source_lang,
        "quality": quality or next(iter(stored.scorer_specs()), None),
        "reward": reward or _own_reward(settings, stored.origin),
    }
    machine = {"clock": first.clock, "device": device, "cache": cache}
    talks = signed.get("env") == TALK_ENV_ID or carries_queue(traces)
    if signed.get("translator", "").partition(":")[0] == AGENT:
        if talks:
            raise SimgymError(f"{path} holds whole talks in an agent's own words. No environment plays that.")
        env_id, recorded = TEXT_ENV_ID, record_text(traces, **arguments, **machine)
    else:
        arguments["translator"] = translator or _own_translator(settings, stored.origin)
        arguments["actions"] = signed.get("actions")
        env_id = TALK_ENV_ID if talks else ENV_ID
        recorded = record_actions(traces, signed.get("translator"), talks=talks, **arguments, **machine)
    arguments |= {"data": settings.get("data"), "limit": settings.get("limit"), "clock": first.clock.signature}
    # A corpus that was passed as objects cannot be loaded again.
    spec = None if arguments["data"] in (None, "sentences") else replace(gym.spec(env_id), kwargs=arguments)
    metadata = {
        "dataset_id": _dataset_id(out),
        "minari_version": minari.__version__,
        "algorithm_name": signed.get("policy", "unknown"),
        "description": f"A run of simgym {VERSION} in {env_id}. infos['action_mask'] goes with each observation.",
        "simgym": {**signed, "env": env_id, "reward": recorded.reward, "version": VERSION},
    }
    _write(out, recorded, spec, metadata)
    steps = sum(len(episode.actions) for episode in recorded.episodes)
    return metadata | {"total_episodes": len(recorded.episodes), "total_steps": steps}


def _check_out(out: Path, overwrite: bool) -> None:
    if not _NAME.fullmatch(out.name):
        raise SimgymError(f"Minari names a data set after its folder, so {out} must end as in wait-3-v0.")
    if os.path.lexists(out):
        if out.is_symlink() or not (out / "data" / "metadata.json").is_file():
            raise SimgymError(f"{out} exists, and is not the folder of a Minari data set. Choose another --out.")
        if not overwrite:
            raise SimgymError(f"{out} exists. Choose another --out, or pass --overwrite to replace it.")


def _own_reward(settings: Mapping[str, Any], origin: Path) -> str:
    """A folder may come from anyone, so a part that starts other code has to be asked for."""
    spec = str(settings.get("reward") or "default")
    if spec.lower().endswith(".toml") or "@" in spec or parse_spec(spec)[0] not in REWARDS.targets:
        raise SimgymError(f"{origin} names the reward '{spec}'. Pass it, or another, with --reward.")
    return spec


def _own_translator(settings: Mapping[str, Any], origin: Path) -> str:
    spec = str(settings.get("translator") or "")
    if not spec:
        raise SimgymError(f"No {origin} names the translator of these traces. Pass it with --translator.")
    if "@" in spec or ":" in parse_spec(spec)[0]:
        raise SimgymError(f"{origin} names the translator '{spec}'. Pass it with --translator.")
    return spec


def _dataset_id(out: Path) -> str:
    """Below Minari's own folder, the folders in between are the namespace."""
    root = Path(os.environ.get("MINARI_DATASETS_PATH") or Path.home() / ".minari" / "datasets").resolve()
    return out.resolve().relative_to(root).as_posix() if root in out.resolve().parents else out.name


def _write(out: Path, recorded: Recordings, spec: Any, metadata: dict[str, Any]) -> None:
    from minari.dataset.minari_storage import MinariStorage

    observed = _storable(recorded.observation_space, [one for each in recorded.episodes for one in each.observations])
    acted = _storable(recorded.action_space, [one for each in recorded.episodes for one in each.actions])
    with writing_to(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as scratch:
            (new := Path(scratch, "new")).mkdir()
            storage = MinariStorage.new(new / "data", observed, acted, spec)
            storage.update_metadata(metadata)
            storage.update_episodes(map(_buffer, recorded.episodes))
            if out.exists():
                out.rename(Path(scratch, "old"))
            new.rename(out)


def _storable(space: gym.Space, values: Sequence[Any]) -> gym.Space:
    """Minari stores only Gymnasium's own `Text`, which needs its alphabet."""
    if isinstance(space, gym.spaces.Dict):
        return gym.spaces.Dict({key: _storable(part, [one[key] for one in values]) for key, part in space.items()})
    if isinstance(space, UnicodeText):
        alphabet = "".join(sorted(set(" ").union(*values)))
        if "\0" in alphabet:
            raise SimgymError("The run's text holds a NUL character, which a Minari data set cannot store.")
        return gym.spaces.Text(max(1, *map(len, values)), min_length=0, charset=alphabet)
    return space


def _buffer(episode: Recording) -> Any:
    from minari.data_collector import EpisodeBuffer

    steps = len(episode.actions)
    return EpisodeBuffer(
        options={"index": episode.infos[0]["index"]},
        observations=_columns(episode.observations),
        actions=_columns(episode.actions),
        rewards=episode.rewards,
        terminations=[False] * (steps - 1) + [True],
        truncations=[False] * steps,
        infos=_columns(episode.infos),
    )


def _columns(rows: Sequence[Any]) -> Any:
    if isinstance(rows[0], dict):
        return {key: _columns([row[key] for row in rows]) for key in rows[0]}
    return list(rows) if isinstance(rows[0], str) else np.array(rows)
