"""Rotations for tests: random walks, and those at which conversions go wrong."""

import numpy as np
from scipy.spatial.transform import Rotation

from . import stages


def walk(rng, count, step=0.5):
    angles = rng.uniform(-np.pi, np.pi, 3) + rng.normal(0, step, (count, 3)).cumsum(0)
    return Rotation.from_euler("zyz", angles)


def hard_rotations(rng):
    """Near 0, near pi, and at and near gimbal lock."""
    nearly = [0, 1e-12, 1e-8, 1e-4]
    axes = np.vstack([np.eye(3), -np.eye(3), rng.normal(size=(4, 3))])
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    vectors = [axis * angle for axis in axes for by in nearly for angle in (by, np.pi - by)]
    angles = [
        (rng.uniform(-3, 3), side * (np.pi / 2 - by), rng.uniform(-3, 3))
        for side in (1, -1)
        for by in [*nearly, 0, 0, 1e-6]
    ]
    return Rotation.concatenate([Rotation.from_rotvec(vectors), Rotation.from_euler("xyz", angles)])


def on_any_branch(rng, kind, rotations):
    """As a file may hold them: either sign, and with whole turns added."""
    values = stages.encode(kind, rotations)
    turns = rng.choice([-1, 0, 0, 0, 1], values.shape)
    if kind.startswith("quat"):
        return values * rng.choice([-1, 1], (len(values), 1))
    if kind == "rotvec":
        lengths = np.linalg.norm(values, axis=1, keepdims=True)
        return values + values / np.maximum(lengths, 1e-3) * 2 * np.pi * turns[:, :1] * (
            lengths > 1e-3
        )
    if kind.startswith("euler"):
        mirrored = values * [1, -1, 1] + stages.TURNS[kind] / 2
        return np.where(turns[::-1, :1] == 1, mirrored, values) + turns * stages.TURNS[kind]
    return values


def angles_between(kind, got, wanted):
    return (stages.decode(kind, got) * wanted.inv()).magnitude()
