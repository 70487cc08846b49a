import json
import math
import numbers
import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _rotations as rotations
from ._errors import Error, WrongTypeError, WrongValueError
from ._relative import relate, restore
from ._rotations import Floats
from ._stages import SIZES, Kinds, Relation, Stages, read_stages

_VERSION = 1
_BLANK = 0.05  # over what bfloat16 makes of a normalised zero, far under any rotation's largest

Base = ArrayLike | Mapping[Any, ArrayLike] | None


def _number(text: str) -> float | int:
    """Some programs write every number with a point, a shape's and a column's too."""
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _load(stats: object) -> Mapping[str, Any]:
    if isinstance(stats, str | os.PathLike):
        try:
            with open(os.path.expanduser(stats), "rb") as file:
                stats = json.load(file, parse_float=_number)
        except (OSError, ValueError) as error:
            raise Error(f"cannot read statistics from {stats}: {error}") from None
    if not isinstance(stats, Mapping) or not isinstance(stats.get("outputs"), Mapping):
        raise WrongTypeError("stats must be what loader.stats() gives, or a file that holds it")
    if stats.get("version", _VERSION) != _VERSION:
        raise WrongValueError(f"this robocached reads statistics of version {_VERSION}")
    return stats


def _check_dataset(dataset: object, stats: Mapping[str, Any]) -> None:
    if isinstance(dataset, bool) or not isinstance(dataset, numbers.Integral):
        raise WrongTypeError(f"dataset must be an index into the spec's data, not {dataset!r}")
    lists = [e.get("datasets") or () for e in stats["outputs"].values() if isinstance(e, Mapping)]
    count = stats.get("dataset_count", max([1, *map(len, lists)]))
    if not 0 <= int(dataset) < count:
        raise WrongValueError(f"there is no dataset {dataset}; these statistics are of {count}")


