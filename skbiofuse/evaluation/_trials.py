"""Score a list of trials between enrolment models and probes."""

import os
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..base import InputError, is_missing, normalize_name
from ..datasets import load_people
from ..io import read_trials
from ..verification import score_numbered_trials
from ._sides import SIDES, extract_side

_ENROLMENT = "enrolment samples"


def score_trials(verifier: Any, enrolment: Any, probes: Any, trials: Any = None) -> pd.DataFrame:
    """Score listed trials, each as if its model were the only one enrolled.

    Each capture is embedded once, however many trials hold it, and those that no trial holds are
    not read. A trial's score does not depend on the other trials. A progress bar shows on a
    terminal.

    Parameters
    ----------
    verifier : Verifier, or a fitted Pipeline that starts with an OpinionTransformer
        A Verifier may be fitted, after ``fit_world``, or unfitted if a shipped world model covers
        its experts. The system's own clients are not tried, and it is not changed. Its ``n_jobs``
        is used.
    enrolment, probes : DataFrame, list of dicts, (X, people), a loader's Bunch, or path
        Samples, as a Verifier takes them; a path is read by `datasets.load_people`. Trials name
        samples by the column ``id`` or by the index, and models also by the column ``person``.
        Enrolment samples of one name form one model. Probe samples with one ``id`` form one
        probe, whose opinions are their mean. The two may be the same table.
    trials : DataFrame, list of pairs, or path, optional
        The names ``enrol`` and ``test`` and any other columns; a path is read by
        `io.read_trials`. By default, every probe is tried on every model. NIST's ``side``
        (``a`` or ``b``) selects the probe's rows with that ``side``, if the probes have such a
        column, and that channel of their ``audio``. NIST's ``imageid`` names further enrolment
        samples of the trial's model.

    Returns
    -------
    DataFrame of n_trials rows
        The trials' own columns, in their order. Where the samples have a ``person``, the people
        ``claimed`` and ``actual``, and from them a ``label`` unless the trials have one. Then
        each expert's opinion and each quality measure, the fused ``score``, and ``accepted`` at
        the verifier's threshold. ``failure`` names the trial's missing, unreadable or unusable
        captures, or is empty. Where too few are left to decide, the trial is a failure to
        acquire, with the score ``-inf``.

    Raises
    ------
    InputError
        If a trial names a model or a probe that is not listed.
    NotFittedError
        If the verifier has no world model.

    See Also
    --------
    skbiofuse.io.export_scores : Write the result for Kaldi and bob.measure.

    Examples
    --------
    >>> from skbiofuse import EmbeddingScorer, Verifier
    >>> rng = np.random.default_rng(0)
    >>> people = np.repeat(np.arange(22), 4)
    >>> vectors = rng.normal(size=(22, 64))[people] + rng.normal(0, 0.5, size=(88, 64))
    >>> X = pd.DataFrame({"print": list(vectors)})
    >>> verifier = Verifier([("print", EmbeddingScorer(), "print")]).fit_world(X[:80], people[:80])
    >>> score_trials(verifier, X, X, [(80, 81), (80, 84)])[["enrol", "test", "accepted"]]
       enrol  test  accepted
    0     80    81      True
    1     80    84     False
    """
    enrolment, probes = _to_sample_table(enrolment, _ENROLMENT), _to_sample_table(probes, "probes")
    model_keys, probe_keys = _list_keys(enrolment, ["id", "person"]), _list_keys(probes, ["id"])
    if trials is None:
        trials = _make_all_trials(probes, model_keys[0], probe_keys[0])
    trials = _to_trial_table(trials)
    models = _select_samples(enrolment, model_keys, trials["enrol"], _ENROLMENT)
    if "imageid" in trials:
        images = _select_samples(enrolment, model_keys, trials["imageid"], _ENROLMENT)
        models = _merge_selections(models, images)
    tests = _select_samples(probes, probe_keys, trials["test"], "probes")
    with TemporaryDirectory() as temporary_directory:
        side_failures: dict[int, str] = {}
        if "side" in trials:
            tests = _select_sides(tests, trials["side"])
            tests, side_failures = _extract_sides(tests, "side" in probes, temporary_directory)
        people = {"claimed": models.get_people(), "actual": tests.get_people()}
        scores = score_numbered_trials(
            verifier,
            (models.samples, models.sample_codes),
            (tests.samples, tests.sample_codes),
            (models.trial_codes, tests.trial_codes),
        )
    if side_failures:
        causes = pd.Series(tests.trial_codes, scores.index).map(side_failures).fillna("")
        scores["failure"] = (scores["failure"] + "; " + causes).str.strip("; ")
    columns = {role: names for role, names in people.items() if names is not None}
    if len(columns) == 2:
        columns["label"] = (columns["claimed"] == columns["actual"]).astype(int)
    trials = trials.assign(**{key: values for key, values in columns.items() if key not in trials})
    return trials.assign(**scores.set_axis(trials.index))


