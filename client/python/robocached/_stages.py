"""One output's entry in a statistics file, read into what a Normalizer does with it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._rotations import COLUMNS, POSE, written_columns

TURNS = {"angle": 2 * np.pi, "angle_deg": 360.0}
SIZES = COLUMNS | {POSE: 16}
# The kinds that only decide what lies between rows.
_PLAIN_KINDS = ("plain", "discrete", "increment", "quat")
_MEASURES = {"mean_std": ("mean", "std"), "min_max": ("min", "max"), "quantile": ("q01", "q99")}
_DEFAULT_EPS = 1e-4

Kinds = dict[int, str]  # of each angle, rotation and pose, by its first column
Scale = tuple[float, float, float]  # centre, factor and bound


@dataclass(frozen=True)
class Relation:
    mode: str
    columns: list[int]
    to: tuple[str, ...]  # the streams' names
    width: int | None  # of the base
    kinds: Kinds  # of the base


@dataclass(frozen=True)
class Stages:
    shape: tuple[int, ...] | None  # of a row that enters them
    matrix: tuple[int, ...]  # the last two axes of a row, where they count as one; or empty
    width: int  # the last axis of `shape`
    kinds: Kinds
    relations: list[Relation]
    has_steps: bool
    rotation: str | None
    columns: int  # of the last axis, when it is normalised
    scales: list[list[Scale]]  # for each column; a list for each channel of a channels-first frame
    pad_to: int | None
    pads_with_zero: bool  # known of a relative output only
    has_ops: bool
    is_idle: bool  # it has no stage at all


def _check_keys(given: Mapping[str, Any], known: str) -> None:
    """`known` is a pattern for each key, with spaces between them."""
    for key in given:
        if not re.fullmatch(known.replace(" ", "|"), key):
            raise ValueError(f"{key!r} is an unknown key")


def _as_list(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _columns(choice: Any, width: int) -> list[int]:
    chosen: list[int] = []
    for entry in [":"] if choice is None else _as_list(choice):
        bounds = [int(bound) if bound.strip() else None for bound in str(entry).split(":")]
        part = range(width)[slice(*bounds)] if len(bounds) == 2 else [range(width)[int(entry)]]
        if not part or any(bound is not None and abs(bound) > width for bound in bounds):
            raise ValueError(f"the columns {entry} lie outside a row of {width}")
        chosen += part
    return chosen


def _kinds(declared: Mapping[str, str], width: int) -> Kinds:
    kinds = {}
    for choice, kind in declared.items():
        columns = _columns(choice, width)
        if kind in TURNS:
            kinds.update(dict.fromkeys(columns, kind))
        elif SIZES.get(kind) == len(columns):
            kinds[columns[0]] = kind
        elif kind not in _PLAIN_KINDS:
            raise ValueError(f"the columns {choice} cannot be of kind {kind!r}")
    return dict(sorted(kinds.items()))


def _relation(entry: Mapping[str, Any], kinds: Kinds, width: int) -> Relation:
    _check_keys(entry, "to mode columns width kinds")
    mode, columns = entry.get("mode", "subtract"), _columns(entry.get("columns"), width)
    if mode not in ("subtract", "se3", "delta"):
        raise ValueError(f"{mode!r} is no mode of relative")
    is_pose = kinds.get(columns[0]) == POSE
    if mode == "se3" and not (is_pose or (len(columns) > 3 and kinds.get(columns[3]) in COLUMNS)):
        raise ValueError("se3 needs three position columns and a declared rotation, or a pose")
    to = tuple(s["name"] if isinstance(s, Mapping) else s for s in _as_list(entry.get("to")))
    base_kinds = _kinds(entry["kinds"], entry.get("width", width)) if "kinds" in entry else kinds
    return Relation(mode, columns, to, entry.get("width"), base_kinds)


def _measures(entry: Mapping[str, Any]) -> dict[str, list[float]]:
    names = [name for pair in _MEASURES.values() for name in pair if entry.get(name) is not None]
    measures = {name: np.array(entry[name], np.float64, ndmin=1) for name in names}
    if len({values.shape for values in measures.values()}) > 1 or any(
        values.ndim > 1 for values in measures.values()
    ):
        raise ValueError("its measures must be flat lists of one length")
    return {name: values.tolist() for name, values in measures.items()}


def _only_mode(measures: Mapping[str, list[float]]) -> str:
    modes = [mode for mode, pair in _MEASURES.items() if set(pair) <= measures.keys()]
    if len(modes) != 1:
        raise ValueError(f"add 'normalize' to say which of {list(_MEASURES)} applies")
    return modes[0]


def _scales(entry: Mapping[str, Any], width: int, channel: int | None) -> list[Scale]:
    """Of each column: by its own numbers, or by those of `channel`."""
    measures, scales = _measures(entry), [(0.0, 1.0, np.inf)] * width
    for given in _as_list(entry["normalize"] if "normalize" in entry else _only_mode(measures)):
        rule = given if isinstance(given, Mapping) else {"mode": given}
        _check_keys(rule, "mode columns eps clip")
        first, second = _MEASURES[rule["mode"]]
        is_range = rule["mode"] != "mean_std"
        for column in _columns(rule.get("columns"), width):
            at, noun = (column, "column") if channel is None else (channel, "channel")
            a, b = measures[first][at], measures[second][at]
            if np.isnan(a) and "count" in entry and entry["count"][at] == 0:
                continue
            spread = b - a if is_range else b
            if not (np.isfinite(a + b) and spread >= 0):
                raise ValueError(f"{noun} {at} has no usable {first} and {second}")
            flat = spread < rule.get("eps", _DEFAULT_EPS) or spread == 0
            scales[column] = (
                a + spread / 2 if is_range else a,
                1 if flat else (2 if is_range else 1) / spread,
                1 if rule.get("clip") else np.inf,
            )
    return scales


def _channels(image: str | None, shape: tuple[int, ...] | None) -> int | None:
    """None where the numbers are by column."""
    if image in (None, "hwc"):
        return None
    if image not in ("chw", "grey", "depth") or len(shape or ()) < (3 if image == "chw" else 2):
        raise ValueError("'image' must be chw, grey or depth, beside the frame's 'shape'")
    return shape[-3] if shape and image == "chw" else 1


def read_stages(entry: Mapping[str, Any]) -> Stages:
    """Raises a built-in error for an entry that makes no sense."""
    stages = entry.get("stages") or {}
    window = stages.get("window") or {}
    _check_keys(
        entry,
        r"mean std min max q\d\d count shape width image stages normalize pad_to ops data(sets)?",
    )
    _check_keys(stages, "from kinds relative window clocks tick rotation")
    _check_keys(window, "steps hz pad interp")
    rotation, declared = stages.get("rotation"), stages.get("kinds") or {}
    growth = sum(written_columns(k, rotation) - SIZES[k] for k in declared.values() if k in SIZES)
    shape = tuple(entry["shape"]) if "shape" in entry else None
    matrix = shape[-2:] if shape and "width" in entry else ()
    shape = (*shape[:-2], entry["width"]) if shape and matrix else shape
    measured = next(map(len, _measures(entry).values()), None)
    if shape is not None:
        width = shape[-1] if shape else 1
    elif measured is not None:
        width = measured - growth
    else:
        raise ValueError("it has no measures")
    columns, channels = width + growth, _channels(entry.get("image"), shape)
    if channels and measured not in (None, channels):
        raise ValueError(f"it has {measured} numbers for {channels} channels")
    if not channels and measured not in (None, columns, entry.get("pad_to")):
        raise ValueError(f"it has {measured} numbers for {columns} columns")
    kinds = _kinds(declared, width)
    relations = [_relation(r, kinds, width) for r in _as_list(stages.get("relative"))]
    related = {column for relation in relations for column in relation.columns}
    for choice, kind in declared.items():
        if kind == "quat" and (rotation or related & {*_columns(choice, width)}):
            raise ValueError(f"its stages need the order of the quaternion in columns {choice}")
    if rotation and not SIZES.keys() & kinds.values():
        raise ValueError("'rotation' needs a rotation among its 'kinds'")
    return Stages(
        shape=shape,
        matrix=matrix,
        width=width,
        kinds=kinds,
        relations=relations,
        has_steps=window.get("steps", True) is not None,
        rotation=rotation,
        columns=columns,
        scales=[_scales(entry, columns, c) for c in (range(channels) if channels else [None])],
        pad_to=entry.get("pad_to"),
        pads_with_zero=window.get("pad") == "zero",
        has_ops=bool(entry.get("ops")),
        is_idle=not (relations or rotation or entry.get("normalize", True) or entry.get("pad_to")),
    )
