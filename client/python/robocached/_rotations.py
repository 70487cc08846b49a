"""Rotations as unit quaternions (x, y, z, w) on the last axis, as in kernels/rotation.h."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

COLUMNS = {
    "quat_xyzw": 4,
    "quat_wxyz": 4,
    "rotvec": 3,
    "euler_xyz": 3,
    "euler_xyz_deg": 3,
    "matrix": 9,
    "rot6d": 6,
}
POSE = "pose_matrix"
# Among a pose's 16 columns.
POSE_POSITION, POSE_ROTATION = [3, 7, 11], [0, 1, 2, 4, 5, 6, 8, 9, 10]
_LAST_ROW = [0.0, 0, 0, 1]
_LAST_ROW_TOLERANCE = 1e-6
_GIMBAL_LOCK = 1e-7
_LEAST_VOLUME = 0.9


def _length(vectors: Floats) -> Floats:
    length: Floats = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return length


def _unit(vectors: Floats) -> Floats:
    length = _length(vectors)
    return vectors / np.where((length > 0) & np.isfinite(length), length, np.nan)


def wrap(angles: Floats, turn: float) -> Floats:
    wrapped: Floats = angles - turn * np.rint(angles / turn)
    return wrapped


def inverse(q: Floats) -> Floats:
    return np.concatenate([-q[..., :3], q[..., 3:]], -1)


def product(a: Floats, b: Floats) -> Floats:
    """`b`, then `a`."""
    u, s, v, t = a[..., :3], a[..., 3:], b[..., :3], b[..., 3:]
    scalar = s * t - (u * v).sum(-1, keepdims=True)
    return np.concatenate([s * v + t * u + np.cross(u, v), scalar], -1)


def rotate(q: Floats, vectors: Floats) -> Floats:
    twice = 2 * np.cross(q[..., :3], vectors)
    rotated: Floats = vectors + q[..., 3:] * twice + np.cross(q[..., :3], twice)
    return rotated


def _canonical(q: Floats) -> Floats:
    lead = q[..., 2:3]
    for column in (1, 0, 3):
        lead = np.where(q[..., column, None] != 0, q[..., column, None], lead)
    return np.where(lead < 0, 0 - q, q)


def _from_matrix(rows: Floats) -> Floats:
    """The nearest rotation, since a model's output is never quite orthogonal."""
    m = np.sqrt(3) * _unit(rows).reshape(*rows.shape[:-1], 3, 3)
    volume = (np.cross(m[..., 0, :], m[..., 1, :]) * m[..., 2, :]).sum(-1)
    valid = volume >= _LEAST_VOLUME
    m = np.where(valid[..., None, None], m, np.eye(3))
    # Its quaternion is the leading eigenvector of Davenport's matrix.
    trace, turned = np.trace(m, axis1=-2, axis2=-1), np.swapaxes(m, -2, -1)
    k = np.empty((*m.shape[:-2], 4, 4))
    k[..., :3, :3] = m + turned - trace[..., None, None] * np.eye(3)
    k[..., 3, :3] = k[..., :3, 3] = (m - turned)[..., [2, 0, 1], [1, 2, 0]]
    k[..., 3, 3] = trace
    return np.where(valid[..., None], np.linalg.eigh(k)[1][..., -1], np.nan)


def _to_euler(q: Floats) -> Floats:
    x, y, z, w = np.moveaxis(q, -1, 0)
    half_difference, half_sum = np.arctan2(x - z, w + y), np.arctan2(x + z, w - y)
    tilt = 2 * np.arctan2(np.hypot(x - z, w + y), np.hypot(x + z, w - y))
    half_difference = np.where(tilt <= _GIMBAL_LOCK, half_sum, half_difference)
    half_sum = np.where(tilt >= np.pi - _GIMBAL_LOCK, half_difference, half_sum)
    angles = [half_sum + half_difference, tilt - np.pi / 2, half_sum - half_difference]
    return wrap(np.stack(angles, -1), 2 * np.pi)


def _from_rotvec(vectors: Floats) -> Floats:
    angle = _length(vectors)
    return np.concatenate([vectors * np.sinc(angle / (2 * np.pi)) / 2, np.cos(angle / 2)], -1)


def decode(kind: str, values: Floats) -> Floats:
    """What is no rotation gives NaN."""
    if kind.startswith("quat"):
        return _unit(np.roll(values, -1, -1) if kind == "quat_wxyz" else values)
    if kind == "rotvec":
        return _from_rotvec(values)
    if kind == "matrix":
        return _from_matrix(values)
    if kind == "rot6d":
        first, third = _unit(values[..., :3]), _unit(np.cross(values[..., :3], values[..., 3:]))
        return _from_matrix(np.concatenate([first, np.cross(third, first), third], -1))
    angles = np.radians(values) if kind == "euler_xyz_deg" else values
    x, y, z = (_from_rotvec(angles * axis) for axis in np.eye(3))
    return product(z, product(y, x))


def encode(kind: str, q: Floats) -> Floats:
    """In its usual form: w >= 0, at most pi long, or with angles within half a turn of 0."""
    q = _canonical(q)
    if kind.startswith("quat"):
        return np.roll(q, 1, -1) if kind == "quat_wxyz" else q
    if kind == "rotvec":
        sine = _length(q[..., :3])
        vectors: Floats = (
            q[..., :3] * 2 * np.arctan2(sine, q[..., 3:]) / np.where(sine > 0, sine, 1)
        )
        return vectors
    if kind.startswith("euler"):
        return np.degrees(_to_euler(q)) if kind == "euler_xyz_deg" else _to_euler(q)
    rows = [rotate(inverse(q), axis) for axis in np.eye(3)]
    return np.concatenate(rows[: COLUMNS[kind] // 3], -1)


def check_last_row(poses: Floats) -> None:
    """Makes NaN of a matrix that is no pose, as a column-major one is not. In place."""
    poses[~(np.abs(poses[..., 12:] - _LAST_ROW) <= _LAST_ROW_TOLERANCE).all(-1)] = np.nan


def set_last_row(poses: Floats) -> None:
    """In place; NaN where the rotation is."""
    poses[..., 12:] = np.where(np.isnan(poses[..., :1]), np.nan, _LAST_ROW)


def written_columns(kind: str, rotation: str | None) -> int:
    """Of a rotation or a pose, after an output's `rotation`."""
    if kind == POSE:
        return 3 + COLUMNS[rotation] if rotation else 16
    return COLUMNS[rotation or kind]


def rewrite(kind: str, rotation: str, values: Floats) -> Floats:
    if kind != POSE:
        return encode(rotation, decode(kind, values))
    turn = rewrite("matrix", rotation, values[..., POSE_ROTATION])
    return np.concatenate([values[..., POSE_POSITION], turn], -1)


def rewrite_back(kind: str, rotation: str, values: Floats) -> Floats:
    if kind != POSE:
        return encode(kind, decode(rotation, values))
    pose = np.empty((*values.shape[:-1], 16))
    pose[..., POSE_POSITION], pose[..., 12:] = values[..., :3], _LAST_ROW
    pose[..., POSE_ROTATION] = rewrite_back("matrix", rotation, values[..., 3:])
    return pose
