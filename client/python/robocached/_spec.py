"""A spec that is given as a dict travels as JSON."""

import enum
import json
import os
import re
from collections.abc import Sequence
from typing import Any

from ._errors import WrongTypeError


def is_mapping(value: object) -> bool:
    """As `dict` itself judges it: a ConfigDict is no Mapping. A pandas Series is a list."""
    return callable(getattr(value, "keys", None)) and not hasattr(type(value), "tolist")


def _plain(value: Any) -> Any:
    """Through each container's own lookup, which is what resolves references and interpolations."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if is_mapping(value):
        return {_plain(key): _plain(value[key]) for key in value}
    if isinstance(value, enum.Enum):
        return _plain(value.value)
    if isinstance(value, Sequence) and not isinstance(value, bytes):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    raise TypeError(f"{value!r} is no number, text, list or dict")


def to_json(what: str, value: object) -> str:
    """With each entry on its own line, indented by its depth."""
    try:
        return json.dumps(_plain(value), indent=1, ensure_ascii=False)
    except RecursionError:
        raise WrongTypeError(f"{what}: it holds itself, or is nested too deeply") from None
    except (TypeError, ValueError) as error:
        raise WrongTypeError(f"{what}: {error}") from None


def name_places(message: str, text: str) -> str:
    """Replaces the lines of `text` that a message names, which the user never saw, with keys."""

    def keys_at(match: re.Match[str]) -> str:
        path: list[str | int] = []
        for line in text.split("\n")[1 : int(match[1] or match[2])]:
            entry = line.lstrip(" ")
            depth = len(line) - len(entry) - 1
            if entry[0] in "]}":
                del path[depth + 1 :]
            elif key := re.match(r'"((?:[^"\\]|\\.)*)":', entry):
                path[depth:] = [key[1]]
            else:
                path[depth:] = [int(path[depth]) + 1 if depth < len(path) else 0]
        place = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in path)[1:]
        return f"{'the spec, ' if match[1] else ''}at {place}" if place else "the spec"

    return re.sub(r"the spec, line (\d+)|on line (\d+) of the spec", keys_at, message)
