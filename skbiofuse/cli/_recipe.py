"""The options that choose a system, and the Verifier that they build."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..base import MODALITIES
from ._common import (
    DIRECTORY,
    EXISTING_PATH,
    collect_options,
    combine_options,
    format_flag,
    parse_rate,
)
from ._embedders import build_embedder, embedder_options
from ._options import open_verifier

if TYPE_CHECKING:
    from sklearn.utils import Bunch

    from ..verification import Verifier

_PAPERS = {"sanderson2003": ("audio", "face"), "sanderson1999": ("audio", "profile")}
_NETWORKS = ("audio", "face")  # the modalities of the pretrained recipe
_PARAMETER_OPTIONS = ("target_far", "max_expert_far", "allow_missing")


@dataclass(frozen=True)
class Recipe:
    """The values of ``recipe_options``; None where one was not given."""

    recipe: str | None = None
    weights: Path | None = None
    fusion: str | None = None
    modalities: tuple[str, ...] = ()
    target_far: float | str | None = None
    max_expert_far: float | str | None = None
    allow_missing: bool | None = None
    anti_spoofing: bool | None = None
    background: Path | None = None
    face_embedder: str | None = None
    speech_embedder: str | None = None

    def __post_init__(self) -> None:
        if self.fusion and self.recipe != "sanderson2003":
            raise click.UsageError("--fusion goes with --recipe sanderson2003")
        if self.modalities and self.recipe in _PAPERS:
            raise click.UsageError(f"--recipe {self.recipe} sets its own modalities")
        if (self.face_embedder or self.speech_embedder) and self.recipe not in (None, "default"):
            raise click.UsageError(f"--recipe {self.recipe} takes no embedder")
        if self.max_expert_far is not None and self.recipe in _PAPERS:
            raise click.UsageError(f"--recipe {self.recipe} takes no --max-expert-far")
        if self.weights and self.recipe != "pretrained":
            raise click.UsageError("--weights goes with --recipe pretrained")

    @property
    def name(self) -> str:
        """The system's name in tables."""
        return " ".join(filter(None, [self.recipe or "default", self.fusion]))

    @property
    def used_modalities(self) -> tuple[str, ...]:
        """The kinds of capture to load; empty for all that there are."""
        return _PAPERS.get(self.recipe or "", self.modalities)

    @property
    def selects_experts(self) -> bool:
        """Whether an option names the recipe or one of its networks."""
        return bool(self.recipe or self.face_embedder or self.speech_embedder)

    def get_given_options(self) -> dict[str, Any]:
        """Return the options that the user set."""
        return {name: value for name, value in vars(self).items() if value not in (None, ())}

    def make_parameters(self) -> dict[str, Any]:
        """Return the Verifier parameters for the given ``decision_options``."""
        from .. import recipes

        options = self.get_given_options()
        parameters = {name: options[name] for name in _PARAMETER_OPTIONS if name in options}
        if self.max_expert_far == "none":
            parameters["max_expert_far"] = None
        if self.anti_spoofing is not None:
            verifier = recipes.pretrained("face", self.weights, anti_spoofing=self.anti_spoofing)
            parameters["countermeasures"] = verifier.countermeasures
        return parameters

    def load(self, data: Path, person: str | None = None) -> Bunch:
        """Load the captures in ``data`` that the system uses."""
        from ..datasets import load_people

        return load_people(data, self.used_modalities or None, person)

    def build(self, columns: Collection[Any], n_jobs: int | None) -> Verifier:
        """Return the unfitted verifier for data with these columns."""
        from .. import recipes

        modalities = [name for name in self.modalities or MODALITIES if name in columns]
        if self.anti_spoofing and "face" not in (_PAPERS.get(self.recipe or "") or modalities):
            raise click.UsageError("--anti-spoofing needs face captures, and none is in use")
        if self.recipe in _PAPERS:
            fusion = {"fusion": self.fusion} if self.fusion else {}
            verifier = getattr(recipes, self.recipe)(**fusion)
        elif self.recipe == "pretrained":
            supported = [name for name in modalities if name in _NETWORKS]
            verifier = recipes.pretrained(supported or modalities, self.weights)
        else:
            options = self.get_given_options().items()
            networks = {name: build_embedder(v) for name, v in options if name.endswith("embedder")}
            verifier = recipes.default(modalities, **networks)
        return verifier.set_params(n_jobs=n_jobs, **self.make_parameters())

    def rebuild(self, previous: Verifier, columns: Collection[Any], n_jobs: int | None) -> Verifier:
        """Return a verifier to use instead of ``previous``, changed only by the given options.

        It is unfitted, unless it must keep a world model from ``fit_world``.
        """
        from sklearn.base import clone

        settings = {
            "target_far": previous.target_far_ or previous.target_far,
            "allow_missing": previous.allow_missing_,
            "countermeasures": previous.countermeasures,
        }
        if self.selects_experts:
            verifier = self.build(columns, n_jobs)
            if previous.max_expert_far and verifier.max_expert_far:
                settings["max_expert_far"] = min(previous.max_expert_far, verifier.max_expert_far)
        elif not set(self.modalities or previous.columns_) <= set(previous.columns_) & set(columns):
            raise ValueError(
                f"the verifier reads {', '.join(map(str, previous.columns_))} captures. To use "
                "fewer, name them with --modality; to use others, also give --recipe"
            )
        else:
            verifier = previous if previous.world_source_ == "given" else clone(previous)
        verifier.set_params(n_jobs=n_jobs, **settings | self.make_parameters())
        if self.modalities:
            verifier.set_params(**_select_entries(verifier, self.modalities))
        return verifier

    def open_or_build(
        self, model: Path | None, trust: tuple[Any, ...], columns: Any, n_jobs: int | None
    ) -> Verifier:
        """Return the verifier saved in ``model``, at any given ``target_far``, or else `build`."""
        if model is None:
            return self.build(columns, n_jobs)
        if conflicts := sorted(set(self.get_given_options()) - {"target_far", "modalities"}):
            flag = format_flag(conflicts[0])
            raise click.UsageError(f"{model} has its own settings, so it takes no {flag}")
        verifier = open_verifier(model, trust).set_params(n_jobs=n_jobs)
        return verifier.set_target_far(self.target_far) if self.target_far else verifier

    def build_single_modality_verifiers(self, verifier: Verifier) -> dict[str, Verifier]:
        """Return an unfitted verifier for each modality of one that has several."""
        from sklearn.base import clone

        from ..fusion import LogisticFuser

        systems: dict[Any, tuple[str, Verifier]] = {}
        for name, _, column in verifier.experts or []:
            entries = _select_entries(verifier, [column])
            # The papers' fusers need two experts; a logistic one keeps the order of one's opinions.
            paper_parts = {"fusion": LogisticFuser(), "quality": []}
            entries |= paper_parts if self.recipe in _PAPERS else {"fusion": None}
            systems.setdefault(column, (f"{name} alone", clone(verifier).set_params(**entries)))
        return dict(systems.values()) if len(systems) > 1 else {}

    def load_background(self) -> Any:
        """Return the ``background`` argument of ``Verifier.fit``."""
        from ..datasets import load_people

        if self.background is None:
            return None
        people = load_people(self.background)
        return people.data.assign(person=people.target)


