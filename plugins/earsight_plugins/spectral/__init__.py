"""Features of each channel on its own."""

from collections.abc import Iterator

from earsight import Component, hookimpl


@hookimpl
def earsight_components() -> Iterator[Component]:
    yield Component("feature", "mfcc", f"{__name__}.mel:Mfcc", "Mel-frequency cepstral coefficients.")
    yield Component("feature", "log_mel", f"{__name__}.mel:LogMel", "Mel band energies in dB.")
    yield Component("feature", "spectrogram", f"{__name__}.stft:Spectrogram", "Real and imaginary short-time spectrum.")
    yield Component("feature", "dc_blocker", f"{__name__}.power:DcBlocker", "The Blinky firmware's high-pass filter.")
    yield Component("feature", "power", f"{__name__}.power:Power", "Sound power of each buffer in dB.")
