"""A spec that is given as a dict travels as JSON."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ._errors import WrongTypeError


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence) and not isinstance(value, bytes):
        return list(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"{value!r} is no number, text, list or dict")


def to_json(what: str, value: Mapping[str, Any]) -> str:
    """With each entry on its own line, indented by its depth."""
    try:
        return json.dumps(value, default=_plain, indent=1, ensure_ascii=False)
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
