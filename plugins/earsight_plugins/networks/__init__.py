"""Encoders and heads."""

from collections.abc import Iterator

from earsight import Component, hookimpl


@hookimpl
def earsight_components() -> Iterator[Component]:
    yield Component(
        "encoder", "conv2d", f"{__name__}.encoders:Conv2dStream", "Strided convolutions, picture to vector."
    )
    yield Component("encoder", "conv1d", f"{__name__}.encoders:BlinkyEncoder", "The learned sound-to-light encoder.")
    yield Component("encoder", "vgg1d", f"{__name__}.encoders:Vgg1d", "VGG over time, averaged to a vector.")
    yield Component("encoder", "vgg2d", f"{__name__}.encoders:Vgg2d", "VGG over time and frequency, averaged.")
    yield Component("head", "upconv", f"{__name__}.heads:Upconv", "Upconvolutions, vector to class scores a pixel.")
    yield Component("head", "classifier", f"{__name__}.heads:Classifier", "A linear layer to class scores.")
