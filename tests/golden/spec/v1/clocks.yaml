version: 1
data: robot.h5
layout: {groups: "data/demo_*"}
time: {path: ms, unit: ms}
streams:
  pose: {kinds: {"3:7": quat_xyzw, "7": discrete}, latency: 0.01, max_gap: 0.15}
  force:
    path: log
    columns: ["1:", 1]
    time: {path: log, column: 0}
    unsorted: sort
    tolerance: 0.002
  grip: {path: pose, columns: -1, hz: 12.5, interp: nearest}
  late: {path: pose, columns: "0:2", time: {path: sec, nanos: nsec, unit: s}, interp: previous}
anchors: {hz: 8, skip_first: 1, skip_last: 1}
outputs:
  action:
    from: pose
    steps: {start: -1, count: 3, stride: 2}
    hz: 20
    relative: {to: pose, mode: se3, columns: "0:7"}
    rotation: rot6d
    normalize: {mode: quantile, columns: "0:3", eps: 0.001, clip: true}
    pad_to: 12
  moves:
    from: late
    steps: [0, 1]
    relative: [{to: late, mode: delta, columns: 0}, {to: [late], mode: subtract, columns: 1}]
    normalize: [mean_std]
    mask: false
  state: {from: [force, grip], steps: [-3, 0], pad: zero, normalize: min_max, dtype: float64}
