defaults:
  - local
  - _self_

name: local_sigmoid
init_gain: 1.0
