# A picture from light alone: twelve Blinkies round the room, with a learned encoder, and no array.
data:
  use: rooms
  nodes: [[0.1, 2, 0.4], [0.1, 3.3, 1.6], [0.1, 4.6, 0.4], [0.8, 5.9, 1.6], [2.25, 5.9, 0.4], [3.7, 5.9, 1.6],
          [4.4, 4.6, 0.4], [4.4, 3.3, 1.6], [4.4, 2, 0.4], [2.25, 2.4, 2.4], [1.4, 4.3, 2.4], [3.1, 4.3, 2.4]]
model:
  dc:        {use: dc_blocker}
  mel:       {use: log_mel, bands: 32, window: 512, hop: 256, causal: true}
  code:      {use: causal, widths: [8, 16, 32], strides: [2, 2, 2], context: [48], values: 7, hold: 1}
  blinky:    {use: tones}
  light:     {use: light, ambient: 0.1}
  camera:    {use: camera, fps: 30, noise: 0.01, bits: 8, phase: random}
  strengths: {use: untones, seconds: 1}
  scene:     {use: vgg1d, depth: 2, width: 128}
  spread:    {use: concat, hidden: 256, size: 1536}
  decoder:   {use: upconv, start: [4, 6], widths: [64, 32], kernels: [4, 4, 4]}
task: {overlap: 0.5, stride: 8}
train: {epochs: 100, optimiser: muon, lr: 4e-3, weight_decay: 0.05, schedule: cycle, batch: 32}
