# Seeing Through Sounds, as proposed: angular spectrum and MFCC, fused by MUTAN.
# "ours" marks what the paper leaves open; docs/seeing.md gives the reasons.
data: rooms
model:
  angles:  {use: gcc_phat, from: audio}                  # ours: 181 x 181, mean over frames
  where:   {use: conv2d, widths: [64, 64, 128, 128, 256, 256, 256]}
  cepstra: {use: mfcc, from: audio, coefficients: 12}    # ours: 40 bands, window 512, hop 256
  what:    {use: conv2d, widths: [64, 64, 128, 128, 256, 256], strides: [[2, 1], [2, 1], [2, 1], 2, 2, 2]}
  fusion:  {use: mutan, from: [where, what], core: 32, rank: 10, size: 3072}
  decoder: {use: upconv, start: [4, 6], widths: [128, 64], kernels: [16, 8, 4]}  # ours: then resized
train: {epochs: 100, lr: 1e-4, betas: [0.5, 0.999], batch: 16}                   # ours: the batch
