# The conventional Blinky: sound power, mapped to light as the firmware does.
extends: blinky/learned
model:
  power:  {use: power, buffer: 64, after: dc}
  blinky: {use: led_map, curve: firmware, per: null}  # or curve: entropy, fitted to the training data
