data: [{path: "robot.h*", split: train, layout: {groups: "data/*"}, time: {path: ms, unit: ms}}]
streams:
  cam: {channels: bgr}
  goal: {path: cam, constant: last}
  gain: {path: "@gain"}
  imu: {fields: [y, x]}
anchors: {stream: cam}
outputs:
  image:
    from: [cam, goal]
    steps: [-1, 0]
    flip_vertical: true
    crop: {size: [4, 5], mode: random, per: frame}
    resize: {size: [3, 3], mode: letterbox, antialias: false}
    jitter: {brightness: 0.2, contrast: [0.8, 1.1], saturation: 0.3, hue: 0.05}
    normalize: {mean: [0.4, 0.5, 0.6], std: 0.5}
    axes: chw
  plain: {from: cam, crop: {size: [3, 3]}, normalize: signed, dtype: float16}
  code:
    from: [imu, gain]
    steps: {count: 3}
    ops:
      - op: layer_norm
        weight: {file: robot.h5, path: model/gain}
        bias: {file: robot.h5, path: model/gain}
        residual: {file: robot.h5, path: model/gain}
        eps: 0.01
      - op: linear
        weight: {file: robot.h5, path: model/weight}
        bias: {file: robot.h5, path: model/bias}
        activation: gelu
      - {op: attention, heads: 2}
      - {op: relu_scale, scale: 1.5}
      - {op: relu_scale, scale: {file: robot.h5, path: model/gain}}
      - {op: silu_mul}
      - {op: softmax}
