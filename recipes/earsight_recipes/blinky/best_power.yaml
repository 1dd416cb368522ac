# The floor for blinky/best: the conventional Blinky, with a deeper receiver.
extends: blinky/best
model:
  mel:   null
  power: {use: power, buffer: 64, after: dc}
  vary:  {nodes: null, time_mask: 0}
  mix:   {use: mix, after: vary}
  code:  null
  blinky: {use: led_map, curve: linear}
  shade: {use: occlusion, probability: 0.15, only: training, after: light}
  strengths: null
  scene: {width: 48, depth: 6}
