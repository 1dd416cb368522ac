"""From an LED to a pixel: the Blinky's channel."""

from collections.abc import Iterator

from earsight import Component, hookimpl


@hookimpl
def earsight_components() -> Iterator[Component]:
    yield Component("encoder", "led_map", f"{__name__}.led_map:LedMap", "The conventional Blinky: dB to brightness.")
    yield Component("channel", "light", f"{__name__}.light:Light", "LED range, attenuation and ambient light.")
    yield Component("channel", "camera", f"{__name__}.camera:Camera", "Exposure, noise, saturation, gamma and bits.")
    yield Component(
        "channel", "flicker", f"{__name__}.disturbances:Flicker", "Ambient light that pulses with the mains."
    )
    yield Component("channel", "drift", f"{__name__}.disturbances:Drift", "A gain that wanders.")
    yield Component("channel", "occlusion", f"{__name__}.disturbances:Occlusion", "Something in front of the LEDs.")
    yield Component(
        "channel", "crosstalk", f"{__name__}.disturbances:Crosstalk", "LED colours mixed into camera colours."
    )
