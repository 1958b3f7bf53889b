"""Settings files: TOML, checked by pydantic, with errors that name the file and the key."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from simgym.core.errors import SimgymError, unknown
from simgym.core.limits import SETTINGS_BYTES, read_bounded


class Settings(BaseModel):
    """A frozen group of settings that refuses keys it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


S = TypeVar("S", bound=BaseModel)


def read_toml(path: str | Path) -> dict[str, Any]:
    data = read_bounded(path, SETTINGS_BYTES)
    try:
        # Notepad and PowerShell write byte-order marks and UTF-16.
        return tomllib.loads(data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"))
    except UnicodeDecodeError:
        raise SimgymError(f"{path}: save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise SimgymError(f"{path}: not valid TOML: {error}.") from None


def validate(model: type[S], values: Mapping[str, Any], origin: str | Path) -> S:
    """`values` as `model`. `origin` says in an error where they came from."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden" and len(first["loc"]) == 1:
            raise SimgymError(f"{origin}: {unknown('setting', key, model.model_fields)}") from None
        raise SimgymError(f"{origin}: {key + ': ' if key else ''}{first['msg'].rstrip('.')}.") from None
