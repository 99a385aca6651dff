"""The comparisons of Tewari, Shashanka and Giering (2011). Needs the `benchmarks` dependency group.

python benchmarks/copula_poster.py
"""

import warnings

import numpy as np
from common import print_table, timed
from copula_tables import gaussian_peaks, labelled_tables, skewed_peaks, skewed_truth
from scipy import stats
from scipy.optimize import minimize_scalar
from skimage import data
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import KFold
from statsmodels.distributions.copula.api import ClaytonCopula, FrankCopula, GaussianCopula, GumbelCopula

import bayes_contour as bc
from bayes_contour import parallel
from bayes_contour.copula.density import Points
from bayes_contour.copula.em import copula_em
from bayes_contour.copula.gradient_fit import gradient_fit
from bayes_contour.copula.mixture import Mixture
from bayes_contour.copula.search import log_likelihood, mixture_start, start_views

FAMILIES = {ClaytonCopula: (0.01, 20), GumbelCopula: (1.001, 20), FrankCopula: (0.01, 30)}
MOST_ARCHIMEDEAN_COLUMNS = 4  # that statsmodels has all three densities for


def archimedean(family, train, test):
    """The held-out log-density of the family's likeliest member."""
    copula = family(k_dim=train.shape[1])
    fit = minimize_scalar(lambda t: -copula.logpdf(train, args=(t,)).sum(), bounds=FAMILIES[family])
    return copula.logpdf(test, args=(fit.x,))


def one_fold(train, test, k):
    """Each model's log-density of each test row. All copulas share the GMCM's smooth marginals."""
    model = bc.GMCM(k).fit(train)
    marginals = [(j, model._marginal(j)) for j in range(train.shape[1])]
    margins = sum(marginal.logpdf(test[:, j]) for j, marginal in marginals)
    u = np.column_stack([marginal.cdf(test[:, j]) for j, marginal in marginals]).clip(1e-15, 1 - 1e-15)
    ranks = stats.rankdata(train, axis=0) / (len(train) + 1)
    scale = train.std(axis=0)
    mixture = GaussianMixture(k, n_init=10, random_state=0).fit(train / scale)
    gaussian = GaussianCopula(np.corrcoef(stats.norm.ppf(ranks).T), k_dim=train.shape[1])
    families = FAMILIES if train.shape[1] <= MOST_ARCHIMEDEAN_COLUMNS else ()
    copulas = [gaussian.logpdf(u), *(archimedean(family, ranks, u) for family in families)]
    return [
        model.score_samples(test),
        mixture.score_samples(test / scale) - np.log(scale).sum(),
        *(margins + copulas),
    ]


def held_out():
    rng = np.random.default_rng(0)
    tables = {
        "Gaussian peaks": gaussian_peaks(1000, *skewed_truth(), rng),
        "log-normal peaks": skewed_peaks(1000, *skewed_truth(), rng),
    }
    for name, (whole, classes) in (tables | labelled_tables()).items():
        for d in sorted({min(whole.shape[1], MOST_ARCHIMEDEAN_COLUMNS), whole.shape[1]}):
            rows, k = whole[:, :d], len(set(classes))
            folds = KFold(5, shuffle=True, random_state=0).split(rows)
            ours, *others = np.hstack([one_fold(rows[train], rows[test], k) for train, test in folds])
            gaps = [f"{(other - ours).mean():+.2f} ± {stats.sem(other - ours):.2f}" for other in others]
            label = name if d == whole.shape[1] else f"{name}, first {d} columns"
            yield label, f"{ours.mean():.2f}", *gaps, *[""] * (5 - len(gaps))


def random_start(view, k, rng):
    covariances = np.tile(np.eye(view.shape[1]), (k, 1, 1))
    return Mixture(np.full(k, 1 / k), view[rng.choice(len(view), k, replace=False)], covariances)


def optimisers():
    """Medians over five starts of each kind, without the prior, as in the poster."""
    tables = labelled_tables()
    for name, size in (("skewed", 2000), ("ais", None)):
        rows, k = tables[name][0][:size], len(set(tables[name][1]))
        points = Points.of(stats.rankdata(rows, axis=0) / (len(rows) + 1))
        scores, values = start_views(rows)
        rngs = [np.random.default_rng(seed) for seed in range(5)]
        starts = {
            "random": [random_start(scores, k, rng) for rng in rngs],
            "mixture of the normal scores": [mixture_start(scores, k, rng) for rng in rngs],
            "mixture of the values": [mixture_start(values, k, rng) for rng in rngs],
        }
        starts["copula EM from random"] = [copula_em(points, s, False, 50).mixture for s in starts["random"]]
        for kind, mixtures in starts.items():
            first = np.median([log_likelihood(points, mixture) for mixture in mixtures])
            yield name, kind, f"{first:.0f}", *race(points, mixtures)


def race(points, starts):
    em = [timed(lambda start=start: copula_em(points, start, False, 2000)) for start in starts]
    gradient = [timed(lambda start=start: gradient_fit(points, start, False, 2000, 1e-3)) for start in starts]
    for runs in (em, gradient):
        results = [(log_likelihood(points, fit.mixture), len(fit.trace), cpu) for fit, cpu, _ in runs]
        value, steps, cpu = np.median(results, axis=0)
        yield f"{value:.1f} in {steps:.0f} steps, {1000 * cpu:.0f} ms"
    yield f"{sum((np.diff(fit.trace) < -1e-6).any() for fit, _, _ in em)} of {len(em)}"


def painted(skewed, rng):
    """Three regions whose colours are Gaussian peaks, as they are or through a steep tone curve."""
    means = np.array([[0, 0, 0], [3, 1, 0], [1, 3, 3]])
    z, regions = gaussian_peaks(10_000, [0.5, 0.3, 0.2], means, np.tile(0.6 + 0.4 * np.eye(3), (3, 1, 1)), rng)
    z = (z - z.min()) / np.ptp(z)
    return (255 * z ** (3 if skewed else 1)).round().astype(np.uint8).reshape(100, 100, 3), regions


def segmentation():
    """The index against known regions; for photographs, the share of colour variance between segments."""
    rng = np.random.default_rng(0)
    pictures = {
        "simulated, Gaussian colours": painted(False, rng),
        "simulated, skewed colours": painted(True, rng),
    }
    pictures |= {name: (getattr(data, name)()[::4, ::4], None) for name in ("astronaut", "coffee")}
    for name, (image, regions) in pictures.items():
        pixels = image.reshape(-1, 3) * 1.0
        both = bc.segment(image, 3).ravel(), GaussianMixture(3, n_init=20, random_state=0).fit_predict(pixels)
        if regions is not None:
            yield name, "index", *(f"{adjusted_rand_score(regions, labels):.2f}" for labels in both)
        else:
            within = (sum(pixels[x == k].var(axis=0).sum() * (x == k).mean() for k in set(x)) for x in both)
            yield name, "variance explained", *(f"{1 - w / pixels.var(axis=0).sum():.2f}" for w in within)


if __name__ == "__main__":
    warnings.simplefilter("ignore", bc.ResultWarning)
    print("Held-out log-density per row: the GMCM's, then each rival's less it, ± the standard error")
    print_table(["Table", "GMCM", "Gaussian mixture", "Gaussian copula", "Clayton", "Gumbel", "Frank"], held_out())
    with parallel.single_threaded_blas():
        print_table(["Table", "Start", "At the start", "Copula EM", "Gradient", "EM runs that fell"], optimisers())
    print_table(["Picture", "Measure", "`segment`", "Gaussian mixture"], segmentation())
