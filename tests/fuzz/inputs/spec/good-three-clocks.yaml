# As a person writes it.
data: logs/*.hdf5
streams:
  cam:  {path: camera, time: &clock {path: stamp, unit: ns}, latency: 0.04, channels: bgr}
  pose: {time: *clock, kinds: {"3:7": quat_xyzw, '7': discrete}}
anchors: {stream: cam}
outputs:
  image: {from: cam, steps: [-1, 0], resize: {size: [4, 4]}, normalize: imagenet, axes: chw}
  action:
    from:
    - pose
    steps: {count: 16}
    relative: {to: pose, mode: se3, columns: "0:7"}
