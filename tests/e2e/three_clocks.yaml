data: logs/*.hdf5
streams:
  cam:   {path: wrist/jpeg, time: {path: wrist/stamp, unit: ns}, latency: 0.04, channels: bgr}
  pose:  {path: arm/pose, time: {path: arm/stamp, unit: ms}, kinds: {"3:7": quat_xyzw, "7": discrete}}
  force: {path: ft/wrench, time: ft/t, max_gap: 0.05}
anchors: {stream: cam}
outputs:
  image:  {from: cam, steps: [-1, 0], resize: {size: [224, 224]}, normalize: imagenet, axes: chw, dtype: bfloat16}
  force:  {from: force, steps: {start: -31, count: 32}, hz: 200, normalize: mean_std}
  action: {from: pose, steps: {count: 16}, hz: 10, relative: {to: pose, mode: se3, columns: "0:7"}, rotation: rot6d}
