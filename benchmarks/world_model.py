"""Error rates of a ready recipe on the shared corpora.

``python -m benchmarks.world_model default|pretrained [PART ...]``. A training corpus is measured
with a calibration and thresholds fitted without it, which needs the cache of scripts.build_world.
``--shipped`` uses the shipped ones everywhere instead. Rates are in percent.
"""

import argparse
from functools import cache
from itertools import pairwise, permutations, product

import numpy as np
import pandas as pd

from scripts._corpora import load_corpus
from skbiofuse import InputError, metrics
from skbiofuse.io import load_audio
from skbiofuse.speech import add_noise
from skbiofuse.verification._identity import check_identities

from .cameras import CAMERAS
from .channels import CHANNELS
from .common import show
from .corpora import (
    BOTH,
    CLEAN,
    CONDITIONS,
    FACE,
    NOISES,
    VOICE,
    Corpus,
    build_empty_model,
    enrol_clients,
    extract_captures,
    join_columns,
)

PAIRED_CORPORA = ("wild", "studio", "people")
SINGLE_CORPORA = {
    FACE: ("devices/caltech-1999", "devices/cmu-faces", "devices/cmu-sunglasses", "pointing04"),
    VOICE: ("devices/an4", "devices/audiomnist"),
}
GROUP_SIZES = (1, 3, 10, "all")
_STRANGER_COUNT = 8  # of a corpus in which everyone has session 1
_HOST_COUNT, _NEWCOMER_COUNT = 32, 30


def score_probes(model, corpus, conditions=(CLEAN,), clients=None):
    """Return a row for each probe claiming each client, in each condition."""
    names, tables = model.gallery.names, []
    clients = np.arange(len(names)) if clients is None else clients
    for condition in conditions:
        probes, people = corpus.get_probes(condition)
        rows = model.ensemble.compute_rows(
            probes.take(np.arange(len(probes))), model.gallery.ids[clients]
        )
        rows, claimed = rows.reshape(-1, rows.shape[2]), np.tile(clients, len(probes))
        table = {
            "condition": condition,
            "is_genuine": (people[:, None] == names[clients]).ravel(),
            "is_stranger": ~np.isin(people, names).repeat(len(clients)),
            "is_accepted": model.score_claims(rows, claimed) > model.threshold,
            "llr": np.where(
                np.isnan(rows[:, : len(corpus.columns)]).any(axis=1),
                np.nan,
                model.sum_llrs(rows, claimed),
            ),
        }
        tables.append(pd.DataFrame(table))
    return pd.concat(tables)


def compute_rates(claims):
    """Return the strangers' FAR, the FRR and the total error in each condition."""
    accepted, conditions = claims["is_accepted"].astype(float), claims["condition"]
    masks = {"FAR": claims["is_stranger"], "FRR": claims["is_genuine"], "TE": ~claims["is_genuine"]}
    rates = pd.DataFrame(
        {k: accepted.where(m).groupby(conditions, sort=False).mean() for k, m in masks.items()}
    )
    return 100 * rates.assign(FRR=1 - rates["FRR"], TE=rates["TE"] + 1 - rates["FRR"])


def summarize_rates(claims):
    rates = compute_rates(claims)
    return {
        "FAR": rates["FAR"].max(),
        "clean FRR": rates["FRR"][CLEAN],
        "mean FRR": rates["FRR"].mean(),
    }


def format_rates(claims):
    return "{FAR:.1f} / {clean FRR:.0f}".format(**summarize_rates(claims))


