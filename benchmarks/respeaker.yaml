# The array of BrownsugarZeer/Multi_SSL on a table, in rooms that vary: the real one is not described.
extends: seeing/steered
data:
  array: {positions: [[0.02285, 0.02285, 0], [-0.02285, 0.02285, 0], [-0.02285, -0.02285, 0], [0.02285, -0.02285, 0]]}
  room: {size: [[4, 7], [5.5, 8], [2.4, 3.2]], rt60: [0.15, 0.5]}
  mount: {position: [2, 1.2, 0.8]}
  distance: [1.2, 3.8]
  objects: [1, 2]
  snr: [10, 40]
  scenes: {train: 1000, validation: 200, test: 200}
train: {epochs: 8, validate_every: 8}
