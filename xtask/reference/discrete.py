"""Discrete distributions, at the ends of their supports, in far tails and at extreme parameters."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import product

from mpmath import mp, mpf

from table import Function, Point, Real, Section, require_domain
from tails import (
    Tails,
    complete_log_upper,
    compute_beta_tails,
    compute_gamma_tails,
    compute_log_beta,
    compute_log_tail,
)

PROBABILITIES = [0.0, 1e-100, 0.3, 1 - 1e-15, 1.0]
LOGITS = [-1e100, -800.0, -40.0, 0.0, 0.8, 40.0, 800.0]


def define_distribution(
    name: str,
    kinds: str,
    log_mass: Function,
    tails: Callable[..., Tails] | None,
    points: Sequence[Point],
    outside_points: Sequence[Point] = (),
) -> Iterator[Section]:
    """`kinds` has `r` or `i` for each parameter. The mass function rejects `outside_points`."""
    parameters = ", ".join(f"${kind}{index}" for index, kind in enumerate(kinds, 1))
    yield Section(f"{name}_lpmf($i0 | {parameters})", log_mass, points)
    if tails is None:
        return
    get_tails = cache(tails)
    for suffix, is_upper in [("lcdf", False), ("lccdf", True)]:
        yield Section(
            f"{name}_{suffix}($i0 | {parameters})",
            lambda *p, is_upper=is_upper: compute_log_tail(get_tails(*p), is_upper),
            [*points, *outside_points],
        )


def compute_log_choose(n: Real, k: Real) -> Real:
    return mp.loggamma(n + 1) - mp.loggamma(k + 1) - mp.loggamma(n - k + 1)


def multiply_log(count: int, log_probability: Real) -> Real:
    return count * log_probability if count else 0


def compute_binomial_log_mass(n: int, trials: int, p: Real) -> Real:
    require_domain(0 <= p <= 1)
    log_powers = multiply_log(n, mp.log(p)) + multiply_log(trials - n, mp.log1p(-p))
    return (compute_log_choose(trials, n) if 0 < n < trials else 0) + log_powers


def compute_binomial_tails(n: int, trials: int, p: Real) -> Tails:
    require_domain(0 <= p <= 1)
    if not 0 <= n < trials:
        return mpf(n >= 0), mpf(n < 0)
    return compute_beta_tails(mpf(n + 1), mpf(trials - n), p, 1 - p)[::-1]


def compute_logit_log_mass(n: int, trials: int, logit: Real) -> Real:
    log_powers = -n * mp.log1p(mp.exp(-logit)) - (trials - n) * mp.log1p(mp.exp(logit))
    return (compute_log_choose(trials, n) if 0 < n < trials else 0) + log_powers


def compute_poisson_log_mass(n: int, rate: Real) -> Real:
    require_domain(rate >= 0)
    return multiply_log(n, mp.log(rate)) - rate - mp.loggamma(n + 1)


def compute_poisson_tails(n: int, rate: Real) -> Tails:
    require_domain(rate >= 0)
    return compute_gamma_tails(mpf(n + 1), rate)[::-1] if n >= 0 else (mpf(0), mpf(1))


def compute_negative_binomial_log_mass(n: int, a: Real, b: Real) -> Real:
    return compute_log_choose(n + a - 1, n) - a * mp.log1p(1 / b) - n * mp.log1p(b)


def compute_negative_binomial_tails(n: int, a: Real, b: Real) -> Tails:
    return compute_beta_tails(a, mpf(n + 1), b / (1 + b), 1 / (1 + b)) if n >= 0 else (0, 1)


def compute_beta_binomial_log_mass(n: int, trials: int, a: Real, b: Real) -> Real:
    log_ratio = compute_log_beta(n + a, trials - n + b) - compute_log_beta(a, b)
    return compute_log_choose(trials, n) + log_ratio


def compute_beta_binomial_tails(n: int, trials: int, a: Real, b: Real) -> Tails:
    masses = [mp.exp(compute_beta_binomial_log_mass(k, trials, a, b)) for k in range(trials + 1)]
    return mp.fsum(masses[: n + 1]), mp.fsum(masses[n + 1 :])


def compute_beta_negative_binomial_log_mass(n: int, r: Real, a: Real, b: Real) -> Real:
    log_ratio = compute_log_beta(n + r, a + b) - compute_log_beta(r, a)
    return log_ratio + compute_log_choose(n + b - 1, n)


def compute_beta_negative_binomial_tails(n: int, r: Real, a: Real, b: Real) -> Tails:
    with mp.workdps(500):
        mass, lower = mp.exp(compute_beta_negative_binomial_log_mass(0, r, a, b)), mpf(0)
        for k in range(n + 1):
            lower += mass
            mass *= (k + r) * (k + b) / ((k + 1) * (k + r + a + b))
        return lower, 1 - lower


def compute_ordinal_log_mass(cdf: Function, y: int, eta: Real, *cuts: Real) -> Real:
    low, high = (cut - eta for cut in [-mp.inf, *cuts, mp.inf][y - 1 : y + 1])
    if low < 0 < high:
        return mp.log1p(-cdf(low) - cdf(-high))
    return mp.log(cdf(high) - cdf(low) if low < 0 else cdf(-low) - cdf(-high))


def compute_poisson_binomial_masses(*probabilities: Real) -> list[Real]:
    require_domain(all(0 <= p <= 1 for p in probabilities))
    masses = [mpf(0)] * (len(probabilities) + 1)
    for successes in product([0, 1], repeat=len(probabilities)):
        chances = (p if hit else 1 - p for p, hit in zip(probabilities, successes, strict=True))
        masses[sum(successes)] += mp.fprod(chances)
    return masses


def list_trial_sections() -> Iterator[Section]:
    yield from define_distribution(
        "bernoulli",
        "r",
        lambda n, p: compute_binomial_log_mass(n, 1, p),
        lambda n, p: compute_binomial_tails(n, 1, p),
        list(product([0, 1], PROBABILITIES)),
        [(-1, 0.3), (2, 0.3)],
    )
    yield from define_distribution(
        "bernoulli_logit",
        "r",
        lambda n, logit: compute_logit_log_mass(n, 1, logit),
        None,
        list(product([0, 1], LOGITS)),
    )
    yield from define_distribution(
        "binomial",
        "ir",
        compute_binomial_log_mass,
        compute_binomial_tails,
        [*product([0, 3, 11, 12], [12], PROBABILITIES), (0, 0, 0.3), (3, 5000, 0.6)]
        + [(n, 2 * 10**9, 0.3) for n in (5, 600_010_000, 10**9)],
        [(-1, 12, 0.3), (13, 12, 0.3)],
    )
    yield from define_distribution(
        "binomial_logit",
        "ir",
        compute_logit_log_mass,
        None,
        [*product([0, 3, 12], [12], LOGITS), (10**9, 2 * 10**9, 1e-5)],
    )
    shapes = [(2.0, 3.5), (1e-12, 1e-9), (1e12, 3e12), (0.5, 400.0)]
    yield from define_distribution(
        "beta_binomial",
        "irr",
        compute_beta_binomial_log_mass,
        compute_beta_binomial_tails,
        [(n, 60, *theta) for theta in shapes for n in (0, 14, 59, 60)],
    )
    yield from define_distribution(
        "hypergeometric",
        "iii",
        lambda n, m, a, b: (
            compute_log_choose(a, n) + compute_log_choose(b, m - n) - compute_log_choose(a + b, m)
        ),
        None,
        [(0, 5, 7, 9), (5, 5, 7, 9), (7, 16, 7, 9), (100, 100, 100, 2000), (3, 9, 10**9, 10**9)],
    )
    yield from define_distribution(
        "discrete_range",
        "ii",
        lambda n, low, high: -mp.log(high - low + 1),
        lambda n, low, high: (
            mpf(n - low + 1) / (high - low + 1),
            mpf(high - n) / (high - low + 1),
        ),
        [(n, -(2 * 10**9), 2 * 10**9) for n in (-(2 * 10**9), 0, 2 * 10**9 - 1, 2 * 10**9)],
    )
    chances = [(0.2, 0.5, 0.9), (0.0, 0.5, 1.0), (1e-30, 1e-30, 1e-30), (1.0, 1.0, 0.3)]
    points = [(n, *theta) for theta in chances for n in range(4)]
    arguments = "($i0 | [$r1, $r2, $r3]')"
    yield Section(
        f"poisson_binomial_lpmf{arguments}",
        lambda n, *p: mp.log(compute_poisson_binomial_masses(*p)[n]),
        points,
    )

    def compute_tails(n: int, *probabilities: Real) -> Tails:
        masses = compute_poisson_binomial_masses(*probabilities)
        return mp.fsum(masses[: n + 1]), mp.fsum(masses[n + 1 :])

    for suffix, is_upper in [("lcdf", False), ("lccdf", True)]:
        yield Section(
            f"poisson_binomial_{suffix}{arguments}",
            lambda *p, is_upper=is_upper: compute_log_tail(compute_tails(*p), is_upper),
            points,
        )


def list_count_sections() -> Iterator[Section]:
    counts = [0, 1, 7, 4000, 2 * 10**9]
    yield from define_distribution(
        "poisson",
        "r",
        compute_poisson_log_mass,
        compute_poisson_tails,
        list(product(counts, [0.0, 1e-100, 2.5, 4100.0, 2.00001e9, 1e30])),
        [(-1, 2.5)],
    )
    yield from define_distribution(
        "poisson_log",
        "r",
        lambda n, x: compute_poisson_log_mass(n, mp.exp(x)),
        None,
        list(product(counts, [-800.0, 0.8, 21.4164, 700.0])),
    )
    pairs = [(2.0, 3.0), (1e-12, 1e-9), (1e12, 2e11), (4000.0, 1.0), (5.0, 1e15), (1e15, 0.5)]
    points = [(n, *theta) for theta in pairs for n in counts]
    yield from define_distribution(
        "neg_binomial",
        "rr",
        compute_negative_binomial_log_mass,
        compute_negative_binomial_tails,
        points,
        [(-1, 2.0, 3.0)],
    )
    yield from define_distribution(
        "neg_binomial_2",
        "rr",
        lambda n, mu, phi: compute_negative_binomial_log_mass(n, phi, phi / mu),
        lambda n, mu, phi: compute_negative_binomial_tails(n, phi, phi / mu),
        [*points, (2 * 10**9, 1e9, 2.0)],
        [(-1, 2.0, 3.0)],
    )
    yield from define_distribution(
        "neg_binomial_2_log",
        "rr",
        lambda n, x, phi: compute_negative_binomial_log_mass(n, phi, phi / mp.exp(x)),
        None,
        [
            *product([0, 7, 4000], [-800.0, 0.8, 800.0], [1e-12, 3.0, 1e15]),
            *product([2 * 10**9], [0.8, 21.0], [1e-12, 3.0, 1e15]),
        ],
    )
    triples = [
        (3.0, 6.0, 2.0),
        (0.5, 0.2, 0.7),
        (4.0, 60.0, 3.0),
        (1e-9, 2.0, 1e-6),
        (3.0, 1e7, 4e6),
    ]
    yield from define_distribution(
        "beta_neg_binomial",
        "rrr",
        compute_beta_negative_binomial_log_mass,
        compute_beta_negative_binomial_tails,
        [(n, *theta) for theta in triples for n in (0, 7, 500)] + [(20000, 3.0, 6.0, 2.0)],
        [(-1, 3.0, 6.0, 2.0)],
    )
    yield from define_distribution(
        "yule_simon",
        "r",
        lambda n, a: mp.log(a) + compute_log_beta(n, a + 1),
        lambda n, a: complete_log_upper(mp.log(n) + compute_log_beta(n, a + 1)),
        list(product(counts[1:], [1e-12, 2.5, 1e12])),
    )


def list_categorical_sections() -> Iterator[Section]:
    cuts = [(-1.0, 1.5), (1.0, 1.0001)]
    points = [(y, eta, *c) for c in cuts for eta in (-800.0, -45.0, 0.3, 60.0) for y in (1, 2, 3)]
    for name, cdf in [("logistic", mp.sigmoid), ("probit", mp.ncdf)]:
        yield Section(
            f"ordered_{name}_lpmf($i0 | $r1, [$r2, $r3]')",
            lambda *p, cdf=cdf: compute_ordinal_log_mass(cdf, *p),
            points,
        )
    yield Section(
        "categorical_logit_lpmf($i0 | [$r1, $r2, $r3]')",
        lambda y, *x: x[y - 1] - mp.log(mp.fsum(map(mp.exp, x))),
        [(y, *x) for x in [(0.1, -0.4, 2.0), (900.0, -900.0, 899.0)] for y in (1, 2, 3)],
    )

    def compute_multinomial_log_mass(n: int, m: int, p: Real) -> Real:
        return compute_binomial_log_mass(n, n + m, p)

    yield Section(
        "multinomial_lpmf({$i0, $i1} | [$r2, 1 - $r2]')",
        compute_multinomial_log_mass,
        list(product([0, 3], [0, 5], [0.0, 1e-100, 0.3, 1.0])),
    )
    yield Section(
        "dirichlet_multinomial_lpmf({$i0, $i1} | [$r2, $r3]')",
        lambda n, m, a, b: compute_beta_binomial_log_mass(n, n + m, a, b),
        [(n, 5, *theta) for n in (0, 3) for theta in [(2.0, 3.5), (1e-12, 1e-9), (1e12, 3e12)]],
    )
