"""Whole systems on real recordings, through each interface, beside a plain script."""

from tempfile import TemporaryDirectory

import numpy as np
import soundfile
from click.testing import CliRunner
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline

from skbiofuse import CohortGMMScorer, MFCCTransformer, Verifier, evaluation, recipes
from skbiofuse.cli import main

from .. import plain_script
from ..common import DATA, race, show
from ..people import NOISES, load

MANIFEST = DATA / "people" / "manifest.csv"
SNRS = (28, 20, 12, 4, -2, -8)


def run_library_protocol():
    enrolment, probes = load()
    return evaluation.noise_sweep(recipes.sanderson2003().fit(*enrolment), *probes, NOISES, SNRS)


def run_command_protocol():
    arguments = ["evaluate", str(MANIFEST), "--recipe", "sanderson2003", "--jobs", "1"]
    arguments += [argument for noise in NOISES for argument in ("--noise", str(noise))]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    if result.exit_code:
        raise RuntimeError(result.output)


def time_speech_pipeline(n_people):
    (X, y), (probes, _) = load()
    clips, y, probes = (
        X["audio"][: 6 * n_people],
        y[: 6 * n_people],
        probes["audio"][: 4 * n_people],
    )
    pipeline = make_pipeline(MFCCTransformer(), CohortGMMScorer())

    def run_plain_script():
        models = plain_script.fit_voices([soundfile.read(path)[0] for path in clips], y)
        plain_script.score_voices(models, [soundfile.read(path)[0] for path in probes])

    return race(
        f"speech Pipeline, files to opinions, {n_people} people",
        lambda: pipeline.fit(clips, y).transform(probes),
        {"plain script": (run_plain_script, 2)},
    )


def time_grid_search():
    (X, y), _ = load()
    verifier, folds = recipes.sanderson2003("fixed"), StratifiedKFold(2)
    weights = [(w, 1 - w) for w in np.linspace(0.1, 0.9, 9)]

    def fit_each_candidate():
        for candidate in weights:
            verifier.set_params(fusion__fuser__weights=candidate)
            for train, test in folds.split(X, y):
                verifier.fit(X.iloc[train], y[train]).score(X.iloc[test], y[test])

    def run_grid_search():
        with TemporaryDirectory() as cache:
            grid = {"fusion__fuser__weights": weights, "memory": [cache]}
            GridSearchCV(verifier, grid, cv=folds, refit=False).fit(X, y)

    peer = {"a fit per candidate": (fit_each_candidate, 2)}
    return race("GridSearchCV over 9 fusion weights", run_grid_search, peer, repeat=1)


def measure():
    def run_plain_protocol():
        return plain_script.run_protocol(MANIFEST, NOISES, SNRS)

    enrolment, _ = load()
    for name, task, target in [
        ("people protocol, 2003 recipe, Verifier", run_library_protocol, 8),
        ("people protocol, 2003 recipe, command", run_command_protocol, 8),
        ("fitting the default Verifier, 32 people", lambda: Verifier().fit(*enrolment), 5),
    ]:
        yield from race(
            name, task, {"plain script, whole protocol": (run_plain_protocol, target)}, repeat=1
        )
    yield from time_speech_pipeline(3)
    yield from time_speech_pipeline(32)
    yield from time_grid_search()


if __name__ == "__main__":
    show(measure())
