"""The rules that every step must keep, for plugins' own tests."""

import io
from typing import Any

import torch
from torch import Tensor

from earsight import draws
from earsight.registry import Registry, resolve
from earsight.signals import Signal

BATCH = 3


def check_component(component: str | type, *sources: Signal, target: Signal | None = None, **options: Any) -> None:
    """Raise an AssertionError that names the first rule broken.

    `component` is a class or an installed name, and `sources` are its inputs. A head or an
    augmentation also needs the `target`.
    """
    factory = resolve(Registry().components[component]) if isinstance(component, str) else component

    def build(seed: int) -> Any:
        torch.manual_seed(seed)
        return factory(*sources, *([target] if target else []), **options)

    def run(layer: Any, inputs: list[Tensor], items: range = range(BATCH)) -> Tensor:
        torch.manual_seed(0)
        given = [value[items.start : items.stop] for value in inputs]
        with draws.item_seeds(items):
            if target and augments:
                return torch.as_tensor(layer(*given, torch.zeros(len(items), *target.shape, dtype=torch.long))[0])
            return torch.as_tensor(layer(*given))

    def require(holds: object, rule: str) -> None:
        if not holds:
            raise AssertionError(f"{getattr(component, '__name__', component)}: {rule}")

    with torch.random.fork_rng():
        layer, inputs = build(0), [_sample(source) for source in sources]
        output, first = layer.output, sources[0]
        augments = bool(target) and "class" not in output.axes
        getattr(layer, "fit", lambda _: None)(lambda: [inputs[0].detach()])
        trained = run(layer.train(), inputs)
        require(trained.shape == (BATCH, *output.shape), f"declares {output}, but gives {tuple(trained.shape[1:])}")
        if "time" in output.axes and "time" in first.axes:
            lasts = output.seconds if output.rate else 0
            require(abs(lasts / first.seconds - 1) < 0.2, f"at its rate, {first.seconds:g} s would become {lasts:g} s")
        learners = {name: weights for name, weights in layer.named_parameters() if weights.requires_grad}
        require(trained.requires_grad, "no gradient passes")
        wanted = [*inputs, *learners.values()]
        slopes = torch.autograd.grad(trained, wanted, torch.randn_like(trained), allow_unused=True)
        require(any(slope is not None and slope.any() for slope in slopes[: len(inputs)]), "no gradient passes")
        require(all(slope is None or slope.isfinite().all() for slope in slopes), "a gradient is not finite")
        for name, slope in zip(learners, slopes[len(inputs) :], strict=True):
            require(slope is not None, f"{name} gets no gradient")

        with torch.no_grad():
            result, silence = run(layer.train(augments), inputs), [torch.zeros_like(value) for value in inputs]
            require(result.isfinite().all() and run(layer, silence).isfinite().all(), "its output is not finite")
            alone = torch.cat([run(layer, inputs, range(item, item + 1)) for item in range(BATCH)])
            close = torch.allclose(alone, result, rtol=1e-3, atol=1e-4 * float(result.abs().max()))
            require(close or augments, "an item depends on its batch. Random numbers must come from earsight.draws.")
            require(run(build(1), inputs).equal(run(build(1), inputs)), "the same seed gives another output")
            torch.save(layer.state_dict(), stored := io.BytesIO())
            (restored := build(1)).load_state_dict(torch.load(io.BytesIO(stored.getvalue()), weights_only=True))
            require(run(restored.train(augments), inputs).equal(result), "some state is lost when it is saved")


def _sample(source: Signal) -> Tensor:
    """Values in the range that the unit suggests, at a different level in each item."""
    shape, levels = (BATCH, *source.shape), torch.linspace(0.3, 1, BATCH).view(-1, *[1] * len(source.shape))
    if source.unit in ("brightness", "irradiance", "pixel"):
        return (levels * torch.rand(shape)).requires_grad_()
    return (
        levels * torch.randn(shape) * 10 - 45 if source.unit == "dB" else levels * torch.randn(shape)
    ).requires_grad_()
