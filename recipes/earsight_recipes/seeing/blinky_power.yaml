# seeing/blinky with conventional Blinkies, which send sound power.
extends: seeing/blinky
model:
  mel: null
  code: null
  power:  {use: power, buffer: 64, after: dc}
  blinky: {use: led_map, curve: linear, range_db: [-55, -15]}
  strengths: null
