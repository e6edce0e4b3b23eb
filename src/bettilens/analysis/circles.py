"""The circles among a user's points or classes."""

from dataclasses import replace
from typing import Any

import numpy as np

from bettilens._util import checks
from bettilens.analysis.labels import classes_of
from bettilens.estimation.circles.circle import Circle
from bettilens.estimation.circles.find import MOST_POINTS, circles_of


def find_circles(points: Any, labels: Any = None) -> list[Circle]:
    """The circles that lie in some plane of a cloud, by their share of the variance, largest first.

    A circle may be an ellipse, need not lie in the principal plane, and may be one of several. It
    is hollow and closed, so a disc or an open arc is none, and its p-value is at most 0.01.

    Args:
        points: One point a row; further axes are flattened. Beyond 2,000 distinct rows the search
            uses a sample of that size, and every row still gets its angle.
        labels: A class for each row. With labels the circles are those of the class means, and
            each has the `order` of the classes round it. It takes at least six classes.
    """
    points = checks.as_points(points, MOST_POINTS)
    if labels is None:
        return circles_of(points)
    classes, numbers = classes_of(labels, len(points))
    groups = np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers))[:-1])
    groups.sort(key=lambda rows: rows[0])  # so that an order starts with the first row's class
    means = np.array([points[rows].mean(axis=0, dtype=np.float64) for rows in groups])
    return [
        replace(circle, order=[classes[numbers[groups[i][0]]] for i in circle.order or ()])
        for circle in circles_of(points, means)
    ]
