"""Continuous distributions, at the ends of their supports, in far tails and at extreme parameters."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from mpmath import mp, mpf

from table import Function, Point, Real, Section, require_domain
from tails import (
    Tails,
    complete_log_upper,
    compute_beta_tails,
    compute_gamma_tails,
    compute_log_beta,
    compute_log_tail,
    compute_normal_tails,
    integrate_peaks,
)

INF = math.inf
ALL_Z = [-INF, -1e100, -1e8, -800.0, -39.0, -9.0, -0.7, 0.0, 1e-9, 2.5, 9.0, 39.0, 1e4, 1e30, INF]
SOME_Z = [-INF, -45.0, -3.0, 0.4, 7.0, 60.0, INF]
ALL_POSITIVE = [0.0, 1e-100, 1e-12, 0.03, 1.0, 4.5, 60.0, 900.0, 1e12, 1e100, INF]
SOME_POSITIVE = [0.0, 1e-30, 0.5, 1.0001, 3.0, 1e9, INF]


def define_distribution(
    name: str,
    log_density: Function,
    tails: Callable[..., Tails],
    points: Sequence[Point],
    intervals: Sequence[Point] = (),
    has_density: Callable[..., bool] = lambda y, *_: math.isfinite(y),
) -> Iterator[Section]:
    """Each of `intervals` is the upper end, the lower end, then the parameters."""
    parameters = ", ".join(f"$r{index}" for index in range(1, len(points[0])))
    arguments = f"($r0 | {parameters})" if parameters else "($r0)"

    @cache
    def get_tails(y: Real, *theta: Real) -> Tails:
        return (mpf(y > 0), mpf(y < 0)) if mp.isinf(y) else tails(y, *theta)

    def compute_log_mass(high: Real, low: Real, *theta: Real) -> Real:
        (below_low, above_low), (below_high, above_high) = (
            get_tails(y, *theta) for y in (low, high)
        )
        if below_low + above_high < 0.5:
            return mp.log1p(-below_low - above_high)
        return mp.log(below_high - below_low if below_low < 0.5 else above_low - above_high)

    yield Section(f"{name}_lpdf{arguments}", log_density, [p for p in points if has_density(*p)])
    # Stan has only the `_cdf` of one distribution, and only the log tails of another.
    for suffix, is_upper in [("lcdf", False), ("lccdf", True)] * (name != "loglogistic"):
        yield Section(
            f"{name}_{suffix}{arguments}",
            lambda *p, is_upper=is_upper: compute_log_tail(get_tails(*p), is_upper),
            points,
        )
    if name != "beta_proportion":
        ends = [p for p in points if p[1:] == points[0][1:] and abs(p[0]) in (0.7, 1.0, INF)]
        yield Section(f"{name}_cdf{arguments}", lambda *p: get_tails(*p)[0], ends)
    if intervals and name != "loglogistic":
        names = ", ".join(f"$r{index}" for index in range(2, len(intervals[0])))
        for suffix, first, second in [("lcdf", 0, 1), ("lccdf", 1, 0)]:
            ends_text = ", ".join(f"{name}_{suffix}($r{end} | {names})" for end in (first, second))
            yield Section(f"log_diff_exp({ends_text})", compute_log_mass, intervals)


def define_location_scale(
    name: str,
    log_density: Function,
    tails: Callable[..., Tails],
    shapes: Sequence[Point] = ((),),
    max_z: float = INF,
) -> Iterator[Section]:
    """The functions take the standardized variate, then the shapes, which Stan lists last."""
    points = [(z, 0.0, 1.0, *shapes[0]) for z in ALL_Z if not max_z < abs(z) < INF]
    points += [(-3.0 + 1e-6 * z, -3.0, 1e-6, *shapes[0]) for z in SOME_Z]
    points += [(10.0 + 250.0 * z, 10.0, 250.0, *shape) for shape in shapes[1:] for z in SOME_Z]
    ends = [(INF, 1.0), (1.0, -INF), (1601.0, 1600.0), (-119.0, -120.0), (1.000000001, 1.0)]
    yield from define_distribution(
        name,
        lambda y, mu, sigma, *shape: log_density((y - mu) / sigma, *shape) - mp.log(sigma),
        lambda y, mu, sigma, *shape: tails((y - mu) / sigma, *shape),
        points,
        [(*pair, 0.3, 2.0, *shapes[0]) for pair in ends],
    )


def define_positive(
    name: str,
    log_density: Function,
    tails: Callable[..., Tails],
    parameters: Sequence[Point],
    extra_points: Sequence[Point] = (),
) -> Iterator[Section]:
    def get_tails(y: Real, *theta: Real) -> Tails:
        return tails(y, *theta) if y > 0 else (mpf(0), mpf(1))

    points = [(y, *parameters[0]) for y in ALL_POSITIVE]
    points += [(y, *theta) for theta in parameters[1:] for y in SOME_POSITIVE]
    ends = [(INF, 1.5), (1.5, 0.0), (2001.0, 2000.0), (2e-90, 1e-90)]
    yield from define_distribution(
        name,
        log_density,
        get_tails,
        [*points, *extra_points],
        [(*pair, *parameters[0]) for pair in ends],
        lambda y, *_: 0 < y < INF,
    )


def compute_normal_log_density(z: Real) -> Real:
    return -(z * z + mp.log(2 * mp.pi)) / 2


def compute_gamma_log_density(y: Real, a: Real, b: Real) -> Real:
    return a * mp.log(b * y) - b * y - mp.loggamma(a) - mp.log(y)


def compute_inverse_gamma_log_density(y: Real, a: Real, b: Real) -> Real:
    return compute_gamma_log_density(1 / y, a, b) - 2 * mp.log(y)


def compute_student_log_density(z: Real, nu: Real) -> Real:
    return -(nu + 1) / 2 * mp.log1p(z * z / nu) - compute_log_beta(nu / 2, 0.5) - mp.log(nu) / 2


def compute_student_tails(z: Real, nu: Real) -> Tails:
    beyond = compute_beta_tails(nu / 2, mpf(0.5), nu / (nu + z * z), z * z / (nu + z * z))[0] / 2
    return (beyond, 1 - beyond) if z < 0 else (1 - beyond, beyond)


def compute_skew_laplace_tails(z: Real, tau: Real) -> Tails:
    beyond = tau * mp.exp(2 * z * (1 - tau)) if z < 0 else (1 - tau) * mp.exp(-2 * z * tau)
    return (beyond, 1 - beyond) if z < 0 else (1 - beyond, beyond)


def compute_skew_normal_log_density(z: Real, alpha: Real) -> Real:
    return compute_normal_log_density(z) + mp.log(2 * mp.ncdf(alpha * z))


def compute_skew_normal_tails(z: Real, alpha: Real) -> Tails:
    """For `z <= 0`, the lower tail is Owen's integral from `alpha` to infinity."""
    if z > 0:
        return compute_skew_normal_tails(-z, -alpha)[::-1]
    a = abs(alpha)
    lower = integrate_peaks(
        lambda t: -z * z * (1 + t * t) / 2 - mp.log(mp.pi * (1 + t * t)),
        a,
        mp.inf,
        [],
        1 / (z * z * a + abs(z) + 1 / (1 + a)),
    )
    lower = lower if alpha >= 0 else 2 * mp.ncdf(z) - lower
    return lower, 1 - lower


