"""Spec strings, which choose a part: `name:key=value,key=value`, or `module:object` for a user's own."""

import hashlib
import importlib
import importlib.util
import inspect
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from simgym.core.errors import SimgymError, unknown

_OBJECT_SPEC = re.compile(r"(?P<target>(?:[\w.]+|.+\.py):[A-Za-z_][\w.]*)(?::(?P<options>.*))?")


def parse_spec(spec: str) -> tuple[str, dict[str, str]]:
    """`wait-k:k=3` gives `("wait-k", {"k": "3"})`; `mine:Policy:k=3` gives `("mine:Policy", {"k": "3"})`."""
    spec = spec.strip()
    if own := _OBJECT_SPEC.fullmatch(spec):
        name, listed = own["target"], own["options"] or ""
    else:
        name, _, listed = spec.partition(":")
    options: dict[str, str] = {}
    for item in filter(str.strip, listed.split(",")):
        key, equals, value = (part.strip() for part in item.partition("="))
        if not (equals and key and value):
            raise SimgymError(f"In '{spec}', '{item.strip()}' is not of the form key=value.")
        if key in options:
            raise SimgymError(f"In '{spec}', '{key}' is given twice.")
        options[key] = value
    return name, options


def parse_model(spec: str | Path) -> tuple[str, dict[str, str]]:
    """As `parse_spec`, but a folder's name is taken whole, whatever it holds."""
    return (str(spec), {}) if Path(spec).is_dir() else parse_spec(str(spec))


def import_object(target: str) -> Any:
    """The object that `module:object` or `file.py:object` names. A module may lie in the current folder."""
    module_name, _, attributes = target.rpartition(":")
    try:
        found = _import_file(Path(module_name)) if module_name.endswith(".py") else _import_module(module_name)
    except Exception as error:
        raise SimgymError(f"Cannot import '{module_name}' for '{target}': {type(error).__name__}: {error}") from error
    for attribute in attributes.split("."):
        if not hasattr(found, attribute):
            raise SimgymError(f"'{module_name}' has no '{attributes}'.")
        found = getattr(found, attribute)
    return found


def source_hash(spec: str) -> str:
    """`@` and a hash of the file that defines a user's object, so that a signature changes with the code."""
    module = parse_spec(spec)[0].rpartition(":")[0]
    path = Path(module if module.endswith(".py") else import_object(f"{module}:__dict__").get("__file__") or "")
    return "@" + hashlib.sha256(path.read_bytes()).hexdigest()[:12] if path.is_file() else ""


def call_with_options(factory: Callable[..., Any], options: Mapping[str, Any], label: str, **context: Any) -> Any:
    """Call `factory` with `options`, converted to its annotated types, and with what it takes of `context`."""
    parameters = _parameters(factory)
    open_ended = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    arguments = {key: value for key, value in context.items() if key in parameters}
    for key, value in options.items():
        if key not in parameters and not open_ended:
            raise unknown(f"option of {label}:", key, set(parameters) - set(context))
        annotation = parameters[key].annotation if key in parameters else inspect.Parameter.empty
        arguments[key] = _convert(value, annotation, f"Option '{key}' of {label}")
    for key, parameter in parameters.items():
        named = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        if named and parameter.default is parameter.empty and key not in arguments:
            raise SimgymError(f"The {label} needs the option {key}=VALUE.")
    return factory(**arguments)


@dataclass(frozen=True)
class Registry:
    """The built-in parts of one kind: each name with the `module:object` that builds it, imported on first use."""

    kind: str
    targets: Mapping[str, str]

    def build(self, spec: str, **context: Any) -> Any:
        """Build the part that `spec` names.

        A user's class is built in the same way, and so is a user's function that is given options. Any other object
        of a user's is the part itself.
        """
        name, options = parse_spec(spec)
        head, colon, tail = name.partition(":")
        if colon and head in self.targets:
            raise SimgymError(f"In '{spec}', '{tail}' is not of the form key=value.")
        if not colon and name not in self.targets:
            raise unknown(self.kind, name, self.targets)
        found = import_object(name if colon else self.targets[name])
        if colon and not options and not inspect.isclass(found):
            return found
        return call_with_options(found, options, f"{self.kind} '{name}'", **context)


def _parameters(factory: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(factory, eval_str=True).parameters
    except NameError:  # An annotation names something that is imported for type checkers only.
        return inspect.signature(factory).parameters


def _convert(value: Any, annotation: Any, label: str) -> Any:
    if annotation is inspect.Parameter.empty or isinstance(annotation, str):
        return _guess_type(value) if isinstance(value, str) else value
    try:
        # Inside a list, the config also reaches annotations that are dataclasses.
        adapter = TypeAdapter(list[annotation], config=ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False))
        return adapter.validate_python([value])[0]
    except ValidationError as error:
        raise SimgymError(f"{label} cannot be '{value}': {error.errors()[0]['msg']}.") from None


def _guess_type(value: str) -> Any:
    for kind in (int, float):
        try:
            return kind(value)
        except ValueError:
            continue
    return {"true": True, "false": False}.get(value.lower(), value)


def _import_module(name: str) -> Any:
    # Last on the path, so that a folder such as ./training shadows nothing.
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)
        importlib.invalidate_caches()
    return importlib.import_module(name)


def _import_file(path: Path) -> Any:
    name = "simgym_user_" + re.sub(r"\W", "_", str(path.resolve()))
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None and spec.loader is not None
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
