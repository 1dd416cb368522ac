# Ours: learned weightings of the spectrum, each steered onto the camera's columns.
data: rooms
model:
  weights: {use: bin_weights, streams: 8}
  beams:   {use: steer, from: [audio, weights]}
  decoder: {use: columns}
task: {overlap: 0.5}
train: {epochs: 20, lr: 4e-3, weight_decay: 0.05, schedule: cycle, batch: 16}
