"""Activation functions for compiled loops."""

from typing import Any

from numpy import float32 as f32

from ..runtime.compiler import compile_kernel
from ..types import Floats


@compile_kernel
def compute_tanh(x: Any) -> Any:
    """Return tanh of the scalar `x`, by seven terms of Lambert's continued fraction.

    Unlike libm's tanh, this vectorizes.
    """
    x = min(max(x, f32(-4.97)), f32(4.97))
    x2 = x * x
    numerator = x * (f32(135135) + x2 * (f32(17325) + x2 * (f32(378) + x2)))
    return numerator / (f32(135135) + x2 * (f32(62370) + x2 * (f32(3150) + x2 * f32(28))))


@compile_kernel
def apply_gelu_inplace(X: Floats) -> None:
    """Overwrite the matrix `X` with its GELU.

    The tanh approximation of Hendrycks and Gimpel (2016) is within 0.0005 of the exact value.
    """
    for i in range(X.shape[0]):
        for j in range(X.shape[1]):
            x = X[i, j]
            tanh = compute_tanh(x * (f32(0.7978846) + f32(0.0356774) * x * x))
            X[i, j] = f32(0.5) * x * (f32(1) + tanh)
