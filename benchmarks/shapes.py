"""Clouds whose Betti numbers over Z/2 are known by construction.

`held_out` was written before the reading, and no constant is chosen on it.
"""

import numpy as np
from scipy.spatial.transform import Rotation

TAU = 2 * np.pi


def ring(t, radius=1.0, centre=(0, 0)):
    return radius * np.c_[np.cos(t), np.sin(t)] + centre


def angles(n, g):
    return g.uniform(0, TAU, n)


def even(n):
    return np.arange(n) * TAU / n + 0.05


def ball(n, dim, g):
    return shell(n, dim, g) * g.uniform(size=(n, 1)) ** (1 / dim)


def shell(n, dim, g):
    x = g.normal(size=(n, dim))
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def embed(x, dim, g):
    return x @ np.linalg.qr(g.normal(size=(dim, x.shape[1])))[0].T


def squash(x, condition, g):
    """An invertible linear layer with this condition number."""
    dim = x.shape[1]
    return embed(embed(x, dim, g) * np.geomspace(1, 1 / condition, dim), dim, g)


def jitter(x, sigma, g):
    return x + sigma * g.normal(size=x.shape)


def segments(corners, pairs, n, g):
    corners, pairs = np.array(corners, float), np.array(pairs)[g.integers(len(pairs), size=n)]
    t = g.uniform(size=(n, 1))
    return corners[pairs[:, 0]] * t + corners[pairs[:, 1]] * (1 - t)


def with_outliers(x, share, g):
    low, high = x.min(axis=0), x.max(axis=0)
    pad = (high - low).max() / 4
    return np.vstack([x, g.uniform(low - pad, high + pad, (int(share * len(x)), x.shape[1]))])


def held_out(seed):
    g = np.random.default_rng([seed, 1])
    t = angles(1200, g)
    knot = np.c_[np.sin(t) + 2 * np.sin(2 * t), np.cos(t) - 2 * np.cos(2 * t), -np.sin(3 * t)]
    yield "trefoil", knot, (1, 1)
    yield "trefoil, noisy", jitter(knot, 0.05, g), (1, 1)
    yield "trefoil, condition 1,000", squash(knot, 1000, g), (1, 1)
    flat = np.c_[ring(angles(600, g)), np.zeros(600)]
    link = np.vstack([flat, flat[:, [0, 2, 1]] + [1, 0, 0]])
    yield "Hopf link", link, (2, 2)
    yield "Hopf link, 3% outliers", with_outliers(jitter(link, 0.02, g), 0.03, g), (2, 2)
    theta = np.vstack([ring(angles(900, g)), segments([(-1, 0), (1, 0)], [(0, 1)], 300, g)])
    yield "theta", theta, (1, 2)
    corners = [(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)]
    frame = segments(corners, [(i, j) for i in range(4) for j in range(i)], 1500, g)
    yield "edges of a tetrahedron", frame, (1, 3)
    yield "the same in 200-d, noisy", jitter(embed(frame, 200, g), 0.03, g), (1, 3)
    star = np.vstack([[0, 0], ring(even(5))])
    yield "five-armed star", segments(star, [(0, i) for i in range(1, 6)], 800, g), (1, 0)
    t = angles(900, g)
    yield "three-petalled rose", ring(t / 2) * np.cos(1.5 * t)[:, None], (1, 3)
    t = np.sqrt(g.uniform(0.05, 1, 1500)) * 3 * TAU
    yield "spiral", ring(t) * t[:, None], (1, 0)
    t = np.sqrt(g.uniform(1, 9, 3000)) * 0.75 * TAU
    yield "Swiss roll", np.c_[ring(t) * t[:, None], g.uniform(0, 12, 3000)], (1, 0)
    t, w = angles(2000, g), g.uniform(-0.4, 0.4, 2000)
    band = np.c_[ring(t) * (1 + w * np.cos(t / 2))[:, None], w * np.sin(t / 2)]
    yield "Moebius band", band, (1, 1)
    yield "cylinder", np.c_[ring(angles(1500, g)), g.uniform(0, 3, 1500)], (1, 1, 0)
    yield "flat torus in 4-d", np.c_[ring(angles(2000, g)), ring(angles(2000, g))], (1, 2, 1)
    u, v = angles(3000, g), angles(3000, g)
    bottle = np.c_[ring(u) * (2 + np.cos(v))[:, None], ring(u / 2) * np.sin(v)[:, None]]
    yield "Klein bottle", bottle, (1, 2, 1)
    yield "two spheres", np.vstack([shell(800, 3, g), shell(800, 3, g) * 0.5 + 2]), (2, 0, 2)
    yield "ellipsoid, condition 300", squash(shell(1200, 3, g), 300, g), (1, 0, 1)
    dome = shell(1000, 3, g)
    yield "hemisphere", np.c_[dome[:, :2], np.abs(dome[:, 2])], (1, 0, 0)
    yield "solid ball", ball(2000, 3, g), (1, 0, 0)
    x = g.uniform([0, 0], [3, 1], (3500, 2))
    yield "plate with three holes", x[np.hypot(x[:, 0] % 1 - 0.5, x[:, 1] - 0.5) > 0.25], (1, 3)
    t = g.uniform(0, np.pi, 1000)
    moons = np.vstack([ring(t[:500]), [1, 0.5] - ring(t[500:])])
    yield "two moons", jitter(moons, 0.04, g), (2, 0)
    yield "three nested rings", np.vstack([ring(angles(400 * r, g), r) for r in (1, 2, 3)]), (3, 3)
    yield "ring, density 20 to 1", ring(g.vonmises(0, 1.5, 1000)), (1, 1)
    target = np.vstack([jitter(ring(angles(800, g), 3), 0.1, g), g.normal(0, 0.3, (300, 2))])
    yield "ring round a blob", target, (2, 1)
    sizes = [(1000, 1.0, 0), (200, 0.1, 10), (40, 0.5, 20)]
    yield "unequal blobs", np.vstack([g.normal(c, s, (n, 5)) for n, s, c in sizes]), (3, 0)
    yield "eight blobs in 128-d", jitter(np.repeat(15 * np.eye(128)[:8], 120, 0), 1, g), (8, 0)
    yield "ring of 30 points", ring(even(30) + g.normal(0, 0.05, 30)), (1, 1)
    yield "ring in 400-d", jitter(embed(ring(angles(800, g)), 400, g), 0.08, g), (1, 1)
    offsets = np.linspace(0, TAU, 256) - even(120)[:, None]
    yield "a bump that travels round", np.exp(20 * (np.cos(offsets) - 1)), (1, 1)
    yield "Student's t in 3-d", g.standard_t(3, (1500, 3)), (1, 0)
    yield "log-normal in 20-d", g.lognormal(size=(800, 20)), (1, 0)
    yield "lattice", np.indices((30, 20)).reshape(2, -1).T, (1, 0)
    yield "abs folds a ring", np.abs(ring(angles(1000, g))), (1, 0)
    yield "softplus of the trefoil", np.logaddexp(0, embed(knot, 12, g)), (1, 1)
    yield "ring, 60,000 noisy points", jitter(ring(angles(60_000, g)), 0.08, g), (1, 1)


