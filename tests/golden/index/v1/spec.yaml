# `index` is what this saves, after the line with its checksum.
data: ../../spec/v1/robot.h5
layout: {groups: "data/demo_*"}
time: {path: ms, unit: ms}
streams:
  force: {path: log, columns: [2, 1], time: {path: log, column: 0}, unsorted: sort, max_gap: 0.2}
  imu: {fields: [y, x], hz: 10, latency: 0.01}
  goal: {path: cam, constant: last}
anchors: {stream: cam, skip_first: 1}
outputs:
  cam: {from: cam}
  goal: {from: goal}
  state: {from: [force, imu, "@gain"], steps: [0, 1]}
