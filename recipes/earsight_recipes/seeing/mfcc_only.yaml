# MFCC alone: what, but hardly where.
extends: seeing/fc
model:
  angles: null
  where: null
  what: {widths: [64, 64, 128, 256, 384, 448]}  # ours: wider, to keep the parameters equal
  fusion: {from: what}
