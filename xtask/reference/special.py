"""Special functions, at the ends of their domains, near their poles and at extreme arguments."""

import math
from collections.abc import Iterator, Sequence
from itertools import product

from mpmath import mp, mpf

from continuous import compute_beta_log_density, compute_student_tails, compute_unit_tails
from table import Function, Point, Real, Section, require_domain
from tails import compute_gamma_tails, compute_log_beta

INF = math.inf
REALS = [-INF, -1e100, -800.0, -30.0, -0.7, 0.0, 1e-100, 1e-9, 2.5, 40.0, 700.0, 1e100, INF]
POSITIVES = [1e-300, 1e-9, 0.4, 1.0, 2.0, 7.9, 150.5, 1e9, 1e100]
UNIT = [0.0, 1e-300, 1e-9, 0.3, 0.5, 1 - 1e-9, 1 - 2**-53, 1.0]
SIGNED_UNIT = [-1.0, -1 + 1e-12, 0.0, 1e-100, 0.3, 1 - 1e-12, 1.0]


def define_unary(name: str, function: Function, arguments: Sequence[float]) -> Section:
    return Section(f"{name}($r0)", function, [(x,) for x in arguments])


def define_call(name: str, kinds: str, function: Function, points: Sequence[Point]) -> Section:
    arguments = ", ".join(f"${kind}{index}" for index, kind in enumerate(kinds))
    return Section(f"{name}({arguments})", function, points)


def solve_increasing(function: Function, target: Real, low: Real, high: Real) -> Real:
    """Bisects until the secant method is safe."""
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if function(middle) < target else (low, middle)
    return mp.findroot(lambda x: function(x) - target, (low, high), tol=1e-150, verify=False)


def compute_normal_log_quantile(log_p: Real) -> Real:
    require_domain(log_p <= 0)
    if log_p == 0 or mp.isinf(log_p):
        return log_p or mp.inf
    if log_p > -0.5:
        return -compute_normal_log_quantile(mp.log(-mp.expm1(log_p)))
    root = solve_increasing(lambda z: mp.log(mp.ncdf(z)), log_p, -2 * mp.sqrt(-log_p), mpf(1))
    return mp.chop(root, 1e-90)


def compute_normal_quantile(p: Real) -> Real:
    require_domain(0 <= p <= 1)
    return compute_normal_log_quantile(mp.log(p))


def compute_student_quantile(p: Real, nu: Real) -> Real:
    if p >= 0.5:
        return -compute_student_quantile(1 - p, nu) if p > 0.5 else mpf(0)

    def compute_log_cdf(x: Real) -> Real:
        return mp.log(compute_student_tails(-mp.exp(-x), nu)[0])

    return -mp.exp(-solve_increasing(compute_log_cdf, mp.log(p), mpf(-700), mpf(200)))


def compute_beta_quantile(a: Real, b: Real, p: Real) -> Real:
    require_domain(0 <= p <= 1)
    if p in (0, 1):
        return p

    def compute_log_cdf(logit: Real) -> Real:
        return mp.log(compute_unit_tails(mp.sigmoid(logit), a, b)[0])

    return mp.sigmoid(solve_increasing(compute_log_cdf, mp.log(p), mpf(-700), mpf(100)))


def compute_owens_t(h: Real, a: Real) -> Real:
    ends = [0, *(x for x in (1 / (1 + abs(h)), 8 / (1 + abs(h)), 1) if x < abs(a)), abs(a)]
    with mp.workdps(62):
        integral = mp.quad(lambda t: mp.exp(-((h * t) ** 2) / 2) / (1 + t * t), sorted(ends))
    return mp.sign(a) * integral * mp.exp(-h * h / 2) / (2 * mp.pi)


def compute_power(x: Real, y: Real) -> Real:
    return x**y


def compute_log_sum(*terms: Real) -> Real:
    *rest, largest = sorted(terms)
    if mp.isinf(largest):
        return largest
    return largest + mp.log1p(mp.fsum(mp.exp(x - largest) for x in rest))


def compute_log1m_exp(x: Real) -> Real:
    return mp.log(-mp.expm1(x)) if x > -1 else mp.log1p(-mp.exp(x))


