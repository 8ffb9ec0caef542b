"""The presets' optimizer and learning-rate schedule."""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

import numpy as np
from thinc.api import Optimizer

from ..layers.embedding_table import EMBEDDING_PARAM
from ..runtime.compiler import compile_kernel
from ..types import Floats


def trapezoid(
    rate: float, total_steps: int, warmup_steps: int = 50, decay: float = 0.6
) -> Iterator[float]:
    """Yield each step's learning rate: a linear warmup, a constant phase and a linear decay.

    Args:
        rate: The learning rate of the constant phase.
        total_steps: The number of steps after which the rate is zero.
        warmup_steps: The length of the warmup.
        decay: The length of the decay, as a fraction of `total_steps`.
    """
    for step in count(1):
        decay_factor = (total_steps + 1 - step) / max(decay * total_steps, 1)
        yield rate * max(0.0, min(1.0, step / max(warmup_steps, 1), decay_factor))


class LazyAdam(Optimizer):
    """AdamW in one pass over the weights, which skips the rows that have no gradient.

    A batch touches few rows of an embedding table. Thinc's Adam would update all of them, in
    several passes, and take longer than the rest of the step.
    """

    embedding_boost = 1.0

    def __call__(
        self, key: tuple[int, str], weights: Any, gradient: Any, *, lr_scale: float = 1.0
    ) -> Any:
        if key not in self.mom1:
            self.mom1[key], self.mom2[key] = np.zeros_like(weights), np.zeros_like(weights)
        self.nr_update[key] += 1
        step = self.nr_update[key]
        rate = lr_scale * self.learn_rate * (1 - self.b2**step) ** 0.5 / (1 - self.b1**step)
        if key[1] == EMBEDDING_PARAM:
            rate *= self.embedding_boost
        arrays: list[Any] = [weights, gradient, self.mom1[key], self.mom2[key]]
        settings = [rate, self.b1, self.b2, self.eps, 1 - self.learn_rate * self.L2]
        rows = [array.reshape(-1, array.shape[-1]) for array in arrays]
        _apply_adam_update(*rows, *np.array(settings, np.float32))
        return weights, gradient


def make_lazy_adam(
    learn_rate: float | Iterable[float] = 0.004,
    beta1: float = 0.9,
    beta2: float = 0.98,
    weight_decay: float = 0.03,
    embedding_boost: float = 3.0,
) -> Optimizer:
    """Return a `LazyAdam` optimizer.

    Args:
        learn_rate: A constant learning rate, or one for each step.
        beta1: The decay rate of the first moment.
        beta2: The decay rate of the second moment.
        weight_decay: The decoupled weight decay, relative to the learning rate.
        embedding_boost: Multiplies the rate for embedding tables, whose rows are rarely updated.
    """
    optimizer = LazyAdam(
        learn_rate,  # type: ignore[arg-type]
        beta1=beta1,
        beta2=beta2,
        L2=weight_decay,
        grad_clip=0.0,
        use_averages=False,
    )
    optimizer.embedding_boost = embedding_boost
    return optimizer


@compile_kernel
def _apply_adam_update(
    weights: Floats,
    gradient: Floats,
    first_moment: Floats,
    second_moment: Floats,
    rate: float,
    beta1: float,
    beta2: float,
    epsilon: float,
    decay: float,
) -> None:
    """Apply AdamW (Loshchilov and Hutter 2019) in place, and zero `gradient`.

    All arrays are (row_count, width). `rate` includes the bias correction.
    """
    one = np.float32(1)
    tiny = np.float32(1e-30)  # Keeps the moments clear of subnormal numbers, which are very slow.
    for i in range(weights.shape[0]):
        w, g, m, v = weights[i], gradient[i], first_moment[i], second_moment[i]
        gradient_norm = np.float32(0)
        for j in range(len(g)):
            gradient_norm += abs(g[j])
        if gradient_norm:
            for j in range(len(g)):
                m[j] = beta1 * m[j] + (one - beta1) * g[j] + tiny
                v[j] = beta2 * v[j] + (one - beta2) * g[j] * g[j] + tiny
                w[j] = decay * w[j] - rate * m[j] / (np.sqrt(v[j]) + epsilon)
                g[j] = 0
