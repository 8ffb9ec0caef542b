"""The Newton solver, against closed-form solutions and the optimality conditions."""

import numpy as np
import pytest

from spacy_ensemble.runtime.newton import minimize_regularized_loss

PRECISION = 2.0


def generate_problem(seed):
    """Return a design matrix, Poisson counts and a prior mean."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(100, 4))
    return X, rng.poisson(np.exp(X @ [1.0, -0.7, 0.4, -0.3])), rng.random(4)


def compute_poisson_derivatives(X, counts, weights):
    rates = np.exp(X @ weights)
    return X.T @ (rates - counts), (X.T * rates) @ X


def test_one_step_solves_ridge_regression():
    X, targets, prior = generate_problem(0)
    weights = minimize_regularized_loss(
        lambda w: ((X @ w - targets) ** 2).sum() / 2,
        lambda w: (X.T @ (X @ w - targets), X.T @ X),
        prior,
        PRECISION,
        tolerance=0,
        initial=np.full(4, 50.0),
        max_iterations=1,
    )
    scale = np.sqrt(PRECISION)
    augmented = np.vstack([X, scale * np.eye(4)]), np.append(targets, scale * prior)
    assert weights == pytest.approx(np.linalg.lstsq(*augmented)[0])


@pytest.mark.parametrize("lower_bound", [-np.inf, 0])
@pytest.mark.parametrize("seed", range(5))
def test_solution_satisfies_kkt_conditions(seed, lower_bound):
    X, counts, prior = generate_problem(seed)
    weights = minimize_regularized_loss(
        lambda w: (np.exp(X @ w) - counts * (X @ w)).sum(),
        lambda w: compute_poisson_derivatives(X, counts, w),
        prior,
        PRECISION,
        tolerance=1e-12,
        lower_bound=lower_bound,
    )
    gradient = compute_poisson_derivatives(X, counts, weights)[0] + PRECISION * (weights - prior)
    is_active = weights == lower_bound
    assert is_active.any() == (lower_bound == 0)
    assert (weights >= lower_bound).all() and (gradient[is_active] > 0).all()
    assert gradient[~is_active] == pytest.approx(0, abs=1e-3)


def test_backtracking_converges_where_full_steps_diverge():
    """Undamped Newton steps on sqrt(1 + w²) map w to -w³."""
    weights = minimize_regularized_loss(
        lambda w: np.sqrt(1 + w @ w),
        lambda w: (w / np.sqrt(1 + w @ w), np.eye(1) * (1 + w @ w) ** -1.5),
        np.zeros(1),
        1e-9,
        tolerance=1e-12,
        initial=np.array([10.0]),
    )
    assert weights == pytest.approx([0], abs=1e-5)
