"""`relative` and its inverse. Values and base have the same axes, the steps on `axis`."""

from collections.abc import Callable, Iterator

import numpy as np

from . import _rotations as rotations
from ._rotations import Floats
from ._stages import TURNS, Kinds, Relation


def _cells(relation: Relation, kinds: Kinds) -> Iterator[tuple[str, list[int], list[int]]]:
    """Each angle's, number's or rotation's kind and columns, and under se3 its position's."""
    columns = relation.columns
    while columns:
        first = columns[0]
        if kinds.get(first) == rotations.POSE:
            position = [first + i for i in rotations.POSE_POSITION]
            if relation.mode != "se3":
                yield "plain", position, []
                position = []
            yield "matrix", [first + i for i in rotations.POSE_ROTATION], position
            columns = columns[16:]
            continue
        position = columns[:3] if relation.mode == "se3" else []
        first = columns[len(position)]
        kind = kinds.get(first, "plain")
        size = rotations.COLUMNS.get(kind, 1)
        yield kind, [*range(first, first + size)], position
        columns = columns[len(position) + size :]


def _base_kind(relation: Relation, span: list[int]) -> str:
    kind = relation.kinds[span[0]]
    return "matrix" if kind == rotations.POSE else kind


def _steps_before(values: Floats, base: Floats, axis: int) -> Floats:
    earlier = np.delete(values, -1, axis)
    first = np.broadcast_to(base, np.take(values, [0], axis).shape)
    return np.concatenate([first, earlier], axis)


def _accumulate(
    steps: Floats, base: Floats, axis: int, join: Callable[[Floats, Floats], Floats]
) -> Floats:
    totals = [base]
    for step in np.split(steps, steps.shape[axis], axis):
        totals.append(join(step, totals[-1]))
    return np.concatenate(totals[1:], axis)


def relate(x: Floats, base: Floats, relation: Relation, kinds: Kinds, axis: int | None) -> None:
    """In place. Without an `axis`, delta is subtract."""
    for kind, span, position in _cells(relation, kinds):
        own, origin = x[..., span], base[..., span]
        if kind in rotations.COLUMNS:
            own = rotations.decode(kind, own)
            origin = rotations.decode(_base_kind(relation, span), origin)
        if relation.mode == "delta" and axis is not None:
            origin = _steps_before(own, origin, axis)
        if kind not in rotations.COLUMNS:
            x[..., span] = (
                rotations.wrap(own - origin, TURNS[kind]) if kind in TURNS else own - origin
            )
        elif position:
            back = rotations.inverse(origin)
            x[..., position] = rotations.rotate(back, x[..., position] - base[..., position])
            x[..., span] = rotations.encode(kind, rotations.product(back, own))
        else:
            x[..., span] = rotations.encode(kind, rotations.product(own, rotations.inverse(origin)))


def restore(x: Floats, base: Floats, relation: Relation, kinds: Kinds, axis: int | None) -> None:
    """Undoes `relate`, in place."""
    for kind, span, position in _cells(relation, kinds):
        own, origin = x[..., span], base[..., span]
        is_rotation = kind in rotations.COLUMNS
        join: Callable[[Floats, Floats], Floats] = rotations.product if is_rotation else np.add
        if is_rotation:
            own = rotations.decode(kind, own)
            origin = rotations.decode(_base_kind(relation, span), origin)
        if position:
            x[..., position] = base[..., position] + rotations.rotate(origin, x[..., position])
            total = join(origin, own)
        elif relation.mode == "delta" and axis is not None:
            total = _accumulate(own, origin, axis, join)
        else:
            total = join(own, origin)
        x[..., span] = rotations.encode(kind, total) if is_rotation else total