def hole_free(index, most=20_000):
    """One of an endless series of clouds with one component and no loop."""
    g = np.random.default_rng([index, 2])
    n, dim = round(20 * (most / 20) ** g.uniform()), round(2 * 256 ** g.uniform())
    families = {
        "Gaussian": lambda: g.normal(size=(n, dim)),
        "uniform": lambda: g.uniform(size=(n, dim)),
        "Student's t": lambda: g.standard_t(g.choice([2, 3, 5]), (n, dim)),
        "rectified": lambda: np.maximum(g.normal(size=(n, dim)), 0),
        "radial t": lambda: g.normal(size=(n, dim)) / np.sqrt(g.chisquare(3, (n, 1))),
        "log-normal": lambda: g.lognormal(size=(n, dim)),
    }
    name = list(families)[index % len(families)]
    return f"{name}, {n} x {dim}", families[name](), (1, 0)


def development(seed):
    """The shapes on which the reading's constants are chosen."""
    g = np.random.default_rng([seed, 3])
    for n in (12, 25):
        yield f"ring, {n} even points", ring(even(n)), (1, 1)
    for n in (60, 120, 3000):
        yield f"ring, {n} random points", ring(angles(n, g)), (1, 1)
    yield "arc, 330 degrees", ring(angles(600, g) * 11 / 12), (1, 0)
    yield "arc, 40 even points", ring(even(40) * 0.75), (1, 0)
    yield "ring, noise 0.15", jitter(ring(angles(1000, g)), 0.15, g), (1, 1)
    yield "ring, 150 noisy points", jitter(ring(angles(150, g)), 0.1, g), (1, 1)
    yield "ring in 300-d", jitter(embed(ring(angles(1000, g)), 300, g), 0.12, g), (1, 1)
    yield "ring, near copies", jitter(np.tile(ring(angles(300, g)), (4, 1)), 1e-4, g), (1, 1)
    yield (
        "ring, 8% outliers",
        with_outliers(jitter(ring(angles(1000, g)), 0.04, g), 0.08, g),
        (1, 1),
    )
    far = np.vstack([ring(angles(800, g)), g.normal(0, 100, (8, 2))])
    yield "ring, far outliers", far, (1, 1)
    x = ring(angles(1000, g))
    yield "ring, leaky ReLU", np.maximum(x, 0.01 * x), (1, 1)
    yield "ring, steep tanh", np.tanh(4 * x), (1, 1)
    yield "ring, one half sparse", ring(np.r_[angles(1500, g), angles(80, g) + TAU] / 2), (1, 1)
    four = np.vstack([ring(angles(500, g), 1, c) for c in [(0, 0), (0, 3), (3, 0), (3, 3)]])
    yield "four rings, condition 1,000", squash(jitter(four, 0.03, g), 1000, g), (4, 4)
    yield "four rings, noise in 3-d", jitter(embed(four, 3, g), 0.04, g), (4, 4)
    yield "four rings, noise in 100-d", jitter(embed(four, 100, g), 0.05, g), (4, 4)
    yield "four rings, 3% outliers", with_outliers(jitter(four, 0.03, g), 0.03, g), (4, 4)
    wide = embed(four, 16, g)
    yield "four rings, ReLU of 16", np.maximum(embed(four - 1.5, 16, g) + 0.3, 0), (4, 4)
    yield "four rings, 16-d layer", squash(np.tanh(wide), 1000, g).astype(np.float32), (4, 4)
    chain = np.vstack([ring(angles(200, g), 1, (3 * i, 0)) for i in range(8)])
    yield "eight rings in a row", chain, (8, 8)
    sizes = np.vstack([ring(angles(300, g), r, (3 * i, 0)) for i, r in enumerate((1, 0.1, 1e-3))])
    yield "rings of three sizes", sizes, (3, 3)
    yield "close rings", np.vstack([ring(even(1000)), ring(even(1000), 0.85)]), (2, 2)
    t = angles(1000, g)
    coil = np.c_[ring(t) * (5 + 2 * np.cos(3 * t))[:, None], 2 * np.sin(3 * t)]
    yield "thick coil, condition 1,000", squash(coil + 0.4 * ball(1000, 3, g), 1000, g), (1, 1)
    yield "helix", np.c_[ring(3 * t), t / 3], (1, 0)
    yield "lemniscate", np.c_[np.sin(t), np.sin(2 * t)], (1, 2)
    x = g.uniform(-1, 1, (2500, 2))
    yield "holed square, condition 1,000", squash(x[np.hypot(*x.T) > 0.3], 1000, g), (1, 1)
    u, v = angles(2500, g), angles(2500, g)
    tube = np.c_[ring(u) * (2.5 + np.cos(v))[:, None], np.sin(v)]
    yield "torus, condition 1,000", squash(tube, 1000, g), (1, 2, 1)
    yield "sphere, 300 points", shell(300, 3, g), (1, 0, 1)
    yield "sphere in 50-d, noisy", jitter(embed(shell(1500, 3, g), 50, g), 0.06, g), (1, 0, 1)
    yield "Gaussian in 3-d", g.normal(size=(2000, 3)), (1, 0, 0)
    yield "Gaussian in 12-d", g.normal(size=(800, 12)), (1, 0, 0)
    row = jitter(np.repeat([[0, 0], [12, 0], [24, 0], [36, 0]], 200, 0), 1, g)
    yield "blobs in a row, condition 1,000", squash(row, 1000, g), (4, 0)
    yield "two blobs of 20", jitter(np.repeat([[0, 0], [14, 0]], 20, 0), 1, g), (2, 0)
    yield "two blobs in 10-d", jitter(np.repeat(8 * np.eye(10)[:2], 400, 0), 1, g), (2, 0)
    yield "ten blobs in 32-d", jitter(np.repeat(g.normal(0, 3, (10, 32)), 100, 0), 1, g), (10, 0)
    yield "thirty blobs in 64-d", jitter(np.repeat(20 * np.eye(64)[:30], 40, 0), 1, g), (30, 0)
    apart = [
        np.roll(np.c_[ring(angles(300, g)), np.ones(300) * 2, np.zeros((300, 12))], 3 * i, 1)
        for i in range(5)
    ]
    yield "five rings, five planes", jitter(np.vstack(apart), 0.02, g), (5, 5)
    mixed = np.vstack([embed(ring(angles(500, g), 3), 20, g) + 4, g.normal(size=(500, 20))])
    yield "a ring and a blob in 20-d", mixed, (2, 1)
    yield "a heavy point", np.vstack([ring(angles(500, g)), np.full((60, 2), 3)]), (2, 1)
    pieces = np.r_[np.arange(400), 500 + np.arange(6), 600 + np.arange(200)]
    yield "a piece of six points", ring(pieces * TAU / 1000), (3, 0)
    yield "segment, 5,000 points", g.uniform(size=(5000, 1)), (1, 0)
    yield "squashed sigmoid square", np.tanh(2 * g.normal(size=(1500, 2))), (1, 0)
    yield "clipped square", g.normal(size=(1500, 2)).clip(-1, 1), (1, 0)
    yield "Cauchy in 2-d", g.standard_cauchy((1000, 2)), (1, 0)
    yield "counts", g.poisson(4, (2000, 3)), (1, 0)


