"""Models that run without earsight. An exporter is a component: a function of a run and a path."""

from collections.abc import Iterator

from earsight import Command, Component, hookimpl


@hookimpl
def earsight_components() -> Iterator[Component]:
    yield Component("exporter", "onnx", f"{__name__}.onnx_files:export_onnx", "ONNX, with the features inside.")
    yield Component("exporter", "c", f"{__name__}.c_files:export_c", "A Blinky's encoder as C99.")


@hookimpl
def earsight_commands() -> Iterator[Command]:
    yield Command("export", f"{__name__}.command:command", "Write a model that runs without earsight.")