def compute_log_mix(weight: Real, first: Real, second: Real) -> Real:
    require_domain(0 <= weight <= 1)
    return compute_log_sum(mp.log(weight) + first, mp.log1p(-weight) + second)


def compute_log_weighted_sum(*arguments: Real) -> Real:
    weights, terms = arguments[:3], arguments[3:]
    require_domain(all(0 <= weight <= 1 for weight in weights))
    return compute_log_sum(*(mp.log(w) + x for w, x in zip(weights, terms, strict=True)))


def list_elementary_sections() -> Iterator[Section]:
    finite = [x for x in REALS if abs(x) < 710]
    for name, function, arguments in [
        ("expm1", mp.expm1, [-INF, *finite]),
        ("exp2", lambda x: 2**x, [-INF, *finite]),
        ("log1p", mp.log1p, [-1.0, -1 + 1e-15, 0.0, *POSITIVES]),
        ("log1m", lambda x: mp.log1p(-x), [-1e100, *UNIT]),
        ("log2", lambda x: mp.log(x, 2), [0.0, *POSITIVES]),
        ("log10", mp.log10, [0.0, *POSITIVES]),
        ("cbrt", lambda x: mp.sign(x) * mp.cbrt(abs(x)), REALS),
        ("inv_sqrt", lambda x: 1 / mp.sqrt(x), POSITIVES[1:]),
        ("inv_square", lambda x: x**-2, POSITIVES[1:]),
        ("sin", mp.sin, [*finite, math.pi, 1e9]),
        ("cos", mp.cos, [*finite, math.pi / 2, 1e9]),
        ("tan", mp.tan, [*finite, math.pi / 2]),
        ("asin", mp.asin, SIGNED_UNIT),
        ("acos", mp.acos, SIGNED_UNIT),
        ("atan", mp.atan, REALS),
        ("sinh", mp.sinh, finite),
        ("cosh", mp.cosh, finite),
        ("tanh", mp.tanh, REALS),
        ("asinh", mp.asinh, [*REALS, 1e300]),
        ("acosh", mp.acosh, [1.0, 1 + 1e-12, 2.5, 1e100, 1e300]),
        ("atanh", mp.atanh, SIGNED_UNIT),
    ]:
        yield define_unary(name, function, arguments)
    powers = [*product([0.0], [0.0, 1.0, 2.0, 3.5]), (1e-90, 2.5), (1.000001, 1e8)]
    yield define_call("pow", "rr", compute_power, powers)
    yield define_call("pow", "ri", compute_power, list(product([0.0, -2.0, 1e-30], range(5))))
    pairs = [(3.0, -4.0), (0.0, 2.0), (1e200, 2e200), (1e-200, 2e-200), (1.0, INF)]
    yield define_call("hypot", "rr", mp.hypot, [*pairs[:4], (0.0, 0.0)])
    yield define_call("atan2", "rr", mp.atan2, pairs)
    yield define_call(
        "lmultiply", "rr", lambda a, b: a and a * mp.log(b), [(0.0, 0.0), (0.0, 2.0), (2.0, 1e-300)]
    )