def compute_exp_mod_term(y: Real, mu: Real, sigma: Real, rate: Real) -> Real:
    z, r = (y - mu) / sigma, rate * sigma
    return mp.exp(r * (r / 2 - z)) * mp.ncdf(z - r)


def compute_exp_mod_tails(y: Real, mu: Real, sigma: Real, rate: Real) -> Tails:
    lower, upper = compute_normal_tails((y - mu) / sigma)
    term = compute_exp_mod_term(y, mu, sigma, rate)
    return lower - term, upper + term


def compute_von_mises_log_density(y: Real, mu: Real, kappa: Real) -> Real:
    require_domain(kappa >= 0)
    return kappa * mp.cos(y - mu) - mp.log(2 * mp.pi * mp.besseli(0, kappa))


def compute_von_mises_tails(y: Real, mu: Real, kappa: Real) -> Tails:
    require_domain(kappa >= 0)
    peaks = [mu + 2 * mp.pi * turn for turn in range(-3, 4)]
    total = 2 * mp.pi * mp.besseli(0, kappa)
    lower, upper = (
        integrate_peaks(lambda t: kappa * mp.cos(t - mu), *limits, peaks, 9 / (1 + kappa)) / total
        for limits in [(-mp.pi, y), (y, +mp.pi)]
    )
    return lower, upper


