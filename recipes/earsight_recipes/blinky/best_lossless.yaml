# The ceiling for blinky/best: all the audio arrives, and no device limits the network.
extends: blinky/best
model:
  mix: {use: mix, after: vary}
  code: {widths: [32, 48, 64, 96, 128], context: [192], values: null}
  blinky: null
  light: null
  camera: null
  strengths: null
  scene: {width: 256, depth: 1}
