# The angular spectrum alone: where, but hardly what.
extends: seeing/fc
model:
  cepstra: null
  what: null
  where: {widths: [64, 64, 128, 256, 256, 384, 384]}  # ours: wider, to keep the parameters equal
  fusion: {from: where}
