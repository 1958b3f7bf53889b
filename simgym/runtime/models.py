"""Finding a model's files, by hub name or folder, and naming their exact revision."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from simgym.core.errors import SimgymError, cause_of

_MODEL_FILES = {".safetensors", ".bin", ".ckpt", ".pt", ".json", ".yaml", ".model", ".spm", ".txt"}
_RUN_FILES = {"run.json", "result.json", "checkpoint.safetensors"}
"""What training leaves beside a model. No answer depends on it."""

_Stamps = dict[Path, tuple[int, ...]]
_as_loaded: dict[Path, _Stamps] = {}
"""The files of each folder as they were before its weights were read, until `revision` has compared them."""


@contextmanager
def loading(name: str, role: str, instead: str) -> Iterator[None]:
    """Wrap the loading of a model. A failure says which model, and `instead`: what the user can pass."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    # Hide the bar for reading weights, but not the hub's bar for downloads.
    logging._tqdm_active = False
    try:
        if (Path(name).is_absolute() or name.startswith((".", "~"))) and not Path(name).is_dir():
            raise FileNotFoundError("there is no such folder")
        yield
    except SimgymError:
        raise
    except Exception as error:
        cause = cause_of(error)
        raise SimgymError(f"Cannot load the {role} '{name}': {cause}. {instead}") from error
    finally:
        logging.set_verbosity(verbosity)
        logging._tqdm_active = bars


def load_weights(model_class: Any, name: str, **arguments: Any) -> Any:
    """`from_pretrained`, but a checkpoint that lacks weights is refused instead of being filled at random."""
    if Path(name).is_dir():
        _as_loaded[Path(name).resolve()] = _stamps(Path(name))
    # Else transformers may fetch GPU kernels from the hub, which no signature would name.
    model, report = model_class.from_pretrained(name, output_loading_info=True, use_kernels=False, **arguments)
    if missing := sorted(report["missing_keys"]):
        raise ValueError(f"its checkpoint lacks {len(missing)} weights, such as {missing[0]}")
    return model.eval().requires_grad_(False)


def revision(name: str, marker: str = "config.json") -> str:
    """What pins a loaded model: its hub commit, or a hash of a folder's files. `marker` is a file that it has."""
    if (folder := Path(name)).is_dir():
        stamps = _stamps(folder)
        hashes = [_file_hash(path, stamp) for path, stamp in stamps.items()]
        # Else the answers of the old weights would be cached under the name of the new ones.
        if not _as_loaded.pop(folder.resolve(), stamps) == stamps == _stamps(folder):
            raise SimgymError(f"The model in {name} changed while it was being loaded. Try again, or load a copy.")
        return hashlib.sha256("".join(hashes).encode()).hexdigest()[:12]
    from huggingface_hub import hf_hub_download

    parts = Path(hf_hub_download(name, marker, local_files_only=True)).parts
    return parts[-len(Path(marker).parts) - 1][:12]


def model_id(name: str, marker: str = "config.json") -> str:
    """`name@revision` for signatures and cache keys. Of a folder's path only the last part shows."""
    return f"{Path(name).resolve().name if Path(name).is_dir() else name}@{revision(name, marker)}"


def _stamps(folder: Path) -> _Stamps:
    """A model's files, each with what changes when it is written or replaced."""
    folder = folder.resolve()
    files = sorted(path for path in folder.rglob("*") if path.suffix in _MODEL_FILES and path.is_file())
    stats = {path: path.stat() for path in files if not (path.name in _RUN_FILES and path.parent == folder)}
    return {path: (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino) for path, stat in stats.items()}


@cache
def _file_hash(path: Path, _stamp: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