def _select_entries(verifier: Verifier, columns: Collection[Any]) -> dict[str, Any]:
    """Return the list parameters of ``verifier``, with only the entries that read ``columns``."""
    return {
        name: [entry for entry in entries if entry[2] in columns]
        for name in ("experts", "quality", "degraders", "countermeasures")
        if (entries := getattr(verifier, name)) is not None
    }


def parse_target_far(text: str) -> float | str:
    """Parse a value for ``target_far``."""
    if text.lower() == "eer":
        return "eer"
    if parse_rate(text) == 0:
        raise click.BadParameter("no threshold can promise a rate of 0")
    return parse_rate(text)


def _parse_max_expert_far(text: str) -> float | str:
    return "none" if text.lower() == "none" else parse_rate(text)


weights_option = click.option(
    "--weights",
    type=DIRECTORY,
    metavar="DIRECTORY",
    help="Where --recipe pretrained keeps its networks.  [default: SKBIOFUSE_WEIGHTS, or your "
    "cache, which is filled on first use]",
)

# The options that set how any recipe decides. They, and any others of a Recipe, arrive as `recipe`.
decision_options = combine_options(
    collect_options("recipe", [field.name for field in fields(Recipe)], Recipe),
    click.option(
        "--target-far",
        type=parse_target_far,
        metavar="RATE",
        help="The share of strangers' claims that may be accepted, such as 0.001 or 0.1%, or "
        "'eer' for equal errors.  [default: 1%; eer for the papers]",
    ),
    click.option(
        "--max-expert-far",
        type=_parse_max_expert_far,
        metavar="RATE",
        help="The share of impostors who may pass each expert on its own, or 'none' to let the "
        "fused score alone decide.  [default: the recipe's]",
    ),
    click.option(
        "--allow-missing/--no-allow-missing",
        default=None,
        help="Decide on the other captures when one is missing or unusable, rather than reject.",
    ),
    click.option(
        "--anti-spoofing/--no-anti-spoofing",
        default=None,
        help="Reject printed and displayed faces. Probes must then be uncropped colour frames. "
        "It needs the pretrained extra.",
    ),
)

system_options = combine_options(
    click.option(
        "--recipe",
        type=click.Choice(["default", "pretrained", *_PAPERS]),
        help="The default system, which needs no download; the most accurate, with pretrained "
        "networks; or a paper's.",
    ),
    weights_option,
    click.option(
        "--fusion",
        type=click.Choice(["fixed", "adaptive", "piecewise"]),
        help="The decision stage of --recipe sanderson2003.",
    ),
    click.option(
        "--modality",
        "modalities",
        type=click.Choice(list(MODALITIES)),
        multiple=True,
        help="Use only this kind of capture. Repeatable.  [default: all in DATA]",
    ),
    decision_options,
    embedder_options,
)

recipe_options = combine_options(
    system_options,
    click.option(
        "--background",
        type=EXISTING_PATH,
        help="Other people, laid out like DATA and best from its devices, to represent "
        "strangers. The default and pretrained recipes need none.",
    ),
)
