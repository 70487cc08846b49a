data: undeclared.h5
layout: file
time: t
anchors: {hz: 8}
outputs:
  object: {from: object, steps: [0], normalize: mean_std}
  moves: {from: [object, gripper], steps: [1, 2], relative: {to: [object, gripper], columns: "0:3"}, normalize: mean_std}
  differences: {from: object, steps: [1], relative: {to: object}, normalize: mean_std}
  pose: {from: pose, steps: [0], normalize: mean_std}
  pose_moves: {from: pose, steps: [1], relative: {to: pose, columns: 3}, normalize: {mode: mean_std, columns: 3}}
  heading: {from: heading, steps: [0], normalize: mean_std}
  reward: {from: reward, steps: [0], normalize: mean_std}
  depth: {from: depth, steps: [0], normalize: mean_std}
  depth_change: {from: depth, steps: [1], relative: {to: depth}, normalize: mean_std}
  image: {from: image, steps: [0], normalize: mean_std}
  raw_depth: {from: depth, steps: [0]}