def compute_beta_log_density(x: Real, a: Real, b: Real) -> Real:
    require_domain(0 <= x <= 1)
    return mp.log(x ** (a - 1) * (1 - x) ** (b - 1)) - compute_log_beta(a, b)


def compute_unit_tails(x: Real, a: Real, b: Real) -> Tails:
    require_domain(0 <= x <= 1)
    return compute_beta_tails(a, b, x, 1 - x)


def list_unbounded_sections() -> Iterator[Section]:
    normal = (compute_normal_log_density, compute_normal_tails)
    yield from define_distribution("std_normal", *normal, [(z,) for z in ALL_Z])
    yield from define_location_scale("normal", *normal)
    yield from define_location_scale(
        "cauchy",
        lambda z: -mp.log(mp.pi * (1 + z * z)),
        lambda z: (mp.atan2(1, -z) / mp.pi, mp.atan2(1, z) / mp.pi),
    )
    yield from define_location_scale(
        "logistic",
        lambda z: -abs(z) - 2 * mp.log1p(mp.exp(-abs(z))),
        lambda z: (mp.sigmoid(z), mp.sigmoid(-z)),
    )
    yield from define_location_scale(
        "gumbel",
        lambda z: -z - mp.exp(-z),
        lambda z: complete_log_upper(-mp.exp(-z))[::-1],
        max_z=1e4,
    )
    yield from define_location_scale(
        "double_exponential",
        lambda z: -abs(z) - mp.log(2),
        lambda z: compute_skew_laplace_tails(z, mpf(0.5)),
    )
    yield from define_location_scale(
        "skew_double_exponential",
        lambda z, tau: mp.log(2 * tau * (1 - tau)) - 2 * z * (tau - (z < 0)),
        compute_skew_laplace_tails,
        [(0.3,), (1e-12,), (1 - 1e-12,)],
    )
    yield from define_location_scale(
        "skew_normal",
        compute_skew_normal_log_density,
        compute_skew_normal_tails,
        [(2.0,), (0.0,), (0.02,), (-0.3,), (-40.0,), (1e6,)],
        max_z=1e4,
    )
    points = [(z, 3.5, 0.0, 1.0) for z in ALL_Z]
    points += [(1 + 2 * z, nu, 1.0, 2.0) for nu in (1e-6, 1.0, 80.0, 1e5, 1e12) for z in SOME_Z]
    yield from define_distribution(
        "student_t",
        lambda y, nu, mu, sigma: compute_student_log_density((y - mu) / sigma, nu) - mp.log(sigma),
        lambda y, nu, mu, sigma: compute_student_tails((y - mu) / sigma, nu),
        points,
        [(INF, 1.0, 4.0, 0.3, 2.0), (1.0, -INF, 4.0, 0.3, 2.0), (301.0, 300.0, 1e4, 0.3, 2.0)],
    )
    points = [(z, 0.0, 1.0, 1.3) for z in ALL_Z if not 1e8 < abs(z) < INF]
    rates = (1e-14, 1e-4, 25.0, 1e4, 1e8, 1e15)
    points += [(1 + 2 * z, 1.0, 2.0, rate) for rate in rates for z in SOME_Z]
    yield from define_distribution(
        "exp_mod_normal",
        lambda y, mu, sigma, rate: mp.log(rate * compute_exp_mod_term(y, mu, sigma, rate)),
        compute_exp_mod_tails,
        [*points, (0.7, 0.0, 1e-9, 2.0), (0.7, 0.0, 1e5, 2.0)],
        [(INF, 1.0, 0.3, 2.0, 0.5), (1.0, -INF, 0.3, 2.0, 0.5), (3001.0, 3000.0, 0.3, 2.0, 0.5)],
    )


