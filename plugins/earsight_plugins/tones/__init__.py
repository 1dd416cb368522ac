"""A Blinky that sends several values through one LED, each as the strength of one blink rate."""

from collections.abc import Iterator

from earsight import Component, hookimpl


@hookimpl
def earsight_components() -> Iterator[Component]:
    yield Component("encoder", "causal", f"{__name__}.causal:Causal", "Causal convolutions, log-mel to a few values.")
    yield Component("feature", "tones", f"{__name__}.link:Tones", "Each value as the strength of one blink rate.")
    yield Component("feature", "untones", f"{__name__}.link:Untones", "The strength of each blink rate in the pixels.")
    yield Component("encoder", "attend", f"{__name__}.attend:Attend", "Pools over nodes and time, by attention.")
