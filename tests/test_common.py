"""Every public stage is discovered, and given scikit-learn's checks."""

import inspect
import pkgutil
from importlib import import_module

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks, get_tags

import skbiofuse
from skbiofuse import (
    CohortGMMScorer,
    EmbeddingScorer,
    FrameWise,
    OpinionTransformer,
    ScoreNormalizer,
    UBMGMMScorer,
    Verifier,
)
from tests.conformance import assert_conforms

BASES = {"BaseFuser", "BaseThresholdFuser", "BaseScorer", "Embedder", "FaceCountMixin", "FrontEnd"}
CORE_ESTIMATORS = {
    "MFCCTransformer",
    "EigenfaceTransformer",
    "CohortGMMScorer",
    "SigmoidOpinionMapper",
    "WeightedSumFuser",
    "NoiseAdaptiveFuser",
    "PiecewiseLinearFuser",
}
REQUIRED_ARGUMENTS = {"FrameWise": (StandardScaler(),), "CallableEmbedder": (np.sort, "audio")}
NEED_NAMED_COLUMNS = [OpinionTransformer, Verifier]
# Those two are checked below, and the networks in tests/neural.
CHECKED_ELSEWHERE = {
    "OpinionTransformer",
    "Verifier",
    "OnnxEmbedder",
    "DlibFaceEmbedder",
    "CAMPlusPlusEmbedder",
    "YuNetDetector",
    "MiniFASNetDetector",
}
EXPECTED_FAILURES = {}


def discover_stages():
    stages = {}
    for package in pkgutil.iter_modules(skbiofuse.__path__):
        if package.ispkg:
            module = import_module(f"skbiofuse.{package.name}")
            for name in set(getattr(module, "__all__", ())) - BASES:
                member = getattr(module, name)
                if inspect.isclass(member) and issubclass(member, BaseEstimator):
                    stages[name] = member
    return stages


STAGES = discover_stages()


def test_every_stage_is_importable_from_the_top_level():
    assert set(STAGES) >= CORE_ESTIMATORS
    assert not CORE_ESTIMATORS & set(EXPECTED_FAILURES)
    assert {name: getattr(skbiofuse, name) for name in STAGES} == STAGES
    assert all(hasattr(skbiofuse, name) for name in skbiofuse.__all__)


# scikit-learn's captures are too short to hold speech, and one stage says so.
@pytest.mark.filterwarnings("ignore:no usable recording to fit on")
@pytest.mark.parametrize("name", sorted(set(STAGES) - CHECKED_ELSEWHERE))
def test_stage_conforms(name):
    stage = STAGES[name](*REQUIRED_ARGUMENTS.get(name, ()))
    assert get_tags(stage).input_tags.two_d_array
    assert_conforms(stage, EXPECTED_FAILURES.get(name))


@pytest.mark.filterwarnings("ignore:n_top=20 covers the whole cohort")
@pytest.mark.parametrize(
    "stage",
    [
        UBMGMMScorer(scoring="linear"),
        EmbeddingScorer("plda"),
        ScoreNormalizer(CohortGMMScorer(), "as"),
        FrameWise(StandardScaler(with_mean=False)),
    ],
    ids=repr,
)
def test_other_settings_conform(stage):
    assert_conforms(stage)


@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_get_params_invariance",
        "check_set_params",
        "check_estimators_unfitted",
        "check_mixin_order",
        "check_valid_tag_types",
    ],
)
@pytest.mark.parametrize("kind", NEED_NAMED_COLUMNS)
def test_the_checks_that_need_no_named_columns(kind, check):
    getattr(estimator_checks, check)(kind.__name__, kind())
