"""Whole episodes of recorders that have no public sample: every dataset, attribute, type and clock
that their code writes. Each function returns an episode's arrays."""

import json

import h5py
import numpy as np
from scipy.spatial.transform import Rotation


def drift(rng, rows, start, step):
    start = np.asarray(start, float)
    return start + rng.normal(0, step, (rows, *start.shape)).cumsum(axis=0)


def turning(rng, rows, start, step=0.03):
    return Rotation.from_rotvec(drift(rng, rows, np.zeros(3), step)) * start


def below(group, arrays):
    return {f"{group}/{name}": array for name, array in arrays.items()}


def in_every_row(rows, value):
    return np.stack([np.asarray(value)] * rows)


# A Franka's gripper at rest points down, so its roll is at the wrap of Euler angles.
POINTING_DOWN = Rotation.from_euler("xyz", [np.pi, 0, 0])


def droid_state(rng, rows):
    """FrankaRobot.get_robot_state in droid/franka/robot.py."""
    angles = turning(rng, rows, POINTING_DOWN).as_euler("xyz")
    torques = ["joint_torques_computed", "motor_torques_measured", "prev_joint_torques_computed"]
    return {
        "cartesian_position": np.hstack([drift(rng, rows, [0.4, 0, 0.45], 0.005), angles]),
        "gripper_position": np.clip((np.arange(rows) - rows // 2) / 6, 0, 0.85),
        "joint_positions": drift(rng, rows, np.array([0, -1, 0, -4, 0, 3, 0]) * np.pi / 5, 0.02),
        "joint_velocities": rng.normal(0, 0.2, (rows, 7)),
        "prev_controller_latency_ms": rng.uniform(0.1, 0.4, rows),
        "prev_command_successful": np.ones(rows, bool),
    } | {
        name: drift(rng, rows, rng.normal(0, 3, 7), 0.2)
        for name in [*torques, "prev_joint_torques_computed_safened"]
    }


def droid_stamps(rng, rows, serials, start_ms):
    """The laptop's milliseconds. The robot's own computer is minutes away, and drifts."""
    # The loop sleeps for the rest of 1/15 s and then sends its command, so it runs below 15 Hz.
    periods = 69 + rng.integers(0, 5, rows)
    start = start_ms + periods.cumsum() - periods
    read = start + rng.integers(0, 2, rows)
    robot = (read - 437_215) * 10**6 + (read - start_ms) * 20 + rng.integers(0, 10**6, rows)
    stamps = {
        "control/step_start": start,
        "control/policy_start": start + 24,
        "control/sleep_start": start + 25,
        "control/control_start": start + 67,
        "control/step_end": start + periods - 1,
        "robot_state/read_start": read,
        "robot_state/read_end": read + rng.integers(1, 3, rows),
        "robot_state/robot_timestamp_seconds": robot // 10**9,
        "robot_state/robot_timestamp_nanos": robot % 10**9,
    }
    turns = rng.permuted(np.tile(np.arange(len(serials)), (rows, 1)), axis=1)
    for serial, turn in zip(serials, turns.T, strict=True):
        asked = start + 4 + 6 * turn
        received = asked - rng.integers(0, 17, rows)
        stamps |= {
            f"cameras/{serial}_read_start": asked,
            f"cameras/{serial}_read_end": asked + 5,
            f"cameras/{serial}_frame_received": received,
            f"cameras/{serial}_estimated_capture": received - 41,
        }
    return stamps


def droid_cameras(rng, rows, serials, pose):
    """RobotEnv.get_observation. The first camera is on the wrist. The extrinsics are those of every
    camera that the rig has ever calibrated."""
    hand, *fixed = serials
    arrays = {f"camera_type/{s}": np.full(rows, int(s != hand)) for s in serials}
    retired = rng.integers(2 * 10**7, 3 * 10**7, 4)
    for side in ("left", "right"):
        for serial in serials:
            focal = rng.uniform(520, 740)
            matrix = [[focal, 0, 640 + rng.normal()], [0, focal, 360 + rng.normal()], [0, 0, 1]]
            arrays[f"camera_intrinsics/{serial}_{side}"] = in_every_row(rows, matrix)
        for serial in [*fixed, *retired]:
            arrays[f"camera_extrinsics/{serial}_{side}"] = in_every_row(rows, rng.uniform(-1, 1, 6))
        offset = rng.normal([0, 0, 0, -0.3, 0, -1.57], 0.05)
        gripper = Rotation.from_euler("xyz", pose[:, 3:])
        angles = (gripper * Rotation.from_euler("xyz", offset[3:])).as_euler("xyz")
        wrist = f"camera_extrinsics/{hand}_{side}"
        arrays[wrist] = np.hstack([pose[:, :3] + gripper.apply(offset[:3]), angles])
        arrays[f"{wrist}_gripper_offset"] = in_every_row(rows, offset)
    return arrays


def droid(rng, rows, start_ms):
    """collect_trajectory in droid/trajectory_utils/misc.py, with the Oculus controller."""
    serials = [rng.integers(10**7, 2 * 10**7), *rng.integers(2 * 10**7, 3 * 10**7, 2)]
    state = droid_state(rng, rows)
    pose, gripper = state["cartesian_position"], state["gripper_position"]
    is_moving = np.arange(rows) >= 2

    def ahead(by):
        angles = Rotation.from_rotvec(by[:, 3:]) * Rotation.from_euler("xyz", pose[:, 3:])
        return np.hstack([pose[:, :3] + by[:, :3], angles.as_euler("xyz")])

    velocity, joint_velocity = (
        drift(rng, rows, np.zeros(width), 0.05) * is_moving[:, None] for width in (6, 7)
    )
    closing = np.gradient(gripper) * 4
    action = {
        "cartesian_position": ahead(velocity * 0.075),
        "cartesian_velocity": velocity,
        "gripper_position": np.clip(gripper + closing / 4, 0, 1),
        "gripper_velocity": closing,
        "joint_position": state["joint_positions"] + joint_velocity * 0.2,
        "joint_velocity": joint_velocity,
        "target_cartesian_position": ahead(velocity * 0.2),
        "target_gripper_position": np.clip(gripper * 1.2, 0, 1),
    } | below("robot_state", state)
    controller = {
        "success": np.arange(rows) == rows - 1,
        "failure": np.zeros(rows, bool),
        "movement_enabled": is_moving,
        "controller_on": np.ones(rows, bool),
    }
    stamps = droid_stamps(rng, rows, serials, start_ms) | {"skip_action": ~is_moving}
    observation = (
        below("robot_state", state)
        | below("controller_info", controller)
        | below("timestamp", stamps)
        | droid_cameras(rng, rows, serials, pose)
    )
    return below("action", action) | below("observation", observation)


def texts(*values):
    return np.array(values, h5py.string_dtype())


DROID_ATTRIBUTES = {
    "building": "lab",
    "controller_on": True,
    "current_task": "wipe the table",
    "failure": False,
    "fixed_tasks": texts("wipe the table"),
    "movement_enabled": True,
    "new_tasks": np.zeros(0),
    "robot_serial_number": "panda-000000-0000000",
    "scene_id": 4823049285,
    "success": True,
    "time": "Tue_Nov_14_22:13:20_2023",
    "user": "operator",
    "version_number": "1.3",
}


def isaac_lab(rng, rows, scalar_first):
    """The recorder terms of isaaclab/envs/mdp/recorders, on the Franka's cube stacking. An
    observation is taken before its row's action, and a state after it."""

    def quaternions(rotations):
        return rotations.as_quat(scalar_first=scalar_first)

    count, upright = rows + 1, Rotation.identity()
    default = np.array([0.0444, -0.1894, -0.1107, -2.5148, 0.0044, 2.3775, 0.6952, 0.04, 0.04])
    is_closing = np.arange(count) >= rows // 2
    joints = drift(rng, count, default, 0.01)
    joints[:, 7:] = np.clip(0.04 - 0.005 * is_closing.cumsum(), 0.023, 0.04)[:, None]
    speeds = np.diff(joints, axis=0, prepend=joints[:1]) * 20
    eef = drift(rng, count, [0.46, 0, 0.25], 0.004)
    states = {
        "articulation/robot/joint_position": joints,
        "articulation/robot/joint_velocity": speeds,
        "articulation/robot/root_pose": in_every_row(count, [0, 0, 0, *quaternions(upright)]),
        "articulation/robot/root_velocity": np.zeros((count, 6)),
    }
    cubes = []
    for number in (1, 2, 3):
        step = 0.02 * (number == 2)  # only one is picked up
        place = drift(rng, count, [*rng.uniform([0.4, -0.1], [0.6, 0.1]), 0.0203], step / 5)
        yawed = Rotation.from_euler("z", rng.uniform(-1, 1))
        cubes.append(np.hstack([place, quaternions(turning(rng, count, yawed, step))]))
        states[f"rigid_object/cube_{number}/root_pose"] = cubes[-1]
        states[f"rigid_object/cube_{number}/root_velocity"] = rng.normal(0, step, (count, 6))
    one, two, three = places = [cube[:, :3] for cube in cubes]
    reaches = [place - eef for place in places]
    actions = np.column_stack([rng.normal(0, 0.05, (rows, 6)), 1 - 2 * is_closing[:-1]])
    seen = {
        "actions": np.vstack([np.zeros(7), actions]),
        "joint_pos": joints - default,
        "joint_vel": speeds,
        "object": np.hstack([*cubes, *reaches, one - two, two - three, one - three]),
        "cube_positions": np.hstack(places),
        "cube_orientations": np.hstack([cube[:, 3:] for cube in cubes]),
        "eef_pos": eef,
        "eef_quat": quaternions(turning(rng, count, POINTING_DOWN)),
        "gripper_pos": joints[:, 7:] * [1, -1],
    }
    arrays = (
        {"actions": actions}
        | {
            "processed_actions": np.column_stack(
                [actions[:, :6] / 2, *[0.04 * ~is_closing[:-1]] * 2]
            )
        }
        | {f"obs/{name}": array[:-1] for name, array in seen.items()}
        | {f"states/{name}": array[1:] for name, array in states.items()}
        | {f"initial_state/{name}": array[:1] for name, array in states.items()}
    )
    return {name: array.astype("f4") for name, array in arrays.items()}


def isaac_lab_arguments(**more):
    return json.dumps({"env_name": "Isaac-Stack-Cube-Franka-IK-Rel-v0", "type": 2} | more)


ISAAC_LAB_SIMULATION = {"dt": 0.01, "decimation": 5, "render_interval": 2, "num_envs": 1}

FINGER = ("Metacarpal", "Knuckle", "IntermediateBase", "IntermediateTip", "Tip")
ARM = (
    *("Shoulder", "Arm", "Forearm", "Hand"),
    *(f"Thumb{part}" for part in FINGER[1:]),
    *(
        f"{finger}Finger{part}"
        for finger in ("Index", "Middle", "Ring", "Little")
        for part in FINGER
    ),
)
EGODEX_JOINTS = (
    "hip",
    *(f"spine{number}" for number in range(1, 8)),
    *(f"neck{number}" for number in range(1, 5)),
    *(side + joint for side in ("left", "right") for joint in ARM),
)


def pose_matrices(rng, rows):
    matrices = in_every_row(rows, np.eye(4))
    matrices[:, :3, :3] = turning(rng, rows, Rotation.from_rotvec(rng.normal(size=3))).as_matrix()
    matrices[:, :3, 3] = drift(rng, rows, rng.normal([0, 1, -0.3], 0.15), 0.004)
    return matrices


def egodex(rng, rows):
    """Poses in ARKit's world frame at 30 Hz, which the file does not state."""
    arrays = (
        {"camera/intrinsic": np.array([[736.6339, 0, 960], [0, 736.6339, 540], [0, 0, 1]])}
        | {f"confidences/{joint}": rng.uniform(0.7, 1, rows) for joint in EGODEX_JOINTS}
        | {f"transforms/{joint}": pose_matrices(rng, rows) for joint in ("camera", *EGODEX_JOINTS)}
    )
    return {name: array.astype("f4") for name, array in arrays.items()}


def egodex_attributes(which):
    """A reversible task has two descriptions, and says which of them the episode shows."""
    return {
        "annotated": True,
        "annotator_version": "0.1",
        "environment": "table:wood, position:sitting, background:brown",
        "llm_description": "Put the lid on the cup.",
        "llm_description2": "Take the lid off the cup.",
        "llm_objects": texts("lid", "cup"),
        "llm_type": "reversible",
        "llm_verbs": texts("put", "take"),
        "object": "cup",
        "session_name": "2024-11-14_10-00-00.mov",
        "task": "add_remove_lid",
        "which_llm_description": str(which),
    }
