"""Chamfer matching against a loop over SciPy's Nelder-Mead, and profile tracing."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import ndimage, optimize

from benchmarks.common import DATA, cpu_seconds, race, show
from skbiofuse import ChamferScorer, ProfileTransformer
from skbiofuse.scoring._chamfer import _FIRST_STEP, _SOFTNESS, _TOL, _add_occlusion_cost

SHAPES = [(30, 40), (7, 102), (1, 102)]  # probes, people


def score_with_scipy(scorer, probes):
    """The same search, a pair at a time: the same maps, points, cost, limits and stopping rule."""
    references = [template.references[0] for template in scorer.templates_]
    contours = [probe[:, 0] + 1j * probe[:, 1] for probe in probes]
    probe, reference_indices = np.indices((len(probes), len(references))).reshape(2, -1)
    pairs, compared = scorer._make_pairs(contours, references, probe, reference_indices)
    shift, scale, rotation = pairs.limits
    options = {
        "initial_simplex": _FIRST_STEP * np.eye(5, 4, -1),
        "maxiter": scorer.max_moves,
        "fatol": _TOL,
        "xatol": np.inf,
    }

    def minimize_residual(reference, offsets, centre, weights):
        x, _ = reference.grid()
        centre, cell = centre - reference.corner, x[1] - x[0]

        def compute_cost(pose):
            factor = np.exp(complex(scale * pose[2], rotation * pose[3]))
            coordinates = (factor * offsets + (centre + shift * complex(pose[0], pose[1]))) / cell
            distances = ndimage.map_coordinates(
                reference.distances, [coordinates.imag, coordinates.real], order=1, mode="nearest"
            )
            return _SOFTNESS * np.log1p(np.abs(distances) / (_SOFTNESS * abs(factor))) @ weights

        return optimize.minimize(
            compute_cost, np.zeros(4), method="Nelder-Mead", bounds=[(-1, 1)] * 4, options=options
        ).fun

    offsets = pairs.offsets[:, 0] + 1j * pairs.offsets[:, 1]
    pair_references = [references[index] for index in reference_indices]
    residuals = list(
        map(minimize_residual, pair_references, offsets, pairs.centres, pairs.weights, strict=True)
    )
    return -_add_occlusion_cost(np.array(residuals), compared).reshape(len(probes), -1)


def list_photos(view):
    return sorted((DATA / "london").glob(f"*/{view}_profile.jpg"))


def iter_cases():
    enrolled = ProfileTransformer().transform(list_photos("neutral_left"))
    probes = ProfileTransformer().transform(list_photos("smiling_left")[:30])
    for n_probes, n_people in SHAPES:
        scorer = ChamferScorer().fit(enrolled[:n_people], np.arange(n_people))
        yield f"chamfer matching, {n_probes} x {n_people} pairs", scorer, probes[:n_probes]


def measure():
    for name, scorer, probes in iter_cases():
        ours, peer = partial(scorer.transform, probes), partial(score_with_scipy, scorer, probes)
        (row,) = race(name, ours, {"scipy Nelder-Mead per pair": (peer, 10)}, repeat=2)
        ratio = ours().mean() / peer().mean()
        yield row | {"work": f"{name} (mean distance {ratio:.3f} of the peer's)"}


if __name__ == "__main__":
    show(measure())
    paths = list_photos("neutral_left")[:32]
    seconds = cpu_seconds(lambda: ProfileTransformer().transform(paths))
    show(pd.DataFrame({"work": ["tracing a 675 x 675 JPEG"], "ours_s": [seconds / len(paths)]}))
