data:
  - {path: arm.h5, select: [demo_0], streams: {x: {path: wrench}}}
  - {path: arm.h5, select: [demo_1], streams: {x: {path: wrench, columns: "0:2"}}}
layout: {groups: "demo_*"}
outputs:
  x: {from: x, normalize: min_max, pad_to: 3}
