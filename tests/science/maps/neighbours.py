import numpy as np
from scipy.spatial.distance import cdist


def nearest_on_leaf(people, others=None):
    """By brute force, the row of each person's nearest neighbour on their map. Ties go to the lowest row."""
    known = people if others is None else others
    distances = cdist(people[["x", "y"]], known[["x", "y"]])
    distances[people["map"].to_numpy()[:, None] != known["map"].to_numpy()] = np.inf
    if others is None:
        np.fill_diagonal(distances, np.inf)
    return distances.argmin(axis=1)
