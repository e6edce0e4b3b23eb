"""Seeded clouds with no circle, and clouds with known circles, for benchmarks and tests.

Each maker takes a generator and a number of points, and draws everything else itself.
"""

import numpy as np

TURN = 2 * np.pi


def agreement(found, true):
    """The mean resultant length of the difference between angles, in the better direction."""
    return max(abs(np.exp(1j * (found + sign * true)).mean()) for sign in (1, -1))


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def ring(angles):
    return np.c_[np.cos(angles), np.sin(angles)]


def embed(rng, points, noise=0.0, width=None):
    """The points turned into a wider space, with Gaussian noise on each coordinate."""
    width = width or points.shape[1] + rng.choice([0, 1, 8, 30, 100])
    frame = np.linalg.qr(rng.normal(size=(width, points.shape[1])))[0]
    return points @ frame.T + noise * rng.normal(size=(len(points), width))


def positions(rng, n):
    """From 0 to 1, evenly spaced or at random."""
    return np.linspace(0, 1, n) if rng.random() < 0.5 else rng.random(n)


def spectrum(rng, width):
    steps = np.arange(1, width + 1)
    kinds = (
        steps ** -rng.uniform(0, 1.5),
        rng.uniform(0.5, 1) ** steps,
        np.where(steps <= rng.integers(1, 7), 1, log_uniform(rng, 0.01, 0.5)),
    )
    return kinds[rng.integers(3)]


def gaussian(rng, n):
    width = round(log_uniform(rng, 2, 300))
    return rng.normal(size=(n, width)) * spectrum(rng, width)


def heavy_tails(rng, n):
    return gaussian(rng, n) / np.sqrt(rng.chisquare(3, (n, 1)))


def clusters(rng, n):
    count, width = round(log_uniform(rng, 2, 30)), round(log_uniform(rng, 2, 100))
    centres = rng.normal(size=(count, width))
    members = np.arange(n) % count if rng.random() < 0.5 else rng.integers(count, size=n)
    return centres[members] + log_uniform(rng, 0.01, 0.6) * rng.normal(size=(n, width))


def crossed_clusters(rng, n):
    """Sums of two random vectors from small sets, as of a word and a sentence."""
    sets = (rng.normal(size=(rng.integers(3, 25), 48)) * rng.uniform(0.3, 1) for _ in range(2))
    return sum(s[rng.integers(len(s), size=n)] for s in sets) + 0.03 * rng.normal(size=(n, 48))


def arc(rng, n):
    angles = np.radians(rng.uniform(90, 300)) * positions(rng, n)
    return embed(rng, ring(angles) * [1, rng.uniform(0.5, 1)], log_uniform(rng, 0.005, 0.1))


def helix(rng, n):
    t = positions(rng, n)
    points = np.c_[ring(TURN * rng.uniform(0.8, 1.2) * t), rng.uniform(1.5, 4) * t]
    return embed(rng, points, log_uniform(rng, 0.005, 0.05))


def open_curve(rng, n):
    """A smooth random curve, whose principal plane shows a horseshoe."""
    waves = np.outer(positions(rng, n), rng.normal(size=100) * log_uniform(rng, 1, 15))
    points = np.cos(waves + rng.uniform(0, TURN, 100))
    return points + log_uniform(rng, 0.005, 0.3) * rng.normal(size=points.shape)


def random_walk(rng, n):
    return rng.normal(size=(n, round(log_uniform(rng, 2, 200)))).cumsum(axis=0)


def filled(rng, n):
    """A cube or a ball."""
    width = rng.choice([2, 2, 3, 5, 10])
    if rng.random() < 0.5:
        return embed(rng, rng.uniform(-1, 1, (n, width)), 0.01)
    return embed(rng, on_sphere(rng, n, width + 2)[:, :width], 0.01)


def on_sphere(rng, n, width):
    points = rng.normal(size=(n, width))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def sphere(rng, n):
    return embed(rng, on_sphere(rng, n, rng.integers(3, 6)), 0.02)


def relu_sheet(rng, n):
    """A filled square after a random ReLU layer."""
    return (rng.uniform(-1, 1, (n, 2)) @ rng.normal(size=(2, 64)) + rng.normal(size=64)).clip(0)


def bits(rng, n):
    return embed(rng, rng.integers(2, size=(n, rng.integers(2, 10))), log_uniform(rng, 0.005, 0.2))