def list_log_scale_sections() -> Iterator[Section]:
    for name, function, arguments in [
        ("inv_logit", mp.sigmoid, REALS),
        ("logit", lambda p: mp.log(p) - mp.log1p(-p), [*UNIT, 0.5 + 1e-12]),
        ("log1p_exp", lambda x: compute_log_sum(0, x), REALS),
        ("log_inv_logit", lambda x: -compute_log_sum(0, -x), REALS),
        ("log1m_inv_logit", lambda x: -compute_log_sum(0, x), REALS),
        ("log1m_exp", compute_log1m_exp, [-x for x in REALS if x >= 0]),
        ("inv_cloglog", lambda x: -mp.expm1(-mp.exp(x)), [-INF, -700.0, -0.7, 3.0, 800.0, INF]),
    ]:
        yield define_unary(name, function, arguments)
    pairs = [(0.3, -INF), (0.0, -40.0), (0.3, 0.3 - 1e-12), (900.0, 899.0), (-900.0, -2000.0)]
    yield define_call("log_sum_exp", "rr", compute_log_sum, [*pairs, (-INF, -INF), (INF, 1.0)])
    yield Section(
        "log_sum_exp([$r0, $r1, $r2]')",
        compute_log_sum,
        [(0.3, -INF, -INF), (900.0, 899.0, -900.0), (-INF, -INF, -INF), (1.0, INF, 2.0)],
    )
    yield define_call(
        "log_diff_exp", "rr", lambda a, b: a + compute_log1m_exp(b - a), [*pairs, (0.3, 0.3)]
    )
    yield define_call(
        "log_inv_logit_diff",
        "rr",
        lambda a, b: compute_log1m_exp(b - a) - compute_log_sum(0, -a) - compute_log_sum(0, b),
        [*pairs, (INF, 0.3), (INF, -INF)],
    )
    components = [
        (-1.0, 0.3),
        (0.3, 0.3),
        (-30.0, 40.0),
        (-2.0, -900.0),
        (-INF, 0.3),
        (-900.0, 0.1),
    ]
    weights = [0.0, 1e-300, 0.3, 1 - 2**-53, 1.0]
    points = [(weight, *pair) for pair in components for weight in weights]
    yield define_call("log_mix", "rrr", compute_log_mix, points)
    simplexes = [(0.2, 0.3, 0.5), (0.0, 0.4, 0.6), (0.0, 0.0, 1.0)]
    yield Section(
        "log_mix([$r0, $r1, $r2]', [$r3, $r4, $r5]')",
        compute_log_weighted_sum,
        [(*w, *x) for w in simplexes for x in [(0.3, -1.0, -2.0), (-1.0, -900.0, -902.0)]],
    )


def list_normal_sections() -> Iterator[Section]:
    arguments = [-INF, -1e100, -37.0, -9.0, -0.7, 0.0, 1e-100, 2.5, 26.0, 1e100, INF]
    for name, function, values in [
        ("erf", mp.erf, arguments),
        ("erfc", mp.erfc, arguments),
        ("Phi", mp.ncdf, arguments),
        ("Phi_approx", lambda x: mp.sigmoid(0.07056 * x**3 + 1.5976 * x), arguments),
        ("inv_Phi", compute_normal_quantile, UNIT),
        ("std_normal_qf", compute_normal_quantile, UNIT),
        ("inv_erfc", lambda p: -compute_normal_quantile(p / 2) / mp.sqrt(2), [*UNIT, 1.99, 2.0]),
        ("std_normal_log_qf", compute_normal_log_quantile, [-x for x in REALS if x >= 0]),
    ]:
        yield define_unary(name, function, values)
    points = list(product([0.0, -0.7, 9.0, 35.0], [0.0, 1e-9, -0.4, 1.0, 1e6]))
    yield define_call("owens_t", "rr", compute_owens_t, points)
    yield Section(
        "student_t_qf($r0, $r1, 0, 1)",
        compute_student_quantile,
        list(product([1e-30, 0.3, 0.5, 1 - 1e-12], [0.5, 4.0, 1e6])),
    )