class _Selection(NamedTuple):
    """The models or the probes of a trial list, with their names replaced by integer codes."""

    samples: pd.DataFrame  # only those that a trial names
    sample_codes: np.ndarray  # of each sample's model or probe
    trial_codes: np.ndarray  # of each trial's model or probe
    names: pd.Index  # by code

    def get_people(self) -> np.ndarray | None:
        """Return each trial's person as text, or None if the samples have no ``person``."""
        if "person" not in self.samples:
            return None
        people = _normalize_names(self.samples["person"]).to_numpy(dtype=object)
        person_by_code = np.empty(len(self.names), dtype=object)
        person_by_code[self.sample_codes] = people
        if (is_mixed := person_by_code[self.sample_codes] != people).any():
            name = self.names[self.sample_codes[is_mixed.argmax()]]
            raise InputError(f"the samples of {name!r} are of more than one person")
        return person_by_code[self.trial_codes]

    def repeat_samples(self, codes: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
        """Return the samples of each entry of ``codes``, and each one's index into ``codes``."""
        entries = pd.DataFrame({"code": codes}).reset_index(names="entry")
        rows = entries.merge(pd.DataFrame({"code": self.sample_codes}).reset_index(names="row"))
        return self.samples.iloc[rows["row"]].reset_index(drop=True), rows["entry"].to_numpy()


def _select_samples(
    samples: pd.DataFrame, keys: list[pd.Series], requested_names: pd.Series, description: str
) -> _Selection:
    """Select the samples of ``requested_names``, by the key that matches most of them."""
    trial_codes, distinct_names = pd.factorize(requested_names)
    normalized_codes, names = pd.factorize(_normalize_names(distinct_names))
    key = max(keys, key=lambda key: names.isin(_normalize_names(key)).sum())
    if len(unknown_names := names[~names.isin(_normalize_names(key))]):
        others = f" and {len(unknown_names) - 1} more" if len(unknown_names) > 1 else ""
        raise InputError(
            f"the trials name {unknown_names[0]!r}{others}, but the {description} have no such "
            f"{key.name}; the first is {key.tolist()[0]!r}"
        )
    sample_codes = names.get_indexer(_normalize_names(key))
    is_named = sample_codes >= 0
    if key.name == "index" and (duplicates := key[is_named][key[is_named].duplicated()].tolist()):
        raise InputError(
            f"several of the {description} are called {duplicates[0]!r}; name them in a column 'id'"
        )
    return _Selection(
        samples[is_named], sample_codes[is_named], normalized_codes[trial_codes], names
    )


def _merge_selections(first: _Selection, second: _Selection) -> _Selection:
    """Return a model for each pair that a trial names, with the samples of both."""
    trial_codes, pairs = pd.MultiIndex.from_arrays(
        [first.trial_codes, second.trial_codes]
    ).factorize()
    first_codes, second_codes = (pairs.get_level_values(level).to_numpy() for level in (0, 1))
    samples, sample_codes = zip(
        first.repeat_samples(first_codes), second.repeat_samples(second_codes), strict=True
    )
    names = first.names[first_codes] + " " + second.names[second_codes]
    return _Selection(
        pd.concat(samples, ignore_index=True), np.concatenate(sample_codes), trial_codes, names
    )


def _select_sides(probes: _Selection, sides: pd.Series) -> _Selection:
    """Return a probe for each segment and side that a trial names, with a column ``side``."""
    trial_codes, pairs = pd.MultiIndex.from_arrays(
        [probes.trial_codes, _normalize_sides(sides)]
    ).factorize()
    segment_codes, probe_sides = (pairs.get_level_values(level).to_numpy() for level in (0, 1))
    names = probes.names[segment_codes] + " side " + probe_sides
    samples, sample_codes = probes.repeat_samples(segment_codes)
    if "side" in samples:
        is_match = _normalize_sides(samples["side"]) == probe_sides[sample_codes]
        samples, sample_codes = samples[is_match], sample_codes[is_match]
        if len(unknown_names := names.delete(sample_codes)):
            raise InputError(f"the trials name {unknown_names[0]!r}, but no probe has that side")
    elif len(segment_codes) > len(probes.names):  # one row cannot name the speakers of both sides
        samples = samples.drop(columns="person", errors="ignore")
    samples = samples.assign(side=probe_sides[sample_codes])
    return _Selection(samples, sample_codes, trial_codes, names)


def _extract_sides(
    probes: _Selection, allow_mono: bool, temporary_directory: str
) -> tuple[_Selection, dict[int, str]]:
    """Replace each recording with the channel of its side; also return the failures by code."""
    if "audio" not in probes.samples:
        return probes, {}
    captures = probes.samples["audio"].to_numpy(dtype=object, copy=True)
    failures = {}
    for row, side in enumerate(probes.samples["side"]):
        if not is_missing(captures[row]):
            try:
                directory = Path(temporary_directory, str(row))
                captures[row] = extract_side(captures[row], side, directory, allow_mono)
            except InputError as error:
                captures[row], failures[probes.sample_codes[row]] = None, error.cause
    samples = probes.samples.assign(audio=pd.Series(captures, probes.samples.index, dtype=object))
    return probes._replace(samples=samples), failures


def _make_all_trials(
    probes: pd.DataFrame, model_key: pd.Series, probe_key: pd.Series
) -> pd.DataFrame:
    """Return a trial for each probe on each model."""
    tests = pd.DataFrame({"test": probe_key.to_numpy()})
    if "side" in probes and set(_normalize_sides(probes["side"])) <= set(SIDES):
        tests["side"] = probes["side"].to_numpy()
    trials = tests.drop_duplicates().merge(pd.Series(model_key.unique(), name="enrol"), how="cross")
    return trials[["enrol", *tests]]


def _to_sample_table(samples: Any, description: str) -> pd.DataFrame:
    """Return any form of samples as one table, with their people in the column ``person``."""
    if isinstance(samples, str | os.PathLike):
        samples = load_people(samples)
    if isinstance(samples, Mapping) and {"data", "target"} <= set(samples):
        samples = samples["data"], samples["target"]
    if isinstance(samples, tuple) and len(samples) == 2 and not isinstance(samples[0], Mapping):
        table = _to_sample_table(samples[0], description)
        if len(samples[1]) != len(table):
            raise InputError(
                f"the {description} have {len(table)} rows but {len(samples[1])} people"
            )
        samples = table.assign(person=np.asarray(samples[1]))
    if isinstance(samples, list | tuple) and all(isinstance(row, Mapping) for row in samples):
        samples = pd.DataFrame(list(samples), dtype=object)
    if not isinstance(samples, pd.DataFrame) or samples.empty:
        raise InputError(
            f"the {description} must be a DataFrame of one or more samples, or (X, people)"
        )
    for column in samples.columns.intersection(["id", "person"]):
        if (is_blank := samples[column].isna().to_numpy()).any():
            raise InputError(f"one of the {description} has no {column}", int(is_blank.argmax()))
    return samples


def _list_keys(samples: pd.DataFrame, columns: list[str]) -> list[pd.Series]:
    """Return the columns by which trials may name ``samples``, the preferred one first."""
    keys = [samples[column] for column in columns if column in samples]
    # A numeric index could be mistaken for numbered people, so it serves only on its own.
    if not (keys and pd.api.types.is_numeric_dtype(samples.index)):
        keys.append(pd.Series(samples.index, name="index"))
    return keys


def _to_trial_table(trials: Any) -> pd.DataFrame:
    """Return any form of trials as a table with the columns ``enrol`` and ``test``."""
    if isinstance(trials, str | os.PathLike):
        return read_trials(trials)
    table = pd.DataFrame(trials)
    if isinstance(table.columns, pd.RangeIndex) and table.shape[1] == 2:
        table.columns = ["enrol", "test"]
    if table.empty or not {"enrol", "test"} <= set(table):
        raise InputError(
            "trials must hold one or more pairs, or have the columns enrol and test; "
            f"it has {len(table)} rows and the columns {list(table)}"
        )
    id_columns = table.columns.intersection(["enrol", "test", "side", "imageid"])
    if (is_blank := table[id_columns].isna().any(axis=1).to_numpy()).any():
        raise InputError("the trial lacks a name", int(is_blank.argmax()))
    return table


def _normalize_names(names: Any) -> pd.Index:
    """Return names as NFC text, so that the number 7 matches the text of a trial list."""
    return pd.Index([normalize_name(str(name)) for name in names], dtype=object)


def _normalize_sides(sides: pd.Series) -> np.ndarray:
    return sides.astype(str).str.strip().str.lower().to_numpy(dtype=object)
