# The complex spectrogram of every microphone, with no crafted feature.
extends: seeing/fc
model:
  angles: null
  where: null
  cepstra: null
  spectra: {use: spectrogram, after: audio}
  what: {widths: [64, 64, 128, 256, 256, 384, 384], strides: null}  # ours: as the angular stream
  fusion: {from: what}
