# The floor for blinky/best: the conventional Blinky, with the same training and a deeper receiver.
extends: blinky/best
model:
  mel:   null
  power: {use: power, buffer: 64, after: dc}
  vary:  {nodes: null, time_mask: 0}
  code:  null
  blinky: {use: led_map, curve: linear}
  strengths: null
  scene: {width: 48, depth: 6}
