"""Newton's method for small models with a Gaussian prior."""

from collections.abc import Callable

import numpy as np

from ..types import Floats


def minimize_regularized_loss(
    compute_loss: Callable[[Floats], float],
    compute_derivatives: Callable[[Floats], tuple[Floats, Floats]],
    prior: Floats,
    precision: float,
    *,
    tolerance: float,
    initial: Floats | None = None,
    lower_bound: float = -np.inf,
    max_iterations: int = 50,
    max_step_trials: int = 20,
) -> Floats:
    """Minimize `loss(w) + precision / 2 * |w - prior|²` by projected, damped Newton steps.

    Args:
        compute_loss: Returns the loss of the weights, without the prior's penalty.
        compute_derivatives: Returns its gradient (weight_count,), and its Hessian or a positive
            semidefinite approximation (weight_count, weight_count).
        prior: (weight_count,) the mean of the Gaussian prior.
        precision: The inverse of the prior's variance.
        tolerance: The search ends when no step lowers the objective by more than this.
        initial: (weight_count,) the starting point. By default, `prior`.
        lower_bound: The minimum of every weight.
        max_iterations: The maximum number of steps.
        max_step_trials: The number of step sizes to try: 1, 1/2, 1/4 and so on.

    Returns:
        (weight_count,) the weights.
    """

    def compute_objective(weights: Floats) -> float:
        return compute_loss(weights) + precision / 2 * ((weights - prior) ** 2).sum()

    weights = prior if initial is None else initial
    objective = compute_objective(weights)
    for _ in range(max_iterations):
        gradient, hessian = compute_derivatives(weights)
        gradient = gradient + precision * (weights - prior)
        hessian = hessian + precision * np.eye(len(prior))
        is_free = (weights > lower_bound) | (gradient < 0)
        step = np.zeros_like(weights)
        step[is_free] = np.linalg.solve(hessian[np.ix_(is_free, is_free)], gradient[is_free])
        for step_size in 0.5 ** np.arange(max_step_trials):
            proposal = np.maximum(weights - step_size * step, lower_bound)
            if (new_objective := compute_objective(proposal)) < objective - tolerance:
                weights, objective = proposal, new_objective
                break
        else:
            break
    return weights
