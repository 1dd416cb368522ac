# All the audio, sent without loss, into a 1-D VGG.
extends: blinky/learned
model:
  blinky: null
  light: null
  camera: null
  scene: {depth: 10, width: 4, max_width: 256}  # ours: as deep as the encoder and classifier together
