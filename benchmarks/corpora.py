"""The shared corpora as tables, and galleries of their people from captures that are read once."""

from dataclasses import dataclass, replace
from functools import cache

import joblib
import numpy as np
import pandas as pd

from scripts._calibration import fit_fusion
from scripts._corpora import TRAINING_CORPORA, load_corpus
from skbiofuse import evaluation, recipes
from skbiofuse.io import load_audio
from skbiofuse.verification._extraction import Extracted
from skbiofuse.verification._table import Table

from .cameras import CAMERAS, simulate_camera
from .channels import CHANNELS
from .common import DATA, OUT

BOTH, FACE, VOICE = ("face", "audio"), ("face",), ("audio",)
NOISES = {
    "white": "white",
    "operations room": DATA / "noise" / "operations-room.flac",
    "coffee shop": DATA / "noise" / "coffee-shop.flac",
}
CLEAN = "clean"
CONDITIONS = {CLEAN: None} | {
    f"{name}, {snr} dB": (noise, snr) for name, noise in NOISES.items() for snr in (12, -2)
}


def load_table(name):
    """Return a corpus with the columns person, session and its captures.

    A name such as "wild, telephone" gives a corpus's voices alone, through a simulated channel,
    and one such as "wild, grainy" its faces alone, through a simulated camera.
    """
    corpus, _, device = name.partition(", ")
    table = load_corpus(corpus)
    if device in CAMERAS:
        faces = (simulate_camera(device, path) for path in table["face"])
        return table[["person", "session"]].assign(face=np.fromiter(faces, object))
    if device:
        voices = map(CHANNELS[device], map(load_audio, table["audio"]))
        return table[["person", "session"]].assign(audio=np.fromiter(voices, object))
    return table


@cache
def build_empty_model(recipe, columns, left_out=None, **parameters):
    """Return a recipe's model without clients, calibrated without the corpus ``left_out``."""
    verifier = getattr(recipes, recipe)(columns, **parameters)
    model = verifier._get_world_model(Table.from_input([dict.fromkeys(columns)]))
    if groups := {TRAINING_CORPORA[column].get(left_out) for column in columns} - {None}:
        classifier = _fit_left_out_fusion(recipe, columns, frozenset(groups))
        model = replace(model, classifier=classifier).set_target_far(verifier.target_far)
        model.fuser.set_params(allow_missing=False, max_expert_far=verifier.max_expert_far)
    return model


@cache
def _fit_left_out_fusion(recipe, columns, groups):
    return fit_fusion(recipe, build_empty_model(recipe, columns).ensemble, groups)


def extract_captures(recipe, column, captures):
    """Run one column's expert and quality measures."""
    table = Table.from_input(pd.DataFrame({column: np.fromiter(captures, object)}))
    return build_empty_model(recipe, (column,)).ensemble.extract_distinct(table, None)


@cache
def extract_column(recipe, column, name, condition=CLEAN):
    """Return a corpus's column as recorded, or in a noisy condition that of session 2."""
    ensemble = build_empty_model(recipe, (column,)).ensemble
    key = joblib.hash([ensemble.names, [part.trained_steps for part in ensemble.parts]])
    path = OUT / "extracts" / f"{name.replace('/', '-')}-{condition}-{column}-{key}.pickle"
    if not path.exists():
        table = load_table(name)
        if noise := CONDITIONS[condition]:
            table = evaluation.with_noise(table[table["session"] == 2], *noise)
        path.parent.mkdir(parents=True, exist_ok=True)
        joblib.dump(extract_captures(recipe, column, table[column]), path)
    return joblib.load(path)


def join_columns(parts):
    """Return the samples that consist of one extracted column from each of ``parts``."""
    measures = np.hstack([part.measures for part in parts])
    return Extracted([part.summaries[0] for part in parts], measures, parts[0].rejections)


@dataclass(frozen=True)
class Corpus:
    """A corpus as one recipe sees it. Enrolling and scoring run the Verifier's own code."""

    recipe: str
    name: str
    columns: tuple[str, ...]

    @property
    def labels(self):
        table = load_corpus(self.name.partition(", ")[0])
        return table.assign(person=f"{self.name} " + table["person"])

    def list_clients(self, sample_count):
        """Return the name and the first usable samples of session 1 of each person."""
        parts = [extract_column(self.recipe, column, self.name) for column in self.columns]
        samples, labels = join_columns(parts), self.labels
        usable = labels[(labels["session"] == 1) & (samples.reasons == "").all(axis=1)]
        return [
            (person, samples.take(rows.index[:sample_count].to_numpy()))
            for person, rows in usable.groupby("person")
        ]

    def get_probes(self, condition=CLEAN):
        """Return the samples of session 2, and the name of each one's person."""
        labels, parts = self.labels, []
        rows = np.flatnonzero(labels["session"] == 2)
        for column in self.columns:
            if column == "audio" and condition != CLEAN:
                parts.append(extract_column(self.recipe, column, self.name, condition))
            else:
                parts.append(extract_column(self.recipe, column, self.name).take(rows))
        return join_columns(parts), labels["person"].to_numpy(str)[rows]


def enrol_clients(model, clients):
    """Return the model with these (name, samples) pairs enrolled."""
    names, samples = np.array([name for name, _ in clients]), [own for _, own in clients]
    gallery = model.gallery.add_names(np.sort(names))
    ids = gallery.ids[gallery.names.searchsorted(names)].repeat(list(map(len, samples)))
    copies = [[]] * len(model.ensemble.experts)
    return model.set_gallery(gallery.add_samples(Extracted.concatenate(samples), copies, ids))
