"""Arrays, cameras and steering, for the plugins that need them.

Axes belong to the array: x forward, y left, z up. Azimuth runs from +x towards +y, in
(-180, 180] degrees; elevation is up from the x-y plane.
"""

Point = tuple[float, float, float]
SPEED_OF_SOUND = 343.0
