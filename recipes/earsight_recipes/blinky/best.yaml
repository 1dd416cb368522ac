# Ours: a causal encoder on the device, whose values set the strengths of blink rates.
data: nodes
model:
  dc:        {use: dc_blocker}
  mel:       {use: log_mel, bands: 40, window: 512, hop: 256, causal: true}
  vary:      {use: vary, nodes: 1}
  code:      {use: causal}
  blinky:    {use: tones}
  light:     {use: light, ambient: 0.1}
  camera:    {use: camera, fps: 30, noise: 0.01, bits: 8, phase: random}
  strengths: {use: untones}
  scene:     {use: attend}
  label:     {use: classifier}
task: {smoothing: 0.05}
train: {epochs: 200, optimiser: muon, lr: 6e-3, weight_decay: 0.1, schedule: cycle, batch: 32, validate_every: 10}
