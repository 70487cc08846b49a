data: arm.h5
layout: {groups: "demo_*"}
hz: 10
streams:
  pose:  {kinds: {"3:7": quat_xyzw, "7": discrete}}
  force: {path: wrench, columns: "0:2", time: {path: wrench_ms, unit: ms}, latency: 0.01, max_gap: 0.5}
anchors: {stream: pose}
outputs:
  state: {from: [pose, force], normalize: mean_std, pad_to: 12}
  action:
    from: pose
    steps: {count: 3}
    relative: {to: pose, mode: se3, columns: "0:7"}
    rotation: rot6d
    normalize: [{mode: min_max, columns: "0:3"}, {mode: quantile, columns: 9, eps: 0.001}]
  push: {from: force, steps: [0, 1], hz: 15, relative: {to: force, mode: delta}, normalize: quantile}