def layer_like(seed):
    """What layers hold and tidy shapes do not: many parts, repeats, and noise that outweighs."""
    g = np.random.default_rng([seed, 5])
    for n, width in ((64, 512), (150, 48), (600, 64)):
        rings = np.vstack([ring(even(n), centre=c) for c in [(0, 0), (3.4, 0.4), (3.4, 3.4)]])
        wide = np.maximum(rings @ g.uniform(-1, 1, (2, width)), 0)
        yield f"three rings of {n}, {width} ReLUs", wide, (3, 3)
    planes = [np.kron(row, np.c_[ring(angles(150, g)), np.full(150, 2)]) for row in np.eye(15)]
    yield "15 rings, 15 planes", jitter(np.vstack(planes), 0.02, g), (15, 15)
    petals = [np.kron(row, ring(angles(120, g)) - [1, 0]) for row in np.eye(18)]
    yield "18 rings through one point", jitter(np.vstack(petals), 0.01, g), (1, 18)
    for count in (8, 70):
        x = np.c_[ring(angles(1200, g)), g.normal(size=(1200, count))]
        yield f"ring and {count} noise units, standardised", x / x.std(axis=0), (1, 1)
    x = np.c_[ring(angles(1200, g)), g.normal(0, 3, (1200, 6))]
    yield "ring behind louder noise", embed(x, 8, g), (1, 1)
    yield "ring in 40-d, noise 0.3", jitter(embed(ring(angles(1000, g)), 40, g), 0.3, g), (1, 1)
    x = np.vstack([jitter(ring(angles(700, g)), 0.03, g), g.uniform(-2, 2, (300, 2))])
    yield "ring in 30% background", x, (1, 1)

    def codes(sizes, dim):
        return np.repeat(g.normal(size=(len(sizes), dim)), sizes, axis=0)

    yield "a cluster and 12 of 7 rows", jitter(codes([600] + [7] * 12, 96), 0.1, g), (13, 0)
    yield "60 clusters of 15", jitter(codes([15] * 60, 96), 0.1, g), (60, 0)
    yield "30 codes", codes(g.integers(15, 80, 30), 48), (30, 0)
    yield "one-hot rows", np.eye(70)[np.arange(1400) % 70], (70, 0)
    yield "a blob, three near copies", jitter(codes([3] * 200, 32), 1e-3, g), (1, 0)
    yield "ring, ten copies", np.tile(ring(angles(300, g)), (10, 1)), (1, 1)
    yield "16-gon, four near copies", jitter(np.tile(ring(even(16)), (4, 1)), 1e-3, g), (1, 1)
    table = g.normal(size=(31, 24))
    yield "pairs of tokens", np.c_[np.repeat(table, 31, axis=0), np.tile(table, (31, 1))], (1, 0)
    yield "long lattice", np.indices((150, 5)).reshape(2, -1).T, (1, 0)
    yield "SO(3)", Rotation.from_quat(g.normal(size=(800, 4))).as_matrix().reshape(-1, 9), (1, 1)


def too_thin(seed):
    """Clouds that their samples cannot resolve. The right answer is a question mark."""
    g = np.random.default_rng([seed, 6])
    for count in (4, 8):
        x = np.hstack([ring(angles(600, g)) for _ in range(count)])
        yield f"{count}-torus, 600 points", embed(x, 2 * count, g), (1, count)
    x = Rotation.from_quat(g.normal(size=(120, 4))).as_matrix().reshape(-1, 9)
    yield "SO(3), 120 points", x, (1, 1)
    yield "ring, 14 random points", ring(angles(14, g)), (1, 1)
    tokens = np.minimum(g.zipf(1.3, 2000), 500) - 1
    yield "tokens by Zipf's law", g.normal(size=(500, 32))[tokens], (len(set(tokens)), 0)
    table = g.normal(size=(31, 24))
    pairs = np.c_[np.repeat(table, 31, axis=0), np.tile(table, (31, 1))]
    yield "noisy pairs of tokens", jitter(pairs, 0.01, g), (1, 0)