def list_gamma_sections() -> Iterator[Section]:
    points: list[Point]
    negatives = [-170.5, -3 + 1e-9, -0.5, -1e-9]
    for name, function, arguments in [
        ("tgamma", mp.gamma, [*negatives, *POSITIVES[1:-2], 171.0]),
        ("lgamma", lambda x: mp.re(mp.loggamma(x)), [*negatives, *POSITIVES, 1 + 1e-9]),
        ("digamma", mp.digamma, [*negatives, *POSITIVES[1:]]),
        ("trigamma", lambda x: mp.psi(1, x), [*negatives, *POSITIVES[1:]]),
    ]:
        yield define_unary(name, function, arguments)
    shapes = [1e-100, 1e-9, 1.0, 3.5, 1e9, 1e30]
    pairs = [(a, b) for a in shapes for b in shapes if a <= b]
    yield define_call("lbeta", "rr", compute_log_beta, [*pairs, (1e9, 2.0)])
    yield define_call("beta", "rr", mp.beta, pairs)
    yield define_call(
        "lchoose",
        "rr",
        lambda n, k: -mp.log1p(n) - compute_log_beta(n - k + 1, k + 1),
        [(5.0, 0.0), (5.0, 5.0), (7.5, 2.2), (1e15, 3.0), (1e15, 1e15 - 3), (1e15, 4e14)],
    )
    yield define_call(
        "lmgamma",
        "ir",
        lambda k, x: mp.fsum(j * mp.log(mp.pi) / 2 + mp.loggamma(x - j / 2) for j in range(k)),
        [(1, 1e-100), (3, 1 + 1e-9), (3, 1e30)],
    )
    factorials = [(1e-100, 3.0), (2.5, 0.0), (2.5, 1e9), (1e15, 3.0), (1e15, 1e-3), (1e9, 5e8)]
    yield define_call(
        "log_rising_factorial", "rr", lambda x, n: mp.loggamma(x + n) - mp.loggamma(x), factorials
    )
    yield define_call(
        "log_falling_factorial",
        "rr",
        lambda x, n: mp.loggamma(x + 1) - mp.loggamma(x - n + 1),
        [(x, n) for x, n in factorials if n <= x],
    )
    points = list(product([-2.0, 1e-100, 2.5, 1e15], [0, 1, 4]))
    yield define_call(
        "rising_factorial", "ri", lambda x, n: mp.fprod(x + k for k in range(n)), points
    )
    yield define_call(
        "falling_factorial", "ri", lambda x, n: mp.fprod(x - k for k in range(n)), points
    )
    points = list(product([1e-9, 1.0, 3.5, 1e6], [0.0, 1e-30, 2.0, 600.0, 1.001e6, INF]))
    for side, name in enumerate(["gamma_p", "gamma_q"]):

        def compute_tail(a: Real, x: Real, side: int = side) -> Real:
            require_domain(x >= 0)
            return compute_gamma_tails(a, x)[side]

        yield define_call(name, "rr", compute_tail, points)
    pairs = [(2.0, 3.5), (1.0, 1.0), (0.1, 0.2), (0.5, 1e5), (1e5, 1e5)]
    yield define_call(
        "inc_beta",
        "rrr",
        lambda a, b, x: compute_unit_tails(x, a, b)[0],
        [(*pair, x) for pair in pairs for x in (0.0, 1e-30, 0.499, 1 - 1e-12, 1.0)],
    )
    yield define_call(
        "inv_inc_beta",
        "rrr",
        compute_beta_quantile,
        [(*pair, p) for pair in pairs for p in (0.0, 1e-20, 0.3, 0.99, 1.0)],
    )
    yield Section(
        "dirichlet_lpdf([$r0, 1 - $r0]' | [$r1, $r2]')",
        compute_beta_log_density,
        [(0.3, 2.0, 3.5), (0.0, 1.0, 3.5), (1e-100, 1e-9, 1e-7), (0.50001, 1e10, 1e10)],
    )
    yield Section(
        "lkj_corr_lpdf([[1, $r0], [$r0, 1]] | $r1)",
        lambda r, eta: compute_beta_log_density((r + 1) / 2, eta, eta) - mp.log(2),
        [(0.3, 2.0), (0.999, 1e-9), (0.0, 1e12)],
    )


def list_bessel_sections() -> Iterator[Section]:
    points: list[Point] = list(product([-3, 0, 1, 40], [1e-5, 2.5, 60.0, 690.0]))
    signed = [*points, (0, 0.0), (1, 0.0), (3, -2.5)]
    yield define_call("bessel_first_kind", "ir", mp.besselj, [*signed, (2, 1e9)])
    yield define_call("bessel_second_kind", "ir", mp.bessely, [*points, (2, 1e9)])
    yield define_call("modified_bessel_first_kind", "ir", mp.besseli, signed)
    yield define_call("modified_bessel_second_kind", "ir", mp.besselk, points)

    def compute_log_bessel(order: Real, z: Real) -> Real:
        require_domain(z >= 0 and order >= -1)
        return mp.log(mp.besseli(order, z, maxterms=10**6, maxprec=10**6))

    points = list(product([-1.0, -0.5, 0.0, 2.5, 900.0], [1e-20, 0.5, 60.0, 1e5, 1e12]))
    yield define_call("log_modified_bessel_first_kind", "rr", compute_log_bessel, points)
    near_branch = [-0.3678794411, -0.3, -1e-100]
    yield define_unary("lambert_w0", mp.lambertw, [*near_branch, 0.0, *POSITIVES, 1e300])
    yield define_unary("lambert_wm1", lambda x: mp.lambertw(x, -1), [*near_branch, -1e-300])


