# All the audio, sent without loss, as log-mel energies into a 2-D VGG.
extends: blinky/learned
model:
  blinky: {use: log_mel, bands: 40, window: 640, hop: 320, per: null}  # ours: 40 ms frames, half overlapping
  light: null
  camera: null
  scene: {use: vgg2d, depth: 4, width: 16}
