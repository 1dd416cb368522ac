# Blinkies, as proposed: an encoder for each node, trained through the light and the camera.
# "ours" marks what the paper leaves open; docs/blinky.md gives the reasons.
data: nodes
model:
  dc:     {use: dc_blocker}                            # ours: as in the real device
  blinky: {use: conv1d, per: node, stages: 6}          # ours: the widths, batch norm, a bounded LED
  light:  {use: light, ambient: 0.1}                   # ours: gain and ambient; distances come with the data
  camera: {use: camera, fps: 30, noise: 0.01, bits: 8} # ours: noise and bits
  scene:  {use: vgg1d, depth: 4}                       # ours: the widths, batch norm
  label:  {use: classifier}
train: {epochs: 200, lr: 1e-3, schedule: steps, drops: [0.5, 0.75], batch: 16}  # ours: the batch
