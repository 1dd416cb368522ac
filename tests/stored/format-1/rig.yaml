format: 1
positions:
- - 0.1
  - 0.1
  - 0
- - -0.1
  - 0.1
  - 0
- - -0.1
  - -0.1
  - 0
- - 0.1
  - -0.1
  - 0
camera:
  fov: 76
  height: 360
  width: 480
  azimuth: 90
  elevation: -90
  roll: 0.0
  position:
  - 0.0
  - 0.0
  - 0.0
mount:
  position:
  - 0.45
  - 0.3
  - 0.58
  height: 1.25
  azimuth: 0