def list_positive_sections() -> Iterator[Section]:
    shapes_and_scales = [(2.5, 1.3), (1.0, 1.0), (1e-9, 1e6), (1e6, 1e6)]
    yield from define_positive(
        "lognormal",
        lambda y, mu, s: compute_normal_log_density((mp.log(y) - mu) / s) - mp.log(s * y),
        lambda y, mu, s: compute_normal_tails((mp.log(y) - mu) / s),
        [(0.2, 0.8), (0.0, 1e-5), (-300.0, 1e3)],
    )
    yield from define_positive(
        "exponential",
        lambda y, rate: mp.log(rate) - rate * y,
        lambda y, rate: complete_log_upper(-rate * y),
        [(0.4,), (1e-100,), (1e100,)],
    )
    yield from define_positive(
        "gamma",
        compute_gamma_log_density,
        lambda y, a, b: compute_gamma_tails(a, b * y),
        shapes_and_scales,
        [(1.00001, 1e10, 1e10)],
    )
    yield from define_positive(
        "inv_gamma",
        compute_inverse_gamma_log_density,
        lambda y, a, b: compute_gamma_tails(a, b / y)[::-1],
        shapes_and_scales,
    )
    yield from define_positive(
        "chi_square",
        lambda y, nu: compute_gamma_log_density(y, nu / 2, mpf(0.5)),
        lambda y, nu: compute_gamma_tails(nu / 2, y / 2),
        [(3.0,), (1e-9,), (1.00005e9,)],
    )
    yield from define_positive(
        "inv_chi_square",
        lambda y, nu: compute_inverse_gamma_log_density(y, nu / 2, mpf(0.5)),
        lambda y, nu: compute_gamma_tails(nu / 2, 0.5 / y)[::-1],
        [(3.0,), (1e-9,)],
        [(1.0001e-8, 1e8)],
    )
    yield from define_positive(
        "scaled_inv_chi_square",
        lambda y, nu, s: compute_inverse_gamma_log_density(y, nu / 2, nu * s * s / 2),
        lambda y, nu, s: compute_gamma_tails(nu / 2, nu * s * s / 2 / y)[::-1],
        [(3.0, 1.4), (1e-9, 1e-6), (1e8, 1.0)],
    )
    powers = [(1.5, 2.0), (1.0, 1.0), (1e-9, 1e6), (60.0, 0.9)]
    yield from define_positive(
        "weibull",
        lambda y, a, s: mp.log(a / y) + a * mp.log(y / s) - (y / s) ** a,
        lambda y, a, s: complete_log_upper(-((y / s) ** a)),
        powers,
    )
    yield from define_positive(
        "frechet",
        lambda y, a, s: mp.log(a / y) + a * mp.log(s / y) - (s / y) ** a,
        lambda y, a, s: complete_log_upper(-((s / y) ** a))[::-1],
        powers,
    )
    yield from define_positive(
        "rayleigh",
        lambda y, s: mp.log(y / s**2) - (y / s) ** 2 / 2,
        lambda y, s: complete_log_upper(-((y / s) ** 2) / 2),
        [(1.3,), (1e-20,), (1e40,)],
    )
    yield from define_positive(
        "loglogistic",
        lambda y, s, b: mp.log(b / y) + b * mp.log(y / s) - 2 * mp.log1p((y / s) ** b),
        lambda y, s, b: (mp.sigmoid(b * mp.log(y / s)), mp.sigmoid(-b * mp.log(y / s))),
        [(2.0, 1.5), (1e6, 1e-9), (1.0, 1e4)],
    )
    variates = [2.0, 2.000000000001, 3.0, 1e100, INF]
    yield from define_distribution(
        "pareto",
        lambda y, low, a: mp.log(a / y) + a * mp.log(low / y) if y >= low else -mp.inf,
        lambda y, low, a: complete_log_upper(min(a * mp.log(low / y), 0)),
        [(y, 2.0, a) for a in (1.5, 1e-12, 1e9) for y in [1.0, *variates]],
        [(INF, 3.0, 2.0, 1.5), (3.0, 1.0, 2.0, 1.5), (31.0, 30.0, 2.0, 400.0)],
    )

    def compute_lomax_log_upper(y: Real, mu: Real, scale: Real, a: Real) -> Real:
        require_domain(y >= mu)
        return -a * mp.log1p((y - mu) / scale)

    yield from define_distribution(
        "pareto_type_2",
        lambda y, mu, s, a: mp.log(a / s) + compute_lomax_log_upper(y, mu, s, a + 1),
        lambda *point: complete_log_upper(compute_lomax_log_upper(*point)),
        [(y, 2.0, *rest) for rest in [(1.2, 1.5), (1e-9, 1e-12), (1e12, 1e12)] for y in variates],
        [(INF, 3.0, 2.0, 1.2, 1.5), (3.0, 2.5, 2.0, 1.2, 1.5)],
    )


