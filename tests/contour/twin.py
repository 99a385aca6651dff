"""The contour models in slow, obvious NumPy and SciPy, written from McNeill and Vijayakumar (2007)."""

import numpy as np
from scipy import integrate, interpolate, optimize, special, stats


def bspline(size, closed):
    """t -> the values of `size` uniform cubic B-splines."""
    spans = size if closed else size - 3
    knots = np.arange(-3, spans + 4) / spans

    def basis(t):
        values = interpolate.BSpline.design_matrix(t % 1 if closed else t, knots, 3, extrapolate=True).toarray()
        if closed:
            values[:, :3] += values[:, size:]
        return values[:, :size]

    return basis


def von_mises(size):
    """The paper's closed basis (section 5)."""
    return lambda t: np.exp(size / 2 * (np.cos(2 * np.pi * (t[:, None] - np.arange(size) / size)) - 1))


def warp(t, basis, coefficients, shift, closed):
    """Equation 2, by the trapezoidal rule."""
    nodes = np.append(t, t[0] + 1) if closed else np.r_[0, t, 1]
    speed = np.exp(basis(nodes if closed else nodes.clip(t[0], t[-1])) @ coefficients)
    area = integrate.cumulative_trapezoid(speed, nodes, initial=0)
    return (area / area[-1])[:-1] + t[0] + shift if closed else (area / area[-1])[1:-1]


def noise_covariance(gaps, noise, closed):
    """Of one coordinate: Matérn 3/2 plus white, or exponential; summed over the ways round a ring."""
    if len(noise) == 3:
        sd, share, length = noise
        lags = gaps.cumsum()[:, None] - gaps.cumsum()
        x = np.array([abs(lags + turn) * np.sqrt(3) / length for turn in (range(-20, 21) if closed else [0])])
        return sd**2 * (share * np.eye(len(gaps)) + (1 - share) * ((1 + x) * np.exp(-x)).sum(axis=0))
    sd, correlation = noise
    if correlation == 0:
        return sd**2 * np.eye(len(gaps))
    apart, rho = abs(gaps.cumsum()[:, None] - gaps.cumsum()), correlation**100
    return sd**2 * ((rho**apart + rho ** (1 - apart)) / (1 + rho) if closed else rho**apart)


def posed(points, angle, move):
    return points @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]) + move


def outline_parts(model, observed, fit, curve_basis, warp_basis):
    """For each outline: its posed points as a long vector, Φ of equation 5, and the noise's covariance."""
    for points, t, gaps, count, looseness, own in zip(*observed.arrays, fit.own, strict=True):
        omega = curve_basis(warp(t[:count], warp_basis, own[:-4], own[-4], model.closed))
        noise = looseness**2 * noise_covariance(gaps[:count], fit.noise, model.closed)
        x = posed(points[:count], own[-3], own[-2:]).T.ravel()
        yield x, np.kron(np.eye(2), omega), np.kron(np.eye(2), noise)


def long_curves(curves):
    """μ and W as the paper has them, with the x coefficients above the y."""
    stacked = np.vstack([curves[:, 0], curves[:, 1]])
    return stacked[:, 0], stacked[:, 1:]


def pcm_log_density(x, phi, noise, mu, w):
    """Equation 13."""
    return stats.multivariate_normal.logpdf(x, phi @ mu, phi @ w @ w.T @ phi.T + noise)


def npcm_log_density(x, phi, noise, mu, w, gamma):
    """Equations 20 and 22, with γ(z) of each node in the rows of `gamma`."""
    each = stats.multivariate_normal.logpdf((mu + gamma @ w.T) @ phi.T, x, noise)
    return special.logsumexp(each) - np.log(len(gamma))


class ECM:
    """Tables 1 and 2 for closed outlines of equal length. With `gamma` it is NPCM."""

    def __init__(self, observed, fit, curve_basis, warp_basis, gamma=None, beta=np.inf):
        self.t, self.curve_basis, self.warp_basis = observed.times, curve_basis, warp_basis
        self.gamma, self.beta, self.variance = gamma, beta, fit.noise_sd**2
        self.mu, self.w = long_curves(fit.curves)
        self.warps = fit.own[:, :-3].copy()
        self.x = [posed(p, own[-3], own[-2:]).T.ravel() for p, own in zip(observed.points, fit.own, strict=True)]
        self.phi = [self.design(n, values) for n, values in enumerate(self.warps)]

    def design(self, n, values):
        omega = self.curve_basis(warp(self.t[n], self.warp_basis, values[:-1], values[-1], True))
        return np.kron(np.eye(2), omega)

    def expect(self):
        """The E-step. For each outline: x, Φ, E[γ], E[γγ'] and the γ that the Procrustes step uses."""
        for x, phi in zip(self.x, self.phi, strict=True):
            modes, rest = phi @ self.w, x - phi @ self.mu
            if self.gamma is None:
                inverse = np.linalg.inv(modes.T @ modes + self.variance * np.eye(modes.shape[1]))
                mean = inverse @ modes.T @ rest
                yield x, phi, mean, self.variance * inverse + np.outer(mean, mean), mean
            else:
                p = special.softmax(-((rest - self.gamma @ modes.T) ** 2).sum(axis=1) / (2 * self.variance))
                yield x, phi, p @ self.gamma, self.gamma.T * p @ self.gamma, self.gamma[p.argmax()]

    def residuals(self, x, phi, mean, root):
        """Their sum of squares is the expected squared residual, if root root' is Cov[γ]."""
        return np.append(x - phi @ (self.mu + self.w @ mean), phi @ (self.w @ root))

    @staticmethod
    def root(mean, second):
        values, vectors = np.linalg.eigh(second - np.outer(mean, mean))
        return vectors * np.sqrt(values.clip(0))

    def noise_step(self):
        errors = [self.residuals(x, phi, m, self.root(m, s)) for x, phi, m, s, _ in self.expect()]
        self.variance = np.sum(np.square(errors)) / np.size(self.x)

    def mean_step(self):
        target = sum(phi.T @ (x - phi @ self.w @ m) for x, phi, m, _, _ in self.expect())
        self.mu = np.linalg.solve(sum(phi.T @ phi for phi in self.phi), target)

    def modes_step(self):
        matrix, target = self.variance / self.beta**2 * np.eye(self.w.size), 0
        for x, phi, mean, second, _ in self.expect():
            matrix += np.kron(second, phi.T @ phi)
            target += np.outer(mean, phi.T @ (x - phi @ self.mu))
        self.w = np.linalg.solve(matrix, target.ravel()).reshape(target.shape).T

    def warp_step(self, evaluations=5):
        for n, (x, _, mean, second, _) in enumerate(list(self.expect())):
            self.warps[n] = optimize.least_squares(
                lambda values, n, x, mean, root: self.residuals(x, self.design(n, values), mean, root),
                self.warps[n],
                args=(n, x, mean, self.root(mean, second)),
                method="lm",
                max_nfev=evaluations,
            ).x
            self.phi[n] = self.design(n, self.warps[n])

    def pose_step(self):
        for n, (x, phi, _, _, best) in enumerate(list(self.expect())):
            points, target = x.reshape(2, -1).T, (phi @ (self.mu + self.w @ best)).reshape(2, -1).T
            left, _, right = np.linalg.svd((points - points.mean(axis=0)).T @ target)
            self.x[n] = ((points - points.mean(axis=0)) @ left @ right + target.mean(axis=0)).T.ravel()

    def run(self, rounds):
        for _ in range(rounds):
            for step in self.noise_step, self.mean_step, self.modes_step, self.warp_step, self.pose_step:
                step()
        return self
