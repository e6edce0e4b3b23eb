"""Known shapes, sent through random one-to-one layers of the kinds that networks have.

`random_cloud(seed)` draws everything: the shapes, how many, their sizes, the layers and the dirt.
Nothing checks that the sample still shows the shape, so some clouds can only be called unsure.
"""

import numpy as np
from scipy.special import erf
from shapes import TAU, angles, ball, embed, even, jitter, ring, segments, shell, squash


def between(low, high, g):
    """Log-uniform."""
    return low * (high / low) ** g.uniform()


def turn(n, g):
    """Angles that are even, uniform, or denser on one side."""
    return [even(n), angles(n, g), g.vonmises(0, g.uniform(0, 1), n) % TAU][g.integers(3)]


def trefoil(n, g):
    t = turn(n, g)
    return np.c_[np.sin(t) + 2 * np.sin(2 * t), np.cos(t) - 2 * np.cos(2 * t), -np.sin(3 * t)] / 3


def link(n, g):
    flat = [np.c_[ring(turn(n // 2, g)), np.zeros(n // 2)] for _ in range(2)]
    return np.vstack([flat[0], flat[1][:, [0, 2, 1]] + [1, 0, 0]]) / 1.5


def plate(n, g):
    x = g.uniform([0, 0], [2, 1], (n, 2))
    return x[np.hypot(x[:, 0] % 1 - 0.5, x[:, 1] - 0.5) > 0.3]


def torus(n, g):
    u, v = angles(n, g), angles(n, g)
    return np.c_[ring(u) * (2 + np.cos(v))[:, None], np.sin(v)] / 3


def helix(n, g):
    t = g.uniform(0, 2 * TAU, n)
    return np.c_[ring(t), t / 6] / 1.4


def eight(n, g):
    return np.vstack([ring(turn(n // 2, g), 0.5, (side, 0)) for side in (-0.5, 0.5)])


def theta(n, g):
    return np.vstack([ring(turn(n, g)), segments([(-1, 0), (1, 0)], [(0, 1)], n // 3, g)])


def star(n, g):
    return segments(np.vstack([[0, 0], ring(even(4))]), [(0, i) for i in range(1, 5)], n, g)


# Each lies within about 1 of its centre: how to draw it, its Betti numbers, and the fewest points.
SHAPES = {
    "ring": (lambda n, g: ring(turn(n, g)), (1, 1), 60),
    "arc": (lambda n, g: ring(turn(n, g) * g.uniform(0.3, 0.8)), (1, 0), 60),
    "eight": (eight, (1, 2), 200),
    "theta": (theta, (1, 2), 200),
    "star": (star, (1, 0), 100),
    "trefoil": (trefoil, (1, 1), 400),
    "helix": (helix, (1, 0), 300),
    "link": (link, (2, 2), 300),
    "annulus": (lambda n, g: ring(angles(n, g)) * g.uniform(0.3, 1, (n, 1)) ** 0.5, (1, 1), 300),
    "plate": (plate, (1, 2), 1000),
    "disc": (lambda n, g: ball(n, 2, g), (1, 0), 60),
    "cylinder": (lambda n, g: np.c_[ring(angles(n, g)), g.uniform(-1, 1, n)] / 1.4, (1, 1), 400),
    "sphere": (lambda n, g: shell(n, 3, g), (1, 0), 300),
    "torus": (torus, (1, 2), 1500),
    "flat torus": (lambda n, g: np.c_[ring(angles(n, g)), ring(angles(n, g))] / 1.4, (1, 2), 800),
    "blob": (lambda n, g: g.normal(0, 0.2, (n, g.integers(2, 9))), (1, 0), 30),
}


def shapes_apart(g):
    """One shape, or several of uneven size: side by side, or each in coordinates of its own."""
    count = g.choice([1, 1, 1, 2, 2, 3, 4, round(between(5, 20, g))])
    names = g.choice(list(SHAPES) if count < 5 else ["ring", "arc", "blob", "disc"], count)
    parts = []
    for name in names:
        draw, _, least = SHAPES[name]
        x = draw(round(between(least, max(2 * least, 2000 / count), g)), g)
        x = jitter(x - (x.min(axis=0) + x.max(axis=0)) / 2, g.choice([0, g.uniform(0, 0.03)]), g)
        parts.append(x * between(0.4, 1, g))
    width = max(part.shape[1] for part in parts)
    parts = [embed(part, width, g) for part in parts]
    if count > 1 and g.uniform() < 0.4:
        eye = np.eye(count)
        parts = [np.kron(eye[i], np.c_[x, np.full(len(x), 2)]) for i, x in enumerate(parts)]
    else:
        side = int(np.ceil(count**0.5))
        parts = [x + 3.5 * np.r_[divmod(i, side), [0] * (width - 2)] for i, x in enumerate(parts)]
    truth = tuple(int(b) for b in np.sum([SHAPES[name][1] for name in names], axis=0))
    return " + ".join(names) if count < 5 else f"{count} shapes", np.vstack(parts), truth


def clusters(g):
    """Clusters of even or very uneven size, or the entries of a codebook."""
    count, dim = round(between(2, 80, g)), round(between(16, 256, g))
    sizes = np.full(count, round(between(20, max(1500 / count, 30), g)))
    if g.uniform() < 0.5:
        sizes = np.r_[round(between(200, 2000, g)), g.integers(10, 40, count - 1)]
    spread = g.choice([0, 1, 1]) * between(0.02, 0.2, g)
    x = jitter(np.repeat(g.normal(size=(count, dim)), sizes, axis=0), spread, g)
    return f"{count} {'clusters' if spread else 'codes'}", x, (count, 0)


def unit_size(x):
    x = x - x.mean(axis=0)
    return x / np.sqrt(np.square(x).sum(axis=1).mean())


def wide(x, g):
    """With this many units for each input, a layer of ReLU or GELU is one-to-one."""
    width = round(between(1, 6, g) * max(32, 4 * x.shape[1]))
    z = unit_size(x) @ g.normal(size=(x.shape[1], width)) + g.uniform(0, 1) * g.normal(size=width)
    return np.maximum(z, 0) if g.uniform() < 0.7 else z * (1 + erf(z / 2**0.5)) / 2


def narrow(x, g):
    width = x.shape[1] + g.integers(0, 6)
    z = embed(unit_size(x), width, g) * between(0.7, 1.5, g) + 0.3 * g.normal(size=width)
    return [np.tanh(z), np.maximum(z, 0.2 * z), np.logaddexp(0, 2 * z)][g.integers(3)]


def linear(x, g):
    return squash(x, between(2, 30, g), g)


def residual(x, g):
    """The block's Lipschitz constant is under 1, so the sum is one-to-one."""
    x = unit_size(x)
    inward, outward = (embed(np.eye(x.shape[1]), 2 * x.shape[1], g) for _ in range(2))
    return x + 0.9 * np.maximum(x @ inward, 0) @ outward.T


def batch_norm(x, g):
    x = x[:, x.std(axis=0) > 1e-9 * x.std()]
    return (x - x.mean(axis=0)) / x.std(axis=0)


def layer_norm(x, g):
    """After a layer with a bias and two spare units, which normalising then takes away."""
    z = embed(np.c_[unit_size(x), np.full(len(x), between(1, 3, g))], 2 * x.shape[1] + 4, g)
    return (z - z.mean(axis=1, keepdims=True)) / z.std(axis=1, keepdims=True)


LAYERS = [wide, wide, narrow, narrow, linear, residual, batch_norm, layer_norm]


def noise_units(x, g):
    """A few units of pure noise, up to as loud as the shape's strongest direction."""
    loudest = np.linalg.norm(x - x.mean(axis=0), 2) / len(x) ** 0.5
    return np.c_[x, g.normal(0, between(0.01, 1, g) * loudest, (len(x), g.integers(1, 9)))]


def faint_noise(x, g):
    x = embed(unit_size(x), max(x.shape[1], round(between(8, 128, g))), g)
    return jitter(x, between(0.001, 0.02, g), g)


def repeats(x, g):
    copies = g.integers(1, 4, len(x)) if g.uniform() < 0.5 else g.integers(2, 4)
    return jitter(np.repeat(unit_size(x), copies, axis=0), g.choice([0, 1e-5]), g)


def outliers(x, g):
    count = round(between(0.003, 0.1, g) * len(x))
    low, high = x.min(axis=0), x.max(axis=0)
    return np.vstack([x, low + (high - low) * g.uniform(-0.25, 1.25, (count, x.shape[1]))])


def half_precision(x, g):
    return unit_size(x).astype(np.float16).astype(np.float64)


DIRT = [noise_units, noise_units, faint_noise, repeats, outliers, half_precision]


def random_cloud(seed):
    """A description, a float32 cloud and its numbers of components and loops."""
    g = np.random.default_rng([seed, 4])
    name, x, truth = clusters(g) if g.uniform() < 0.15 else shapes_apart(g)
    steps = list(g.choice(LAYERS, g.integers(0, 4)))
    steps += [DIRT[g.integers(len(DIRT))]] if g.uniform() < 0.6 else []
    done = []
    for step in steps:
        if step is not wide or x.shape[1] <= 64:
            x = step(x, g)
            done.append(step.__name__)
        if x.shape[1] > 300:  # a random projection of so few dimensions is one-to-one
            x = x @ g.normal(size=(x.shape[1], 256))
    title = f"{', '.join([name, *done])}: {len(x)} x {x.shape[1]}"
    return title, g.permutation(x).astype(np.float32), truth
