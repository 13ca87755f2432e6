"""The Pipeline step that turns claims on captures into opinions."""

import weakref
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ..base import InputError, check_new_names, find_people
from ..persistence import migrate_opinion_transformer
from ._clients import Gallery
from ._composition import NamedEntries
from ._enrolment import require_modalities
from ._extraction import Ensemble, identify_cell
from ._fitting import build_ensemble, fit_gallery, fit_world, select_world
from ._memory import cached
from ._model import append_side_information, list_claim_columns
from ._search_cache import SearchCache, unwrap_steps
from ._serialization import decode_gallery, encode_gallery
from ._table import Table


class OpinionTransformer(NamedEntries, TransformerMixin, BaseEstimator):
    """Turn claims, each a sample and a claimed name, into the experts' opinions.

    It enrols the people in ``enrolment`` when it is fitted, and ignores the claims' labels. The
    mappers and fusers that follow it in a Pipeline learn from those. It runs the experts exactly
    as a Verifier does, and reads a capture once however many claims hold it.

    Within one search, such as a GridSearchCV, its clones share a cache in memory, so each capture
    is embedded once for all folds and candidates. The cache is freed when the search ends.

    Parameters
    ----------
    experts : list of (name, estimator, column), optional
        As in Verifier. Each entry is also a parameter, so a search reaches ``name__...``.
    quality : list of (name, transformer, column), optional
        Measures of each capture. Their columns follow the opinions.
    enrolment : (X, y), or a loader's Bunch
        The samples to enrol, as a DataFrame or a list of dicts, and the person in each.
    claim : str, default="claim"
        The column of the claims that holds the claimed name.
    degraders : list of (name, transformer, column), optional
        Each makes degraded copies of a column's enrolment captures, for the experts to train on.
    n_copies : int, default=4
        Degraded copies of each enrolment capture.
    memory : str or joblib.Memory, optional
        Where the fitted experts and their opinions are cached on disk, for other processes and
        later runs. Files are identified by their content. A Pipeline's ``memory`` would go by
        their names, so it never reuses this step.
    n_jobs : int, optional
        Threads, or workers of the active joblib backend.
    random_state : int or RandomState, default=0
        Seeds the degraded copies.
    world : (X, y), or a loader's Bunch, optional
        Samples of people who are never clients. The experts' steps and cohorts are trained on
        them, as by ``Verifier.fit_world``. By default they are shipped, or else trained on
        ``enrolment``.
    side_information : bool, default=False
        Also output the side information on each claimed client, as ``Verifier.opinions`` does for
        the ready recipes.

    Attributes
    ----------
    gallery_ : Gallery
        The fitted experts and the enrolled people.

    See Also
    --------
    Verifier : Also calibrates the opinions and sets a threshold for strangers.

    Examples
    --------
    >>> from skbiofuse import EmbeddingScorer
    >>> enrolment = [{"print": [1.0, 0.0]}, {"print": [0.0, 1.0]}], ["ann", "bob"]
    >>> bridge = OpinionTransformer([("print", EmbeddingScorer(), "print")], enrolment=enrolment)
    >>> bridge.fit_transform([{"print": [3.0, 4.0], "claim": "bob"}]).round(2).tolist()
    [[0.8]]
    """

    def __init__(
        self,
        experts: list[tuple[str, Any, Any]] | None = None,
        quality: list[tuple[str, Any, Any]] | None = None,
        enrolment: tuple[Any, Any] | None = None,
        claim: str = "claim",
        *,
        degraders: list[tuple[str, Any, Any]] | None = None,
        n_copies: int = 4,
        memory: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        world: tuple[Any, Any] | None = None,
        side_information: bool = False,
    ) -> None:
        self.experts = experts
        self.quality = quality
        self.enrolment = enrolment
        self.claim = claim
        self.degraders = degraders
        self.n_copies = n_copies
        self.memory = memory
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.world = world
        self.side_information = side_information

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Train the experts, on ``world`` if it is given, and enrol the people of ``enrolment``.

        Parameters
        ----------
        X, y : ignored
            Claims never train an expert.

        Returns
        -------
        self
            The fitted transformer.

        Raises
        ------
        UnusableCaptureError
            If any enrolment capture has nobody in it.
        """
        if "_search_cache" in vars(self):
            # Only the search's unfitted base estimator keeps the cache alive, so that a fitted
            # one, such as best_estimator_, holds no other candidate's gallery.
            self._cache_reference = weakref.ref(self.__dict__.pop("_search_cache"))
        table, people = _read_samples(self.enrolment, "enrolment")
        ensemble, table, seed = build_ensemble(self, table)
        world_table, world_people = None, None
        if self.world is not None:
            world_table, world_people = _read_samples(self.world, "world")
            world_table = ensemble.read_table(world_table)
        inputs = (ensemble, table, people, world_table, world_people, seed)
        self.gallery_ = self._call_cached(_fit_experts, *inputs)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return each claim's opinions and quality measures.

        Parameters
        ----------
        X : DataFrame or list of dicts
            A row per claim, with the capture columns and the column named by ``claim``.

        Returns
        -------
        ndarray of shape (n_claims, n_experts + n_measures)
            NaN where a capture is missing or unusable.

        Raises
        ------
        InputError
            If a claimed person is not enrolled, or a file cannot be read.
        """
        check_is_fitted(self)
        columns = self.gallery_.ensemble.columns
        if isinstance(X, pd.DataFrame) and X.columns.isin(columns).any():
            X = X.loc[:, X.columns.isin([*columns, "video", self.claim])]  # the others cost time
        table = self.gallery_.ensemble.read_table(X)
        if self.claim not in table.columns:
            raise InputError(f"X needs the claimed names in a column {self.claim!r}")
        clients = find_people(self.gallery_.names, table.get_cells(self.claim))
        captures = {column: table.get_cells(column) for column in columns}
        rows = self._call_cached(
            _compute_rows, self.gallery_, replace(table, columns=captures), clients
        )
        if self.side_information:
            return append_side_information(self.gallery_, rows, clients)
        return rows.copy()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of `transform`.

        Parameters
        ----------
        input_features : ignored
            Present for scikit-learn's interface.

        Returns
        -------
        ndarray of str
            The experts' names, then the quality measures'.
        """
        check_is_fitted(self)
        return np.array(
            list_claim_columns(self.gallery_.ensemble, self.side_information), dtype=object
        )

    def _call_cached[T](self, function: Callable[..., T], *inputs: Any) -> T:
        """Return ``function(*inputs, n_jobs, cache)``, from memory or disk if possible."""
        cache = self._cache_reference() if hasattr(self, "_cache_reference") else None
        compute = partial(
            cached, self.memory, inputs, partial(function, *inputs, self.n_jobs, cache)
        )
        return compute() if cache is None else cache.get_result(inputs, compute)

    def __sklearn_clone__(self) -> Self:
        # The samples are shared, not copied: nothing modifies them, and they may be large.
        template = object.__new__(type(self))
        template.__dict__.update(vars(self), enrolment=None, world=None)
        clone = BaseEstimator.__sklearn_clone__(template)
        clone.enrolment, clone.world = self.enrolment, self.world
        # A search clones the user's estimator once, and then that clone for each fit. So the
        # user's own holds no cache, and one search's results never reach another.
        clone._search_cache = vars(self).get("_search_cache") or SearchCache()
        return clone

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        state.pop("_cache_reference", None)
        if "gallery_" in state:
            state["gallery_"] = encode_gallery(state["gallery_"])
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = migrate_opinion_transformer(state)
        if "gallery_" in state:
            state["gallery_"] = decode_gallery(state["gallery_"])
        super().__setstate__(state)


def _read_samples(value: Any, name: str) -> tuple[Table, np.ndarray]:
    if isinstance(value, Mapping):
        value = value.get("data"), value.get("target")
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise ValueError(f"{name} must be (X, y): the samples, and the person in each")
    return Table.from_labelled_input(value[0], check_new_names(value[1]))


def _fit_experts(
    ensemble: Ensemble,
    table: Table,
    people: np.ndarray,
    world_table: Table | None,
    world_people: Any,
    seed: int,
    n_jobs: int | None,
    cache: SearchCache | None,
) -> Gallery:
    """Enrol people as a Verifier does, but with no trials, so that one person suffices."""
    require_modalities(ensemble, table, people, allow_missing=True)
    if world_table is None:
        ensemble, world = select_world(ensemble)
    if cache is not None:
        ensemble = cache.wrap_steps(ensemble, is_fitted=False)
    if world_table is not None:
        world, gallery = fit_world(ensemble, world_table, world_people, seed, n_jobs)
        ensemble = gallery.ensemble
    _, gallery = fit_gallery(
        ensemble, world, table, people, None, seed, n_jobs, cross_validate=False
    )
    return replace(gallery, ensemble=unwrap_steps(gallery.ensemble))


def _compute_rows(
    gallery: Gallery,
    table: Table,
    clients: np.ndarray,
    n_jobs: int | None,
    cache: SearchCache | None,
) -> np.ndarray:
    ensemble = (
        gallery.ensemble if cache is None else cache.wrap_steps(gallery.ensemble, is_fitted=True)
    )
    # The claims of one sample are scored together, in one pass over its features.
    keys = zip(*(map(identify_cell, cells) for cells in table.columns.values()), strict=True)
    samples = pd.factorize(np.fromiter(keys, dtype=object))[0]
    distinct = table.take(np.unique(samples, return_index=True)[1])
    extracted = ensemble.extract_distinct(distinct, n_jobs)
    return ensemble.compute_listed_rows(extracted, samples, gallery.ids[clients], n_jobs)
