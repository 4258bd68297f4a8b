"""Both tail probabilities of the basic distributions, each with full relative precision."""

from collections.abc import Callable

from mpmath import mp, mpf

from table import Real

Tails = tuple[Real, Real]


def compute_log_tail(tails: Tails, is_upper: bool) -> Real:
    tail, other = tails[::-1] if is_upper else tails
    return mp.log(tail) if tail < 0.5 else mp.log1p(-other)


def complete_lower(lower: Real) -> Tails:
    return lower, 1 - lower


def complete_log_upper(log_upper: Real) -> Tails:
    return -mp.expm1(log_upper), mp.exp(log_upper)


def compute_normal_tails(z: Real) -> Tails:
    return mp.ncdf(z), mp.ncdf(-z)


def compute_log_beta(a: Real, b: Real) -> Real:
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


def evaluate_fraction(first: Real, get_terms: Callable[[int], tuple[Real, Real]]) -> Real:
    """`first + a1 / (b1 + a2 / (b2 + ...))`, where `get_terms(n)` is `(an, bn)`."""
    value, numerators, denominators, index = first, first, mpf(0), 0
    while abs(numerators * denominators - 1) > 1e-100:
        index += 1
        a, b = get_terms(index)
        numerators, denominators = b + a / numerators, 1 / (b + a * denominators)
        value *= numerators * denominators
    return value


def compute_gamma_tails(a: Real, x: Real) -> Tails:
    """DLMF 8.5.1 and 8.9.2. mpmath's own `gammainc` does not converge for large shapes."""
    if x == 0 or mp.isinf(x):
        return complete_lower(mpf(x > 0))
    factor = mp.exp(a * mp.log(x) - x - mp.loggamma(a))
    if x < a + 30:
        return complete_lower(factor / a * mp.hyp1f1(1, a + 1, x, maxterms=10**7))
    upper = factor / evaluate_fraction(x + 1 - a, lambda n: (n * (a - n), x + 1 - a + 2 * n))
    return 1 - upper, upper


def compute_beta_tails(a: Real, b: Real, x: Real, rest: Real) -> Tails:
    """DLMF 8.17.22, where `rest` is `1 - x`. mpmath's own `betainc` has the same limit."""
    if x == 0 or rest == 0:
        return x, rest
    if x * (b + 1) > rest * (a + 1) * (1 + mpf(10) ** -20):
        return compute_beta_tails(b, a, rest, x)[::-1]

    def get_terms(n: int) -> tuple[Real, Real]:
        m = n // 2
        numerator = -(a + m) * (a + b + m) if n % 2 else m * (b - m)
        return numerator * x / ((a + n - 1) * (a + n)), 1

    factor = mp.exp(a * mp.log(x) + b * mp.log(rest) - compute_log_beta(a, b)) / a
    return complete_lower(factor / evaluate_fraction(mpf(1), get_terms))


def integrate_peaks(
    log_density: Callable[[Real], Real], low: Real, high: Real, peaks: list[Real], width: Real
) -> Real:
    """The integral of a density whose mass lies within a few `width` of the `peaks` or limits."""
    centers = [x for x in [low, high, *peaks] if low <= x <= high and not mp.isinf(x)]
    offsets = [0] + [sign * width * 8**power for power in range(4) for sign in (-1, 1)]
    inner = {center + offset for center in centers for offset in offsets}
    points = sorted({low, high} | {x for x in inner if low < x < high})
    shift = max(log_density(center) for center in centers)
    with mp.workdps(62):
        return mp.quad(lambda x: mp.exp(log_density(x) - shift), points) * mp.exp(shift)
