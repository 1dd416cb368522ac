# Both features, concatenated and fused by a dense layer.
extends: seeing/bilinear
model:
  fusion: {use: concat, hidden: 36}  # ours: as many parameters as MUTAN