def list_bounded_sections() -> Iterator[Section]:
    variates = [-INF, -2.0, -1.0, -1 + 1e-15, 0.7, 3 - 1e-15, 3.0, 4.0, INF]
    yield from define_distribution(
        "uniform",
        lambda y, a, b: -mp.log(b - a) if a <= y <= b else -mp.inf,
        lambda y, a, b: (min(max(y - a, 0) / (b - a), 1), min(max(b - y, 0) / (b - a), 1)),
        [(y, -1.0, 3.0) for y in variates],
        [(3.0, 0.7, -1.0, 3.0), (0.7, -1.0, -1.0, 3.0), (INF, -INF, -1.0, 3.0)],
    )
    variates = [0.0, 1e-100, 1e-7, 0.3, 0.5001, 0.98, 1 - 1e-15, 1.0]
    shapes = [(2.0, 3.5), (1.0, 1.0), (1e-9, 1e-7), (0.5, 1e7), (400.0, 2.0), (1e8, 1e8)]
    yield from define_distribution(
        "beta",
        compute_beta_log_density,
        compute_unit_tails,
        [(x, a, b) for a, b in shapes for x in variates],
        [(1.0, 0.3, 2.0, 3.5), (0.3, 0.0, 2.0, 3.5), (0.95, 0.9, 2.0, 900.0)],
        lambda x, a, b: (x > 0 or a >= 1) and (x < 1 or b >= 1),
    )
    yield from define_distribution(
        "beta_proportion",
        lambda x, mu, k: compute_beta_log_density(x, mu * k, (1 - mu) * k),
        lambda x, mu, k: compute_unit_tails(x, mu * k, (1 - mu) * k),
        [(x, *theta) for theta in [(0.4, 6.0), (1e-9, 1e-3), (0.5, 1e8)] for x in variates],
        has_density=lambda x, *_: 0 < x < 1,
    )
    circles = [(0.4, 2.0), (0.0, 0.0), (-0.5, 45.0), (9.2, 300.0), (0.7, 1e6)]
    yield from define_distribution(
        "von_mises",
        compute_von_mises_log_density,
        compute_von_mises_tails,
        [(y, *theta) for theta in circles for y in (-3.14159, -2.0, 0.7, 0.702, 2.6, 3.14159)],
    )
