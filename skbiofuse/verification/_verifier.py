"""The whole system as one estimator."""

import threading
import warnings
from collections.abc import Iterator
from copy import copy
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from ..base import InputError, check_new_names, check_option, find_people, same_person
from ..fusion import check_target_far
from ..metrics import hter
from ..persistence import FORMAT_VERSION, migrate_verifier
from ._background import check_background
from ._classifier import get_fusion
from ._clients import Gallery
from ._composition import NamedEntries, check_countermeasures
from ._cross_validation import Trials
from ._enrolment import add_background, add_clients, check_samples, require_modalities
from ._explanation import explain_claims
from ._fitting import build_ensemble, fit_gallery, fit_world, require_same_experts, select_world
from ._identity import check_identities
from ._memory import cached
from ._model import Model, World
from ._pairs import match_samples, select_world_ensemble
from ._serialization import decode_model, encode_model, update_quality_entries
from ._table import Table

_state_lock = threading.RLock()


class Verifier(NamedEntries, ClassifierMixin, BaseEstimator):
    """Decide whether samples are of the people they claim to be.

    A Verifier has a *world model*, which knows how strangers score; a *gallery* of clients; and
    a *fusion*, which decides each claim so that ``target_far`` holds. A world
    model ships for the default and pretrained experts, so they work from one person with one
    sample. For other experts, call `fit_world`, or let `fit` cross-validate on the clients.

    Parameters
    ----------
    experts : list of (name, estimator, column), optional
        Each estimator has ``fit(captures, people)``, ``classes_``, and a ``transform`` with a
        column per person. By default, those of ``recipes.default`` for whichever of the columns
        ``audio``, ``face`` and ``profile`` X has.
    quality : list of (name, transformer, column), optional
        Measures of each capture, passed to the fuser after the opinions.
    fusion : binary classifier, optional
        Takes the opinions and measures; by default a Pipeline of a ScoreCalibrator and an
        LLRSumFuser. A step whose ``quality`` parameter is None is told which columns those are.
    target_far : float or "eer", default=0.01
        The share of strangers' claims that may be accepted, or ``"eer"`` for equal errors.
    allow_missing : bool, default=False
        Decide on the remaining experts when a capture is missing or unusable, at the same false
        acceptance rate. Otherwise such a claim is rejected.
    n_jobs : int, optional
        Threads, or workers of the active joblib backend.
    random_state : int or RandomState, default=0
        Seeds the folds and the degraded copies.
    degraders : list of (name, transformer, column), optional
        Each makes degraded copies of a column's captures, from which a world model learns what
        noise does and what quality means. At most one per column. A shipped world needs none.
    n_copies : int, default=4
        Degraded copies of each training capture.
    memory : str or joblib.Memory, optional
        Where `fit` and `score` cache the experts' work, as in Pipeline, so that a search over the
        fuser runs the experts once a fold. It holds templates. No decision is ever cached.
    max_expert_far : float or None, default=0.2
        The share of impostors who may pass one expert's own threshold, at the probe's quality.
        Every expert must pass, which bounds what an impostor gains from holding one modality.
        It applies to the default fusion, with a numeric ``target_far``. With None the fused
        threshold alone decides.
    countermeasures : list of (name, detector, column), optional
        Presentation attack detectors, used as they are given. A probe is rejected unless each
        one's ``decision_function`` is above 0 for its capture, even with ``allow_missing``.

    Attributes
    ----------
    skipped_samples_ : DataFrame
        The rows of `check_samples` for the samples that the last `enroll` skipped. It is not
        stored.

    See Also
    --------
    skbiofuse.recipes : Verifiers whose parts are explicit.
    OpinionTransformer : The same experts as the first step of a stock Pipeline.

    Examples
    --------
    >>> from skbiofuse import EmbeddingScorer
    >>> rng = np.random.default_rng(0)
    >>> people = np.repeat(np.arange(12), 4)
    >>> vectors = rng.normal(size=(12, 64))[people] + rng.normal(0, 0.5, size=(48, 64))
    >>> X = [{"print": vector} for vector in vectors]
    >>> verifier = Verifier([("print", EmbeddingScorer(), "print")]).fit(X[1:], people[1:])
    >>> verifier.verify([X[0], X[0]], [0, 7]).tolist()
    [True, False]
    """

    _model: Model

    def __init__(
        self,
        experts: list[tuple[str, Any, Any]] | None = None,
        quality: list[tuple[str, Any, Any]] | None = None,
        fusion: Any = None,
        target_far: float | str = 0.01,
        allow_missing: bool = False,
        n_jobs: int | None = None,
        random_state: Any = 0,
        *,
        degraders: list[tuple[str, Any, Any]] | None = None,
        n_copies: int = 4,
        memory: Any = None,
        max_expert_far: float | None = 0.2,
        countermeasures: list[tuple[str, Any, Any]] | None = None,
    ) -> None:
        self.experts = experts
        self.quality = quality
        self.fusion = fusion
        self.target_far = target_far
        self.allow_missing = allow_missing
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.degraders = degraders
        self.n_copies = n_copies
        self.memory = memory
        self.max_expert_far = max_expert_far
        self.countermeasures = countermeasures

    @property
    def classes_(self) -> np.ndarray:
        """The enrolled people, sorted."""
        return self._model.gallery.names

    @property
    def threshold_(self) -> float:
        """The score that a claim must exceed. It can be set."""
        return self._model.threshold

    @threshold_.setter
    def threshold_(self, value: float) -> None:
        if np.isnan(value):
            raise ValueError("threshold_ must be a number; got NaN")
        with _state_lock:
            self._model = self._model.set_threshold(float(value))

    @property
    def target_far_(self) -> float | str | None:
        """The rate that the threshold is set for, or None if it was set by hand."""
        model = self._model
        return None if model.is_threshold_manual else model.fuser.target_far

    @property
    def allow_missing_(self) -> bool:
        """Whether the thresholds were set to decide without some captures."""
        return self._model.fuser.allow_missing

    @property
    def expected_frr_(self) -> float:
        """The false rejection rate to expect in quiet, estimated from the world's trials."""
        return self._model.expected_frr

    @property
    def world_source_(self) -> str:
        """The world model's origin: "shipped", "given" to `fit_world`, or the "clients"."""
        return self._model.world.source

    @property
    def columns_(self) -> list[Any]:
        """The columns of X that are read."""
        return self._get_model().ensemble.columns

    @property
    def ids_(self) -> np.ndarray:
        """The number that the experts know each of ``classes_`` by."""
        return self._model.gallery.ids

    @property
    def experts_(self) -> dict[str, Pipeline]:
        """The fitted experts by name. They know people by the numbers in ``ids_``."""
        return {expert.name: expert.pipeline for expert in self._model.ensemble.experts}

    @property
    def quality_(self) -> dict[str, Pipeline]:
        """The fitted quality measures by name."""
        return {q.name: make_pipeline(*q.steps) for q in self._model.ensemble.qualities}

    @property
    def fusion_(self) -> Any:
        """The fitted fusion. It takes the rows of `opinions`."""
        return get_fusion(self._model.classifier)

    @property
    def trials_(self) -> tuple[pd.DataFrame, np.ndarray]:
        """The world model's out-of-fold claims, as rows for a fuser, and their labels."""
        model = self._model
        return model.make_frame(model.world.trials.rows.copy()), model.world.trials.genuine.astype(
            int
        )

    def fit(self, X: Any, y: Any, background: Any = None) -> Self:
        """Enrol these people in place of any others, and set the fuser and the threshold.

        The world model is the one from `fit_world`, else a shipped one that covers the experts.
        Failing both, it is learnt from these people, who must then be three or more.

        Parameters
        ----------
        X : DataFrame or list of dicts
            A row per sample and a column per modality. An optional ``session`` column makes
            cross-validation hold out whole sessions, which is closer to real use.
        y : array-like of shape (n_samples,)
            The person in each sample.
        background : same form as X, or a loader's Bunch, optional
            Samples of other people, best from the same camera and microphone. They join the
            cohorts and stand in for strangers. A ``person`` column says who is who.

        Returns
        -------
        self
            The fitted Verifier.

        Raises
        ------
        UnusableCaptureError
            If any capture has nobody in it. The message lists them all.
        InputError
            If a file cannot be read, a name is not allowed, or a person lacks a modality.

        Warns
        -----
        UserWarning
            If most genuine claims are expected to be rejected.
        """
        table, y = Table.from_labelled_input(X, check_new_names(y))
        self._check_parameters()
        ensemble, table, seed = build_ensemble(self, table)
        earlier = getattr(self, "_model", None)
        if earlier is not None and earlier.world.source == "given":
            require_same_experts(ensemble, earlier.ensemble)
            ensemble, world = select_world_ensemble(earlier), earlier.world
        else:
            ensemble, world = select_world(ensemble)
        require_modalities(ensemble, table, y, self.allow_missing)
        others = check_background(background, ensemble.columns, np.unique(y))
        inputs = (ensemble, world, table, y, others, seed)
        world, gallery = cached(self.memory, inputs, partial(fit_gallery, *inputs, self.n_jobs))
        self._set_model(self._build_model(world, gallery))
        return self

    def fit_world(self, X: Any, y: Any) -> Self:
        """Learn the world model from people who will never be clients, and freeze it.

        Every step of the experts is trained afresh, and these people become the cohorts. From
        here on, an opinion on one client does not depend on who else is enrolled. Anyone who was
        enrolled is dropped. `fit` keeps this world model, but ``sklearn.clone`` does not.

        Parameters
        ----------
        X : DataFrame or list of dicts
            Samples of at least six people, best with a ``session`` column. Unusable captures
            are skipped.
        y : array-like of shape (n_samples,)
            The person in each sample. The names are not kept.

        Returns
        -------
        self
            The Verifier, ready for `enroll` and `match`.
        """
        table, y = Table.from_labelled_input(X, y)
        self._check_parameters()
        ensemble, table, seed = build_ensemble(self, table)
        inputs = (ensemble, table, y, seed)
        world, gallery = cached(self.memory, inputs, partial(fit_world, *inputs, self.n_jobs))
        self._set_model(self._build_model(world, gallery))
        return self

    def check_samples(self, X: Any) -> pd.DataFrame:
        """Report which samples could be enrolled, changing nothing. It needs no fitting.

        Parameters
        ----------
        X : DataFrame or list of dicts
            A row per sample and a column per modality.

        Returns
        -------
        DataFrame of n_samples rows
            ``usable``, then each modality's ``<column>_reason``, which is "" for a usable capture.
            A file that cannot be read is a reason here, and no error.
        """
        table = Table.from_input(X)
        if hasattr(self, "_model"):
            ensemble, allow_missing = self._model.ensemble, self.allow_missing_
        else:
            ensemble, allow_missing = build_ensemble(self, table)[0], self.allow_missing
        report = check_samples(ensemble, ensemble.read_table(table), allow_missing, self.n_jobs)
        return _copy_index(report, X)

    def enroll(
        self,
        X: Any,
        y: Any,
        *,
        force: bool = False,
        replace: bool = False,
        on_unusable: str = "raise",
        background: Any = None,
    ) -> Self:
        """Add people, or samples of enrolled people, without the earlier recordings.

        An unfitted Verifier is fitted first. If the call fails, nothing has changed.

        Parameters
        ----------
        X : DataFrame or list of dicts
            A row per sample and a column per modality.
        y : name or array-like of shape (n_samples,)
            The person in all the samples, or in each.
        force : bool, default=False
            Skip the checks that each name's samples are of one person, who has no other name.
        replace : bool, default=False
            Replace the templates of the people named, instead of adding to them.
        on_unusable : {"raise", "skip"}, default="raise"
            With ``"skip"``, the samples that `check_samples` finds unusable are left out and
            reported in ``skipped_samples_``.
        background : same form as X, or a loader's Bunch, optional
            As for `fit`. It is accepted only while the Verifier is unfitted.

        Returns
        -------
        self
            The Verifier.

        Raises
        ------
        UnusableCaptureError
            If any capture has nobody in it, or several faces. The message lists them all.
        InputError
            If the samples are not of the people named, or as for `fit`.
        """
        check_option(on_unusable, "on_unusable", ("raise", "skip"))
        table = Table.from_input(X)
        table, y = Table.from_labelled_input(table, [y] * len(table) if np.isscalar(y) else y)
        skipped = pd.DataFrame({"usable": np.zeros(0, dtype=bool)})
        if on_unusable == "skip":
            report = _copy_index(self.check_samples(table), X)
            if len(usable := np.flatnonzero(report["usable"])):  # otherwise the error lists them
                table, y, skipped = table.take(usable), y[usable], report[~report["usable"]]
        with _state_lock:
            if background is not None and hasattr(self, "_model"):
                raise ValueError("background is accepted only at the first enrolment, or by fit")
            if (model := self._find_world_model(table)) is None:
                self.fit(table, y, background)
            else:
                self._set_model(self._enroll_table(model, table, y, background, force, replace))
            self.skipped_samples_ = skipped
        return self

    def forget(self, person: Any, *, force: bool = False) -> Self:
        """Remove a person's name and templates, which exactly undoes enrolling them.

        A world model that was learnt from the clients keeps what it learnt from them together.

        Parameters
        ----------
        person : name
            One of ``classes_``.
        force : bool, default=False
            Remove them even if an expert then has no cohort for the last client, and so rejects
            that client until someone else enrols.

        Returns
        -------
        self
            The Verifier.

        Raises
        ------
        InputError
            If the person is not enrolled, or the last client would be left without a cohort.
        """
        if np.ndim(person):
            raise InputError(f"forget takes one person at a time; got {person!r}")
        with _state_lock:
            check_is_fitted(self)
            model = self._model
            model.ensemble.require_updatable()
            gallery = model.gallery.remove_clients(find_people(model.gallery.names, person))
            for expert in gallery.ensemble.experts if len(gallery.ids) == 1 and not force else ():
                if expert.lacks_cohort:
                    raise InputError(
                        f"without {person!r}, the expert {expert.name!r} has no cohort and would "
                        f"reject {gallery.names.tolist()[0]!r} too; enrol someone else first, or "
                        "pass force=True, or --force to the command"
                    )
            self._model = model.set_gallery(gallery)
        return self

    def set_target_far(self, rate: float | str) -> Self:
        """Move the threshold to another false acceptance rate, without any recordings.

        Parameters
        ----------
        rate : float or "eer"
            The new ``target_far``. It also replaces a threshold that was set by hand.

        Returns
        -------
        self
            The Verifier; see ``expected_frr_`` for what the rate costs genuine users.
        """
        check_target_far(rate)
        with _state_lock:
            if hasattr(self, "_model"):
                self._model = self._model.set_target_far(rate)
            self.target_far = rate
        return self

    def tune(self, X: Any, y: Any, *, strangers_only: bool = False) -> Self:
        """Refit the fuser and the threshold on all claims of these probes.

        This is how the 2003 paper tunes. Error rates on the same probes are then optimistic.
        ``trials_`` stays as it is, and so does a shipped calibrator.

        Parameters
        ----------
        X : DataFrame or list of dicts
            The probes.
        y : array-like of shape (n_samples,)
            The person in each probe, enrolled or not.
        strangers_only : bool, default=False
            Whether enrolled people make no impostor claims, as in the paper's protocol.

        Returns
        -------
        self
            The Verifier.
        """
        table, y = Table.from_labelled_input(X, y)
        self._check_parameters()
        with _state_lock:
            check_is_fitted(self)
            model = self._model.set_target_far(self.target_far)
            rows, genuine = self._compute_trials(model, table, y)
            is_stranger = ~genuine.any(axis=1, keepdims=True)
            is_claimed = (genuine | is_stranger | (not strangers_only)).ravel()
            trials = Trials.from_rows(rows[is_claimed], genuine.ravel()[is_claimed])
            self._model = model.refit_classifier(trials, self.fusion, **self._get_settings())
        return self

    def verify(self, X: Any, claims: Any) -> np.ndarray:
        """Decide whether each sample is of the person it claims to be.

        Parameters
        ----------
        X : DataFrame or list of dicts
            A row per sample and a column per modality.
        claims : name or array-like of shape (n_samples,)
            The person whom all samples claim to be, or each one.

        Returns
        -------
        ndarray of bool, shape (n_samples,)
            True where the claim is accepted. A missing or unusable capture rejects its row.

        Raises
        ------
        InputError
            If a claimed person is not enrolled, or a file cannot be read.

        See Also
        --------
        explain : The same decision with its reasons.
        """
        model = self._get_model()
        rows, clients, _ = self._compute_claims(model, X, claims)  # the experts' opinions
        return model.score_claims(rows, clients) > model.threshold  # side information, fusion

    def explain(self, X: Any, claims: Any) -> pd.DataFrame:
        """Show every step from each claim's opinions to its decision.

        Parameters
        ----------
        X : DataFrame or list of dicts
            A row per sample and a column per modality.
        claims : name or array-like of shape (n_samples,)
            The person whom all samples claim to be, or each one.

        Returns
        -------
        DataFrame of n_samples rows
            ``claim``, then the columns of `opinions`. With the default fusion, each expert's
            ``_llr`` and ``_far`` follow; with any other, its standard score ``_z``. Then
            ``fused``, the ``margin`` for missing opinions, ``score``, ``threshold``,
            ``accepted``, the modality in ``rejected_by``, and the ``reason``.
        """
        model = self._get_model()
        rows, clients, failures = self._compute_claims(model, X, claims, count_faces=True)
        table = explain_claims(model, rows, clients, *failures)
        table.insert(0, "claim", model.gallery.names[clients])
        return _copy_index(table, X)

    def match(self, A: Any, B: Any) -> pd.DataFrame:
        """Decide whether two samples are of one person, row by row, enrolling nobody.

        ``target_far`` holds as it does for a client with one sample. The default and pretrained
        recipes need no fitting for this.

        Parameters
        ----------
        A, B : DataFrame or list of dicts
            Equally many samples. Row i of ``A`` is the reference for row i of ``B``.

        Returns
        -------
        DataFrame of n_samples rows
            ``score``, ``accepted`` and ``reason``.

        Raises
        ------
        NotFittedError
            If the Verifier is unfitted and no shipped world model covers its experts.
        """
        first, second = Table.from_input(A), Table.from_input(B)
        model = self._get_world_model(first.concatenate(second))
        first, second = map(model.ensemble.read_table, (first, second))
        if len(first) != len(second):
            raise InputError(f"A has {len(first)} samples but B has {len(second)}")
        return _copy_index(match_samples(model, first, second, self.n_jobs), A)

    def compare(self, X: Any) -> np.ndarray:
        """Score each sample against everyone who is enrolled.

        Parameters
        ----------
        X : DataFrame or list of dicts
            A row per sample and a column per modality.

        Returns
        -------
        ndarray of shape (n_samples, n_people)
            Columns follow ``classes_``. A claim is accepted where its score is above
            ``threshold_``. One that a missing or unusable capture rejects scores ``-inf``.
        """
        return self._compute_scores(self._get_model(), X)

    def decision_function(self, X: Any) -> np.ndarray:
        """Return `compare` less the threshold, in scikit-learn's form.

        Parameters
        ----------
        X : DataFrame or list of dicts
            A row per sample and a column per modality.

        Returns
        -------
        ndarray of shape (n_samples, n_people) or (n_samples,)
            With two people, the second's score less the first's.
        """
        model = self._get_model()
        scores = np.maximum(self._compute_scores(model, X), -1e300)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores - model.threshold

    def predict(self, X: Any) -> np.ndarray:
        """Name the best-matching person, however poor the match.

        Parameters
        ----------
        X : DataFrame or list of dicts
            A row per sample and a column per modality.

        Returns
        -------
        ndarray of shape (n_samples,)
            Names, or None where nothing can be scored.
        """
        model = self._get_model()
        names = _find_best_names(model.gallery.names, self._compute_scores(model, X), -np.inf)
        return names if None in names else names.astype(model.gallery.names.dtype)

    def identify(self, X: Any) -> np.ndarray:
        """Name the enrolled person in each sample, if there is one.

        A stranger is compared with everyone here, so the threshold is raised until
        ``target_far`` holds per sample rather than per claim.

        Parameters
        ----------
        X : DataFrame or list of dicts
            A row per sample and a column per modality.

        Returns
        -------
        ndarray of shape (n_samples,)
            Names, or None for a stranger.
        """
        model = self._get_model()
        scores = self._compute_scores(model, X)
        return _find_best_names(model.gallery.names, scores, model.search_threshold)

    def score(self, X: Any, y: Any) -> float:
        """Measure the decisions on every claim that these samples can make.

        Parameters
        ----------
        X : DataFrame or list of dicts
            A row per sample and a column per modality.
        y : array-like of shape (n_samples,)
            The person in each sample. Those who are not enrolled are impostors only.

        Returns
        -------
        float
            One less the half total error rate.
        """
        model, (table, y) = self._get_model(), Table.from_labelled_input(X, y)
        if self.memory is None:
            scores = self._compute_scores(model, table)
        else:
            compute = partial(self._compute_rows, model, table)
            scores = model.score_matrix(
                cached(self.memory, (model.gallery, self.countermeasures, table), compute)
            )
        genuine = same_person(y, model.gallery.names)
        return 1 - hter(genuine.ravel(), scores.ravel(), model.threshold)

    def opinions(self, X: Any, claims: Any) -> pd.DataFrame:
        """Return each claim's row, which is what ``fusion_`` takes.

        Parameters
        ----------
        X : DataFrame or list of dicts
            A row per sample and a column per modality.
        claims : name or array-like of shape (n_samples,)
            The person whom all samples claim to be, or each one.

        Returns
        -------
        DataFrame of n_samples rows
            A column per expert, then one per quality measure. With a shipped calibration, the
            side information on the claimed client follows.
        """
        model = self._get_model()
        rows, clients, _ = self._compute_claims(model, X, claims)
        return _copy_index(model.make_frame(model.complete_rows(rows, clients)), X)

    def trials(self, X: Any, y: Any) -> tuple[pd.DataFrame, np.ndarray]:
        """Return the `opinions` of each sample claiming each enrolled person in turn.

        Parameters
        ----------
        X : DataFrame or list of dicts
            A row per sample and a column per modality.
        y : array-like of shape (n_samples,)
            The person in each sample.

        Returns
        -------
        rows : DataFrame of n_samples * n_people rows
            The first sample's claims, then the second's, and so on.
        labels : ndarray of int
            1 for a genuine claim.
        """
        model = self._get_model()
        rows, genuine = self._compute_trials(model, *Table.from_labelled_input(X, y))
        return model.make_frame(rows), genuine.ravel().astype(int)

    def _check_parameters(self) -> None:
        check_target_far(self.target_far)
        check_scalar(self.allow_missing, "allow_missing", (bool, np.bool_))
        check_countermeasures(self.countermeasures)
        if self.max_expert_far is not None:
            bounds = {"min_val": 0, "max_val": 1, "include_boundaries": "right"}
            check_scalar(self.max_expert_far, "max_expert_far", Real, **bounds)

    def _get_settings(self) -> dict[str, Any]:
        settings = {"target_far": self.target_far, "max_expert_far": self.max_expert_far}
        return settings | {"allow_missing": bool(self.allow_missing)}

    def _build_model(self, world: World, gallery: Gallery) -> Model:
        return Model.from_parameters(world, gallery, self.fusion, **self._get_settings())

    def _set_model(self, model: Model) -> None:
        is_first_fit = not hasattr(self, "_model") or self._model.classifier is not model.classifier
        self._model, self.format_version_ = model, FORMAT_VERSION
        if is_first_fit and self.target_far != "eer" and (frr := model.expected_frr) > 0.5:
            warnings.warn(
                f"to hold target_far={self.target_far}, expect {frr:.0%} of genuine claims to be "
                "rejected; more samples a person, more people or background data would lower that",
                stacklevel=3,
            )

    def _get_model(self) -> Model:
        """Return the fitted model, with the countermeasures that the parameter holds now."""
        check_is_fitted(self)
        return self._model.set_countermeasures(check_countermeasures(self.countermeasures))

    def _find_world_model(self, table: Table) -> Model | None:
        """Return the fitted model, or else one without clients from a shipped world model."""
        if hasattr(self, "_model"):
            return self._model
        self._check_parameters()
        ensemble, world = select_world(build_ensemble(self, table)[0])
        return None if world is None else self._build_model(world, Gallery.from_ensemble(ensemble))

    def _get_world_model(self, table: Table) -> Model:
        if (model := self._find_world_model(table)) is None:
            raise NotFittedError(
                "no shipped world model covers these experts; call fit_world first"
            )
        return model.set_countermeasures(check_countermeasures(self.countermeasures))

    def _enroll_table(
        self, model: Model, table: Table, y: np.ndarray, background: Any, force: bool, renew: bool
    ) -> Model:
        model.ensemble.require_updatable()
        table, y = model.ensemble.read_table(table), check_new_names(y, model.gallery.names)
        clients = find_people(model.gallery.names, y, allow_unknown=True)
        if renew:
            model = model.set_gallery(
                model.gallery.remove_clients(np.unique(clients[clients >= 0]))
            )
            clients[:] = -1
        new = np.flatnonzero(clients < 0)
        require_modalities(model.ensemble, table.take(new), y[new], model.fuser.allow_missing)
        others = check_background(background, model.ensemble.columns, np.unique(y))
        check = None if force else partial(check_identities, model, clients, y)
        gallery = add_clients(model.gallery, table, y, self.n_jobs, check)
        return model.set_gallery(add_background(gallery, others, self.n_jobs))

    def _compute_claims(
        self, model: Model, X: Any, claims: Any, count_faces: bool = False
    ) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        """Return each claim's row of the ensemble, its client's index, and the failures."""
        if claims is None:
            raise InputError("claims must name the person that each sample claims to be")
        table, claims = model.ensemble.read_table(X), np.asarray(claims)
        if claims.shape not in ((), (len(table),)):
            raise InputError(f"there are {len(table)} samples but {claims.size} claims")
        clients = np.broadcast_to(find_people(model.gallery.names, claims), len(table))
        ids = model.gallery.ids[clients]
        rows, *failures = model.ensemble.compute_claim_rows(table, ids, self.n_jobs, count_faces)
        return rows, clients, failures

    def _stream_rows(self, model: Model, X: Any) -> Iterator[np.ndarray]:
        table = model.ensemble.read_table(X)
        return model.ensemble.stream_rows(table, model.gallery.ids, self.n_jobs)

    def _compute_rows(self, model: Model, X: Any) -> np.ndarray:
        return np.concatenate(list(self._stream_rows(model, X)))

    def _compute_scores(self, model: Model, X: Any) -> np.ndarray:
        return np.concatenate(list(map(model.score_matrix, self._stream_rows(model, X))))

    def _compute_trials(self, model: Model, table: Table, y: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the complete rows of all claims, and the genuine mask by sample and client."""
        rows, genuine = self._compute_rows(model, table), same_person(y, model.gallery.names)
        clients = np.indices(genuine.shape)[1].ravel()
        return model.complete_rows(rows.reshape(len(clients), rows.shape[2]), clients), genuine

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        state.pop("skipped_samples_", None)
        if (model := state.pop("_model", None)) is not None:
            state["model_"] = encode_model(model)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        parameters, state = state, migrate_verifier(state)
        if state.keys() != parameters.keys():  # an earlier format
            state["quality"] = update_quality_entries(state["experts"], state["quality"])
        if (stored := state.pop("model_", None)) is not None:
            state["_model"] = decode_model(stored)
        super().__setstate__(state)

    def __sklearn_clone__(self) -> Self:
        # A Verifier never fits its countermeasures, so a clone keeps their thresholds.
        duplicate = super().__sklearn_clone__()
        if self.countermeasures:
            duplicate.countermeasures = [(n, copy(d), c) for n, d, c in self.countermeasures]
        return duplicate

    def __copy__(self) -> Self:
        duplicate = object.__new__(type(self))
        duplicate.__dict__.update(vars(self))
        return duplicate


def _find_best_names(names: np.ndarray, scores: np.ndarray, threshold: float) -> np.ndarray:
    """Return each row's best-scoring name, or None unless its score is above the threshold."""
    padded = np.column_stack([np.full(len(scores), threshold), scores])
    return np.insert(names.astype(object), 0, None)[padded.argmax(axis=1)]


def _copy_index(table: pd.DataFrame, X: Any) -> pd.DataFrame:
    return table.set_axis(X.index) if isinstance(X, pd.DataFrame) else table