class Protocols:
    def __init__(self, recipe, leave_out=True):
        self.recipe, self.leave_out = recipe, leave_out

    def build_model(self, name, columns, **parameters):
        left_out = name.partition(", ")[0] if self.leave_out else None
        return build_empty_model(self.recipe, columns, left_out, **parameters)

    def list_conditions(self, name, columns):
        return CONDITIONS if name in PAIRED_CORPORA and "audio" in columns else (CLEAN,)

    def score_groups(self, name, columns, size="all", sample_count=3, **parameters):
        """Enrol disjoint groups, each in a gallery of its own; everyone else is a stranger."""
        corpus, model = (
            Corpus(self.recipe, name, columns),
            self.build_model(name, columns, **parameters),
        )
        clients, conditions = corpus.list_clients(sample_count), self.list_conditions(name, columns)
        if size == "all":
            size = len(clients) - _STRANGER_COUNT * (not name.startswith("wild"))
        return pd.concat(
            score_probes(enrol_clients(model, clients[start : start + size]), corpus, conditions)
            for start in range(0, len(clients) - size + 1, size)
        )

    def tabulate_groups(self, cases, sizes=GROUP_SIZES):
        return pd.DataFrame(
            {
                f"{size} x {count}": {
                    (name, "+".join(columns)): format_rates(
                        self.score_groups(name, columns, size, count)
                    )
                    for name, columns in cases
                }
                for count, size in product((3, 1), sizes)
            }
        ).rename_axis(["corpus", "columns"])

    def report_wild(self):
        show(
            compute_rates(self.score_groups("wild", BOTH)).rename_axis("wild"), "Everyone enrolled"
        )
        limits = {"default": {}, "None": {"max_expert_far": None}}
        rows = {
            (name, size, count, limit): summarize_rates(
                self.score_groups(name, BOTH, size, count, **limits[limit])
            )
            for name, size, count, limit in [
                *product(["wild"], ("all", 1), (3, 1), limits),
                *product(["studio"], ("all", 1), [1], limits),
            ]
        }
        show(pd.DataFrame(rows).T.rename_axis(["corpus", "clients", "samples", "max_expert_far"]))
        for name in PAIRED_CORPORA:
            total_error = compute_rates(self.score_groups(name, BOTH, target_far="eer"))[
                "TE"
            ].mean()
            print(f'Mean TE with target_far="eer", {name}: {total_error:.2f}')

    def report_groups(self):
        cases = [*product(PAIRED_CORPORA, (BOTH, FACE, VOICE))]
        cases += [(name, columns) for columns, names in SINGLE_CORPORA.items() for name in names]
        show(self.tabulate_groups(cases), "Worst FAR / clean FRR, by clients x samples")

    def report_devices(self):
        for columns, devices in [(VOICE, CHANNELS), (FACE, CAMERAS)]:
            table = self.tabulate_groups([(f"wild, {device}", columns) for device in devices])
            show(table, "Simulated devices: FAR / FRR, by clients x samples")

    def report_newcomers(self):
        """Add one person at a time to another corpus's gallery; their own corpus poses as them."""
        rows = {}
        for columns in (BOTH, FACE, VOICE):
            names = [*PAIRED_CORPORA, *SINGLE_CORPORA.get(columns, ())]
            for name, host in permutations(names, 2):
                if host in PAIRED_CORPORA:
                    corpus = Corpus(self.recipe, name, columns)
                    hosts = Corpus(self.recipe, host, columns).list_clients(3)[:_HOST_COUNT]
                    model, claims = enrol_clients(self.build_model(name, columns), hosts), []
                    for client in corpus.list_clients(3)[:_NEWCOMER_COUNT]:
                        grown = enrol_clients(model, [client])
                        index = grown.gallery.names.searchsorted([client[0]])
                        claims.append(score_probes(grown, corpus, clients=index))
                    rows["+".join(columns), name, host] = format_rates(pd.concat(claims))
        table = pd.Series(rows).rename_axis(["columns", "newcomer", "among"]).unstack()
        show(table, "One newcomer, clean: mean FAR / FRR")

    def report_half_right(self):
        """Try the owner's photo with other sounds, and the owner's voice with strangers' photos."""
        corpus = Corpus(self.recipe, "wild", BOTH)
        (faces, people), (voices, _) = (
            Corpus(self.recipe, "wild", c).get_probes() for c in (FACE, VOICE)
        )
        sounds = {"a stranger's voice": voices}
        sounds |= {k: extract_captures(self.recipe, "audio", v) for k, v in make_sounds().items()}
        rows = {}
        for label, size in {"all": None, "one": 1}.items():
            clients = corpus.list_clients(3)
            is_stranger = ~np.isin(people, [name for name, _ in clients])
            groups = [clients] if size is None else [[client] for client in clients]
            for group in groups:
                model = enrol_clients(self.build_model("wild", BOTH), group)
                owners = np.flatnonzero(np.isin(people, model.gallery.names))
                cases = {k: (faces, v, np.arange(len(v))) for k, v in sounds.items()}
                cases["a stranger's voice"] = (faces, voices, np.flatnonzero(is_stranger))
                cases["the reverse"] = (voices, faces, np.flatnonzero(is_stranger))
                for kind, (own, other, indices) in cases.items():
                    first, second = np.array(list(product(owners, indices))).T
                    parts = [own.take(first), other.take(second)]
                    samples = join_columns(parts if own is faces else parts[::-1])
                    claimed = model.gallery.names.searchsorted(people[first])
                    claims = model.compute_listed_rows(samples, np.arange(len(first)), claimed)
                    accepted = model.score_claims(claims, claimed) > model.threshold
                    rows.setdefault((kind, label), []).extend(accepted)
        table = pd.Series({key: 100 * np.mean(values) for key, values in rows.items()})
        show(table.rename_axis(["with", "clients"]).unstack(), "The owner's photo, accepted")

    def report_calibration(self):
        cases = [(name, BOTH) for name in PAIRED_CORPORA]
        cases += [(name, columns) for columns, names in SINGLE_CORPORA.items() for name in names]
        rows = {}
        for (name, columns), size in product(cases, ("all", 1)):
            claims = self.score_groups(name, columns, size).dropna()
            claims = claims[claims["is_genuine"] | claims["is_stranger"]]
            y, llrs = claims["is_genuine"].to_numpy(), claims["llr"].to_numpy()
            rows[name, size] = f"{metrics.cllr(y, llrs):.2f} / {metrics.min_cllr(y, llrs):.2f}"
        show(pd.Series(rows).rename_axis(["corpus", "clients"]).unstack(), "Cllr / its minimum")

    def report_enrolment(self):
        """Measure the identity checks, ``match``, and whether ``forget`` undoes ``enroll``."""
        rows = {}
        for name, columns in product(("wild", "people"), (BOTH, FACE, VOICE)):
            corpus, empty = Corpus(self.recipe, name, columns), self.build_model(name, columns)
            clients, (probes, people) = corpus.list_clients(3), corpus.get_probes()
            later = [probes.take(np.flatnonzero(people == person)) for person, _ in clients]
            pairs = [own.take(np.arange(len(own))[:2]) for _, own in clients]
            cases = {
                "one person": [(empty, own) for _, own in clients],
                "one person, two days": [
                    (empty, own.concatenate([own, more]))
                    for (_, own), more in zip(clients, later, strict=True)
                ],
                "two people": [(empty, a.concatenate([a, b])) for a, b in pairwise(pairs)],
                "a new person among the others": [
                    (enrol_clients(empty, clients[:i]), clients[i][1])
                    for i in range(1, len(clients))
                ],
                "a second name": [
                    (enrol_clients(empty, clients[i // 10 * 10 :][:10]), more)
                    for i, more in enumerate(later)
                ],
            }
            rows[name, "+".join(columns)] = {
                k: 100 * np.mean([is_refused(*c) for c in v]) for k, v in cases.items()
            }
        show(pd.DataFrame(rows).T.rename_axis(["corpus", "columns"]), "New names refused")
        for name in ("wild", "studio"):
            claims = self.score_groups(name, BOTH, 1, 1)
            print(f"match on {name}:", pd.Series(summarize_rates(claims)).round(2).to_dict())
        corpus = Corpus(self.recipe, "wild", BOTH)
        *clients, last = corpus.list_clients(3)[:11]
        before = enrol_clients(self.build_model("wild", BOTH), clients)
        grown = enrol_clients(before, [last])
        after = grown.set_gallery(
            grown.gallery.remove_clients(grown.gallery.names.searchsorted([last[0]]))
        )
        change = score_probes(before, corpus)["llr"] - score_probes(after, corpus)["llr"]
        print("Largest change in a score after enroll and forget:", change.abs().max())


def is_refused(model, samples):
    """Return whether ``enroll`` refuses these samples under a new name."""
    names, indices = np.full(len(samples), "~new"), np.arange(len(samples))
    gallery = enrol_clients(model, [("~new", samples)]).gallery
    try:
        check_identities(model, np.full(len(samples), -1), names, gallery, samples, indices)
    except InputError:
        return True
    return False


@cache
def make_sounds():
    """Return recordings in which no client of wild speaks, by kind. The music is synthetic."""
    table, rng = load_corpus("wild"), np.random.default_rng(0)
    is_stranger = table.groupby("person")["session"].transform("min") == 2
    voices = [load_audio(path) for path in table["audio"][is_stranger]]
    noises, clips = list(NOISES.values()), [np.resize(v / v.std(), 64_000) for v in voices]
    times = np.arange(4000) / 16_000

    def make_note(pitch):
        return sum(np.sin(2 * np.pi * k * pitch * times) / k**2 for k in range(1, 9)) * np.exp(
            -4 * times
        )

    return {
        "a stranger's voice at 0 dB": [
            add_noise(v, noises[i % 3], 0, random_state=i) for i, v in enumerate(voices)
        ],
        "babble": [
            0.02 * rng.choice(clips, 4 + i % 8, replace=False).sum(axis=0) for i in range(30)
        ],
        "music": [
            0.2 * np.hstack(list(map(make_note, rng.uniform(150, 600, 16)))) for _ in range(30)
        ],
        "noise": [add_noise(clips[0], noises[i % 3], -80, random_state=i) for i in range(30)],
    }


if __name__ == "__main__":
    names = [name.removeprefix("report_") for name in vars(Protocols) if name.startswith("report_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", choices=["default", "pretrained"])
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(names)}; by default all")
    parser.add_argument("--shipped", action="store_true")
    arguments = parser.parse_args()
    protocols = Protocols(arguments.recipe, leave_out=not arguments.shipped)
    for name in arguments.parts or names:
        getattr(protocols, f"report_{name}")()