def _floats(what: str, values: ArrayLike) -> Floats:
    try:
        return np.array(np.asarray(values), np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise WrongTypeError(f"{what} must be an array in host memory: {error}") from None


def _is_scalar(stages: Stages, x: Floats) -> bool:
    """Whether `x` lacks an axis of columns, as a stream of one number a row does."""
    if stages.shape is None:
        return stages.width == 1 and x.shape[-1:] != (1,)
    return stages.shape == ()


def _check_rows(what: str, x: Floats, stages: Stages, width: int) -> None:
    shape = (*(stages.shape or ())[:-1], width)
    if x.shape[-len(shape) :] != shape:
        raise WrongValueError(f"{what} must have rows of shape {shape}, but its shape is {x.shape}")


def _scales(stages: Stages) -> Floats:
    """Centres, factors and bounds, each to broadcast over a row."""
    scales = np.moveaxis(np.array(stages.scales, np.float64), -1, 0)
    return scales[:, 0] if len(stages.scales) == 1 else scales[:, :, None]


def _rewrite(x: Floats, kinds: Kinds, rotation: str | None, back: bool) -> Floats:
    """From the declared kinds to `rotation`, or back."""
    pieces, done, shift = [], 0, 0
    for column, kind in kinds.items():
        if rotation and kind in SIZES:
            start = column + shift
            end = start + (rotations.written_columns(kind, rotation) if back else SIZES[kind])
            action = rotations.rewrite_back if back else rotations.rewrite
            pieces += [x[..., done:start], action(kind, rotation, x[..., start:end])]
            done, shift = end, end - column - SIZES[kind]
    return np.concatenate([*pieces, x[..., done:]], -1)


def _fill_blanks(x: Floats, stages: Stages) -> None:
    """Makes no turn of a relative rotation that `pad: zero` has blanked, in place."""
    related, shift = {column for r in stages.relations for column in r.columns}, 0
    for column, kind in stages.kinds.items():
        if kind not in SIZES:
            continue
        is_pose, first = kind == rotations.POSE, column + shift
        size = rotations.written_columns(kind, stages.rotation)
        shift += size - SIZES[kind]
        if is_pose and not stages.rotation:
            no_turn = np.eye(4).ravel()
        else:
            no_turn = rotations.encode(stages.rotation or kind, np.array([0.0, 0, 0, 1]))
        cell = x[..., first + size - len(no_turn) : first + size]
        if column in related and no_turn.any():
            cell[np.abs(cell).max(-1) < _BLANK] = no_turn


def _computed_poses(x: Floats, stages: Stages) -> Iterator[Floats]:
    """A view of each pose that is relative or rewritten."""
    related = {column for r in stages.relations for column in r.columns}
    for column, kind in stages.kinds.items():
        if kind == rotations.POSE and (stages.rotation or column in related):
            yield x[..., column : column + 16]


def _flatten(x: Floats, width: int) -> Floats:
    """A matrix that counts as `width` columns may come either way."""
    is_matrix = width in (9, 16) and x.shape[-2:] == (math.isqrt(width),) * 2
    return x.reshape(*x.shape[:-2], width) if is_matrix else x


def _unflatten(x: Floats, stages: Stages) -> Floats:
    return x.reshape(*x.shape[:-1], *stages.matrix) if stages.matrix else x


def _find_base(name: str, stages: Stages, relation: Relation, base: Base) -> Floats:
    key = relation.to[0] if len(relation.to) == 1 else relation.to
    if isinstance(base, Mapping):
        base = base.get(key)
    elif any(other.to != relation.to for other in stages.relations):
        raise WrongValueError(
            f"'{name}' is relative to several streams; give base as a dict such as {{{key!r}: ...}}"
        )
    if base is None:
        raise WrongValueError(f"'{name}' is relative; give base, the row of {key!r} at the anchor")
    return _floats("base", base)


def _pass_relations(
    name: str, stages: Stages, x: Floats, base: Base, scalar: bool, action: Callable[..., None]
) -> None:
    axis = -1 - len(stages.shape or (1,))
    windows = stages.has_steps and x.ndim >= -axis
    if base is not None and not stages.relations:
        raise WrongValueError(f"'{name}' is not relative in these statistics, so it takes no base")
    for relation in stages.relations:
        rows, width = _find_base(name, stages, relation, base), relation.width or stages.width
        rows = _flatten(rows, width)
        # A base of one number may have an axis of columns or not, whichever `x` has.
        if width == 1 and (rows.shape[-1:] != (1,) or (scalar and rows.ndim < x.ndim - windows)):
            rows = rows[..., None]
        _check_rows(f"the base of '{name}'", rows, stages, width)
        for column in relation.columns:
            if relation.kinds.get(column) == rotations.POSE:
                rotations.check_last_row(rows[..., column : column + 16])
        rows = np.expand_dims(rows, axis) if windows and rows.ndim < x.ndim else rows
        sizes = zip(rows.shape[-2::-1], x.shape[-2::-1], strict=False)
        if (
            rows.ndim > x.ndim
            or any(size not in (1, own) for size, own in sizes)
            or (windows and rows.shape[axis] != 1)
        ):
            raise WrongValueError(
                f"'{name}' takes one base for each window, so a base of shape {rows.shape} does "
                f"not suit values of shape {x.shape}"
            )
        action(x, rows, relation, stages.kinds, axis if windows else None)


def _warn_of_stages(name: str, stages: Stages) -> None:
    if stages.has_ops:
        text = "has ops, which a Normalizer neither runs nor undoes"
    elif stages.is_idle:
        text = (
            "has no stage in these statistics, so its values stay as they are; if its spec "
            "normalises it now, use what that loader's stats() gives"
        )
    else:
        return
    warnings.warn(f"'{name}' {text}", stacklevel=4)


class Normalizer:
    """An output's relative, rotation, normalize and pad_to, and their inverse, in NumPy alone.

    Args:
        stats: What `Loader.stats` gives, or the path of a statistics file.
        dataset: An entry of the spec's `data`. Needed only where the entries' statistics differ.

    Values have the shape [..., steps, *row], or [..., *row] for an output without steps. `base` is
    the row of `to` at each window's anchor, [..., *row]; for several `to`s, a dict by their names.
    Results are float64.
    """

    __module__ = "robocached"

    def __init__(
        self, stats: Mapping[str, Any] | str | os.PathLike[str], dataset: int | None = None
    ) -> None:
        loaded = _load(stats)
        if dataset is not None:
            _check_dataset(dataset, loaded)
        self._entries = dict(loaded["outputs"])
        self._stats = {**loaded, "outputs": self._entries}
        self._dataset = dataset
        self._read: dict[str, Stages] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A checkpoint then holds only the statistics, which later releases can read too."""
        return type(self), (self._stats, self._dataset)

    def _choose(self, name: str) -> list[Any]:
        if name not in self._entries:
            raise WrongValueError(f"there are no statistics of {name!r}, only {[*self._entries]}")
        datasets = self._entries[name].get("datasets")
        if not datasets:
            return [self._entries[name]]
        chosen = [e for i, e in enumerate(datasets) if e and self._dataset in (i, None)]
        if not chosen:
            raise WrongValueError(
                f"there are no statistics of '{name}' for dataset {self._dataset}, which had no "
                "episode in the loader that gave them"
            )
        return chosen

    def _stages(self, name: str) -> Stages:
        if name not in self._read:
            try:
                first, *others = map(read_stages, self._choose(name))
            except Error:
                raise
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                raise WrongValueError(f"the statistics of '{name}' are wrong: {error!r}") from None
            if any(other != first for other in others):
                raise WrongValueError(
                    f"'{name}' differs between the datasets; choose one with "
                    "Normalizer(stats, dataset=N)"
                )
            _warn_of_stages(name, first)
            self._read[name] = first
        return self._read[name]

    def apply(self, name: str, x: ArrayLike, base: Base = None) -> Floats:
        """From a stream's values to what a batch holds under `name`, before any ops."""
        stages, values = self._stages(name), _floats("x", x)
        scalar = _is_scalar(stages, values)
        values = values[..., None] if scalar else _flatten(values, stages.width)
        _check_rows(f"'{name}'", values, stages, stages.width)
        for pose in _computed_poses(values, stages):
            rotations.check_last_row(pose)
        _pass_relations(name, stages, values, base, scalar, relate)
        for pose in _computed_poses(values, stages):
            rotations.set_last_row(pose)
        values = _rewrite(values, stages.kinds, stages.rotation, back=False)
        centre, factor, bound = _scales(stages)
        values = np.clip((values - centre) * factor, -bound, bound)
        if stages.pad_to:
            zeros = np.zeros((*values.shape[:-1], stages.pad_to - values.shape[-1]))
            values = np.concatenate([values, zeros], -1)
        if stages.pad_to or stages.rotation:
            return values
        return values[..., 0] if scalar else _unflatten(values, stages)

    def invert(self, name: str, x: ArrayLike, base: Base = None) -> Floats:
        """From a batch's or a model's values of `name`, before any ops, to the stream's."""
        stages, values = self._stages(name), _floats("x", x)
        scalar = _is_scalar(stages, values) and (stages.shape == () or not stages.pad_to)
        values = values[..., None] if scalar and not stages.pad_to else values
        columns = stages.columns
        values = _flatten(values, columns) if stages.matrix and not stages.rotation else values
        unpadded = values.shape[-1:] == (columns,)
        _check_rows(f"'{name}'", values, stages, columns if unpadded else stages.pad_to or columns)
        centre, factor, _ = _scales(stages)
        values = values[..., :columns] / factor + centre
        if stages.pads_with_zero:
            _fill_blanks(values, stages)
        values = _rewrite(values, stages.kinds, stages.rotation, back=True)
        _pass_relations(name, stages, values, base, scalar, restore)
        for pose in _computed_poses(values, stages):
            rotations.set_last_row(pose)
        return values[..., 0] if scalar else _unflatten(values, stages)