WITHOUT_CIRCLES = (
    gaussian, heavy_tails, clusters, crossed_clusters, arc, helix, open_curve, random_walk,
    filled, sphere, relu_sheet, bits,
)  # fmt: skip


# Each of these gives the points, and a list with the true angles of each circle.


def any_angles(rng, n):
    """Evenly spaced, or at random if there are enough to leave no wide gap."""
    even = n < 50 or rng.random() < 0.5
    return TURN * (rng.permutation(n) / n if even else rng.random(n))


def noisy_ellipse(rng, n):
    t = any_angles(rng, n)
    noise = log_uniform(rng, 0.01, 0.07 if n < 50 else 0.15)
    return embed(rng, ring(t) * [rng.uniform(1, 4), 1], noise), [t]


def beneath_noise(rng, n):
    """Beneath Gaussian directions of more variance: one for each 12 points, and at most 20."""
    t, count = any_angles(rng, n), rng.integers(1, min(max(n // 12, 1), 20) + 1)
    return embed(rng, np.c_[ring(t), rng.normal(size=(n, count)) * 3], 0.03), [t]


def uneven(rng, n):
    """Seven times as dense on one side as on the other."""
    t = rng.vonmises(0, 1, n)
    return embed(rng, ring(t), 0.05), [t]


def with_outliers(rng, n):
    t = any_angles(rng, n)
    points = embed(rng, ring(t), 0.04)
    points[: n // 25 + 1] = rng.normal(size=(n // 25 + 1, points.shape[1])) * log_uniform(
        rng, 0.3, 30
    )
    return points, [t]


def beads(rng, n):
    count = rng.integers(7, 25)
    t = TURN * (np.arange(n) % count) / count
    return embed(rng, ring(t), log_uniform(rng, 0.01, 0.1)), [t]


def warped(rng, n):
    """A circle after two random ReLU layers."""
    t = any_angles(rng, n)
    hidden = (ring(t) @ rng.normal(size=(2, 32)) + rng.normal(size=32) / 2).clip(0)
    return (hidden @ rng.normal(size=(32, 64))).clip(0), [t]


def frequencies(rng, n):
    """Three or four equal circles in 32 dimensions, with no coinciding sums or differences."""
    while True:
        chosen = rng.choice(np.arange(1, n // 2), rng.integers(3, 5), replace=False)
        pairs = np.triu_indices(len(chosen), 1)
        mixed = np.r_[
            2 * chosen,
            np.add.outer(chosen, chosen)[pairs],
            np.subtract.outer(chosen, chosen)[pairs],
        ]
        folded = np.minimum(mixed % n, -mixed % n)
        if len(set(folded)) == len(folded) and (n // np.gcd(chosen, n)).min() >= 8:
            angles = [TURN * f * np.arange(n) / n for f in chosen]
            return embed(rng, np.hstack([ring(t) for t in angles]), 0.03, 32), angles


def torus_knot(rng, n):
    """Three or four equal circles of low frequencies, along a closed curve sampled at random."""
    choices = [(2, 5, 11), (3, 7, 19), (1, 4, 11), (3, 8, 21), (2, 7, 17, 30), (1, 5, 12, 25)]
    t = TURN * rng.random(n)
    angles = [f * t for f in choices[rng.integers(len(choices))]]
    return embed(rng, np.hstack([ring(t) for t in angles]), 0.03, 32), angles


def independent(rng, n):
    """Three or four equal circles in 32 dimensions, each with its own random angles."""
    angles = list(TURN * rng.random((rng.integers(3, 5), n)))
    return embed(rng, np.hstack([ring(t) for t in angles]), 0.03, 32), angles


def harmonics(rng, n):
    """Frequencies 1, 2 and 3, with unequal radii."""
    t = any_angles(rng, n)
    parts = [ring(f * t) * rng.uniform(0.5, 1) for f in (1, 2, 3)]
    return embed(rng, np.hstack(parts), 0.02, 32), [t, 2 * t, 3 * t]


# With the least and the most points of each.
WITH_CIRCLES = {
    noisy_ellipse: (7, 2000),
    beneath_noise: (12, 2000),
    uneven: (100, 2000),
    with_outliers: (30, 2000),
    beads: (50, 2000),
    warped: (30, 2000),
    frequencies: (50, 200),
    torus_knot: (50, 200),
    independent: (50, 200),
    harmonics: (30, 500),
}
