data: robot.h5
layout: {ids: flat/x}
holdout: {fraction: 0.3, part: val, seed: 7}
outputs: {x: {from: flat/x}}
