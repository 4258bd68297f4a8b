"""The first-passage time of a Wiener diffusion, from its large-time series in high precision."""

from collections.abc import Iterator
from functools import cache
from itertools import product

from mpmath import mp
from mpmath.calculus.quadrature import GaussLegendre

from table import Real, Section


def sum_series(t: Real, a: Real, w: Real, v: Real, is_integrated: bool) -> Real:
    """The density at the upper boundary, or its integral from `t` to infinity."""
    total, k = 0, 0
    while (k * mp.pi / a) ** 2 * t / 2 < 3 * mp.dps or k < 3:
        k += 1
        rate = (v * v + (k * mp.pi / a) ** 2) / 2
        total += k * mp.sinpi(k * (1 - w)) * mp.exp(-rate * t) / (rate if is_integrated else 1)
    return mp.pi / a**2 * mp.exp(a * v * (1 - w)) * total


def compute_log_density(y: Real, a: Real, t0: Real, w: Real, v: Real) -> Real:
    with mp.workdps(600):
        return mp.log(sum_series(y - t0, a, w, v, False))


def compute_log_lower(y: Real, a: Real, t0: Real, w: Real, v: Real) -> Real:
    with mp.workdps(600):
        probability = mp.expm1(-2 * v * a * w) / mp.expm1(-2 * v * a) if v else w
        return mp.log(probability - sum_series(y - t0, a, w, v, True))


def compute_log_upper(y: Real, a: Real, t0: Real, w: Real, v: Real) -> Real:
    with mp.workdps(600):
        return mp.log(sum_series(y - t0, a, w, v, True))


def compute_log_full_density(*arguments: Real) -> Real:
    """With a normal drift, and uniform starting points and non-decision times, by quadrature."""
    y, a, t0, w, v, sv, sw, st0 = arguments

    def compute_density(t: Real, start: Real) -> Real:
        distance, variance = a * (1 - start), 1 + sv * sv * t
        images = (distance + 2 * k * a for k in range(-4, 5))
        series = mp.fsum(r * mp.exp(-r * r / (2 * t)) for r in images)
        exponent = ((distance * sv) ** 2 + 2 * distance * v - v * v * t) / (2 * variance)
        return series * mp.exp(exponent) / mp.sqrt(2 * mp.pi * t**3 * variance)

    # A fixed rule is a smooth function of the arguments, so that it can be differenced.
    rule = [((1 + x) / 2, weight / 2) for x, weight in list_gauss_nodes()]
    first, last = mp.log(max(y - t0 - st0, mp.mpf(10) ** -3)), mp.log(y - t0)
    total = 0
    for (x, time_weight), (offset, start_weight) in product(rule, rule):
        t = mp.exp(first + x * (last - first))
        total += time_weight * start_weight * t * compute_density(t, w + sw * (offset - 0.5))
    return mp.log(total * (last - first) / st0)


@cache
def list_gauss_nodes() -> list[tuple[Real, Real]]:
    return list(GaussLegendre(mp).calc_nodes(5, mp.prec))


def list_wiener_sections() -> Iterator[Section]:
    parameters = [(1.5, 0.2, 0.4, 0.8), (1.5, 0.2, 0.999, -3.0), (1.5, 0.2, 1e-3, 0.0)]
    parameters += [(4.0, 0.2, 0.5, 25.0), (0.1, 0.2, 0.5, -8.0)]
    points = [(y, *theta) for theta in parameters for y in (0.204, 0.3, 1.1, 200.0)]
    yield Section("wiener_lpdf($r0 | $r1, $r2, $r3, $r4)", compute_log_density, points)
    yield Section("wiener_lcdf_unnorm($r0, $r1, $r2, $r3, $r4)", compute_log_lower, points)
    yield Section("wiener_lccdf_unnorm($r0, $r1, $r2, $r3, $r4)", compute_log_upper, points)
    variabilities = [(0.7, 0.2, 0.15), (6.0, 0.5, 0.4), (0.7, 1e-6, 1e-6)]
    yield Section(
        "wiener_lpdf($r0 | $r1, $r2, $r3, $r4, $r5, $r6, $r7)",
        compute_log_full_density,
        [(y, 1.5, 0.2, 0.4, -0.8, *rest) for y in (0.3, 1.6) for rest in variabilities],
    )
