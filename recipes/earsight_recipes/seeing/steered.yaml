# Ours: learned weightings of the spectrum, each steered onto the camera's columns.
data: rooms
model:
  heard:   {use: blank}
  weights: {use: bin_weights, streams: 8}
  lags:    {use: correlate, from: [heard, weights]}
  beams:   {use: steer}
  decoder: {use: columns}
task: {overlap: 0.5}
train: {epochs: 100, optimiser: muon, lr: 4e-3, weight_decay: 0.05, schedule: cycle, batch: 32, fresh: true}