def sum_3f2(*arguments: Real) -> Real:
    """mpmath's `hyp3f2` takes minutes near the unit circle at this precision."""
    *a, b1, b2, z = arguments
    require_domain(abs(z) <= 1 and not 0.999 < abs(z) < 1)
    term, sums = mpf(1), [mpf(1)]
    while len(sums) < 1000 or abs(z) < 1 and abs(term) > 1e-70:
        k = len(sums) - 1
        term *= z * mp.fprod(x + k for x in a) / ((b1 + k) * (b2 + k) * (k + 1))
        sums.append(sums[-1] + term)
    if z == -1:
        return mp.fsum(math.comb(99, k) * sums[900 + k] for k in range(100)) / 2**99
    if z == 1:
        # Richardson extrapolation: the remainder is `n^-excess` times a series in `1 / n`.
        excess, order = b1 + b2 - sum(a), 24
        weights = [
            (-1) ** j * math.comb(order, j) * mpf(500 + 20 * j) ** (excess + order - 1)
            for j in range(order + 1)
        ]
        return mp.fdot(weights, sums[500::20]) / mp.fsum(weights)
    return sums[-1]


def list_hypergeometric_sections() -> Iterator[Section]:
    def compute_series(a: list[Real], b: list[Real], z: Real) -> Real:
        require_domain(len(a) <= len(b) or z <= 1)
        return mp.hyper(a, b, z, maxterms=10**6, maxprec=10**5)

    yield define_call(
        "hypergeometric_1F0",
        "rr",
        lambda a, z: (1 - z) ** -a,
        [(2.5, 0.0), (2.5, 1 - 1e-12), (-3.0, -0.99), (1e12, 1e-12)],
    )
    triples = [(1.2, 0.7, 2.1), (1.0, 1.0, 2.0), (0.5, 100.5, 1.5), (30.0, 60.5, 1.5)]
    triples += [(-3.0, 2.5, 1.5), (-20.5, 14.2, -3.3)]
    arguments = [-1e9, -40.0, -2.0, -0.9, 0.0, 0.4, 0.97]
    points: list[Point] = [(*triple, z) for triple in triples for z in arguments]
    points += [(1.2, 0.7, 2.1, z) for z in (0.99999, 1 - 1e-15, 1.0)]
    points += [(1.0, 1.0, 2.0, 1 - 1e-9), (-0.5, 2.5, 4.0, 1.0), (0.5, 5000.5, 1.5, -3.0)]
    yield define_call(
        "hypergeometric_2F1", "rrrr", lambda a, b, c, z: compute_series([a, b], [c], z), points
    )
    yield Section(
        "hypergeometric_2F1($i0, $r1, $r2, $r3)",
        lambda a, b, c, z: mp.hyp2f1(a, b, c, z),
        [(-3, 2.5, 1.5, 1.0), (-3, 2.5, 1.5, 7.0), (-40, 41.0, 1.0, 0.6), (0, 2.5, 1.5, 3.0)],
    )
    points = [(1.0, 2.5, 3.0, 4.0, 4.5, z) for z in (-1.0, -0.95, 0.0, 0.5, 0.99, 1.0)]
    points += [(1.0, 2.5, 3.0, 4.0, 2.6, 1.0), (12.0, 25.0, 9.5, 1.5, 2.0, -0.7)]
    yield Section(
        "hypergeometric_3F2([$r0, $r1, $r2]', [$r3, $r4]', $r5)",
        sum_3f2,
        points,
    )
    pairs = [(2.0, 5.5), (-7.0, 0.5), (40.5, 1.5)]
    yield Section(
        "hypergeometric_pFq([$r0]', [$r1]', $r2)",
        lambda a, b, z: compute_series([a], [b], z),
        [(*pair, z) for pair in pairs for z in (-1e4, -80.0, -1.0, 0.0, 3.0, 300.0)],
    )
    yield Section(
        "hypergeometric_pFq([$r0]', [$r1, $r2]', $r3)",
        lambda a, b, c, z: compute_series([a], [b, c], z),
        [(0.5, 1.5, 2.5, z) for z in (-1e5, -400.0, 2.0, 1e5)],
    )
