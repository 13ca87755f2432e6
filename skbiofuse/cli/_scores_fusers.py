"""The fusers and mappers that ``skbiofuse fuse`` knows by name, and the file that it saves."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._outputs import Written

if TYPE_CHECKING:
    from ..evaluation import Study, System

# Each name's class in skbiofuse.fusion, its parameters, and the mapper that goes before it.
FUSERS: dict[str, tuple[str, dict[str, str], str]] = {
    "likelihood-ratio": ("LikelihoodRatioFuser", {}, "none"),
    "logistic": ("LogisticFuser", {}, "none"),
    "weighted-sum": ("WeightedSumFuser", {}, "sigmoid"),
    "adaptive": ("NoiseAdaptiveFuser", {}, "sigmoid"),
    "piecewise": ("PiecewiseLinearFuser", {}, "sigmoid"),
    "sum": ("RuleFuser", {"rule": "sum"}, "z-score"),
    "product": ("RuleFuser", {"rule": "product"}, "sigmoid"),
    "min": ("RuleFuser", {"rule": "min"}, "sigmoid"),
    "max": ("RuleFuser", {"rule": "max"}, "sigmoid"),
}
MAPPERS = ("none", "sigmoid", "robust", "tanh", "min-max", "z-score")
_KIND = "score fuser"
_SYSTEM_FIELDS = ("columns", "fuser", "quality", "stand_ins")


def make_fuser(name: str, mapper: str | None, quality: Sequence[str], noisy: str | None) -> Any:
    """Build a fuser, after its default mapper unless another is named."""
    from sklearn.pipeline import make_pipeline

    from .. import fusion

    class_name, parameters, default_mapper = FUSERS[name]
    fuser = getattr(fusion, class_name)(quality=list(quality) or None, **parameters)
    if "noisy" in fuser.get_params():
        fuser.set_params(noisy=noisy)
    mapper = mapper or default_mapper
    if mapper == "none":
        return fuser
    return make_pipeline(_make_mapper(mapper, list(quality)).set_output(transform="pandas"), fuser)


def _make_mapper(name: str, quality: list[str]) -> Any:
    from sklearn.compose import make_column_transformer
    from sklearn.preprocessing import MinMaxScaler, StandardScaler

    from ..fusion import RobustOpinionMapper, SigmoidOpinionMapper, TanhOpinionMapper

    mapper_classes = {
        "sigmoid": SigmoidOpinionMapper,
        "robust": RobustOpinionMapper,
        "tanh": TanhOpinionMapper,
    }
    if name in mapper_classes:
        return mapper_classes[name](quality=quality or None)
    scaler = MinMaxScaler() if name == "min-max" else StandardScaler()
    if not quality:
        return scaler
    return make_column_transformer(
        ("passthrough", quality), remainder=scaler, verbose_feature_names_out=False
    )


def save_fuser(
    path: Path, study: Study, name: str, failed: dict[str, float], distances: Sequence[str]
) -> Written:
    """Save a fitted fuser with its threshold, and with how its scores were recoded."""
    from sklearn.utils import Bunch

    from ..verification import save

    saved = Bunch(
        kind=_KIND,
        name=name,
        threshold=float(study.results.at[name, "threshold"]),
        failed=failed,
        distances=list(distances),
        **{field: getattr(study.systems[name], field) for field in _SYSTEM_FIELDS},
    )
    save(saved, path)
    return f"Saved {name} and its threshold to {path}", {"saved": {"system": name, "file": path}}


def load_fuser(path: Path) -> tuple[Any, System]:
    """Return what :func:`save_fuser` saved, and the system in it."""
    from ..evaluation import System
    from ..verification import load

    saved = load(path)
    if not (isinstance(saved, dict) and saved.get("kind") == _KIND):
        raise ValueError(f"{path} holds a {type(saved).__name__}, not a fuser from fuse --save")
    return saved, System(**{field: saved[field] for field in _SYSTEM_FIELDS})


def is_saved_fuser(path: Path) -> bool:
    """Return whether a file is an earlier fuser, which ``--save`` may replace."""
    try:
        load_fuser(path)
    except ValueError, OSError:
        return False
    return True
