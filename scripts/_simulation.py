"""Simulated enrolments: claim rows of one expert, for many galleries drawn from each domain."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from skbiofuse import recipes
from skbiofuse.verification._side_information import SideInformation, compute_side_information

from ._embeddings import MEMORY, Domain, embed_domains, embed_world_hosts

GALLERY_SIZES = (1, 2, 3, 5, 10, 20, 48)
_NEWCOMER_GALLERY_SIZES = (3, 10, 20)
_CLIENTS_PER_CELL = 24  # for each domain, gallery size and sample count
_NEWCOMERS_PER_CELL = 12
_IMPOSTOR_TRIALS_PER_CLIENT = 48
_MIN_STRANGER_COUNT = 6


@MEMORY.cache
def simulate_claims(recipe: str, column: str) -> pd.DataFrame:
    """Return a row per claim, with the opinion, the side information and what it was drawn from.

    The columns are ``opinion``, ``probe_N`` and ``enrolled_N`` for each quality measure, and the
    fields of `SideInformation`. Then come ``is_genuine``, ``domain``, ``group``, ``is_degraded``,
    ``is_babble``, ``is_newcomer``, ``gallery_size``, ``sample_count`` and ``person_count``.
    """
    scorer, rng = getattr(recipes, recipe)([column]).experts[0][1][-1], np.random.default_rng(0)
    domains = list(embed_domains(recipe, column))
    tables, world = [], embed_world_hosts(recipe, column)
    for domain in domains:
        # Vectors from the experts of different folds cannot be compared. Half of the newcomers
        # join clients on no common device, among whom they are the hardest to tell.
        others = [d for d in domains if _get_fold(d) == _get_fold(domain) and d is not domain]
        if _get_fold(domain):
            others += [d for d in others if ", device" not in d.name] * len(others)
        else:
            others += [world] * len(others)
        table = pd.concat(_simulate_domain(scorer, domain, others, rng))
        person_count = len(np.unique(domain.people))
        tables.append(
            table.assign(domain=domain.name, group=domain.group, person_count=person_count)
        )
    return pd.concat(tables, ignore_index=True).astype({"domain": "category", "group": "category"})


def _simulate_domain(
    scorer: Any, domain: Domain, others: list[Domain], rng: np.random.Generator
) -> Iterator[pd.DataFrame]:
    max_size = len(np.unique(domain.people)) - _MIN_STRANGER_COUNT
    max_sample_count = np.bincount(2 * domain.people + domain.sessions).max()
    for sample_count in range(1, max_sample_count + 1):
        cells = [(size, None) for size in GALLERY_SIZES if size <= max_size]
        cells += [(size, others) for size in _NEWCOMER_GALLERY_SIZES]
        for size, hosts in cells:
            galleries = []
            for _ in range(_NEWCOMERS_PER_CELL if hosts else -(-_CLIENTS_PER_CELL // size)):
                clients = _draw_clients(domain, 1 if hosts else size, sample_count, rng)
                cohort = []
                if hosts:
                    host = hosts[rng.integers(len(hosts))]
                    rows = _draw_clients(host, size - 1, sample_count, rng)
                    cohort = [host.vectors[0, own] for own in rows]
                galleries.append(_score_gallery(scorer, domain, clients, cohort, rng))
            yield pd.concat(galleries).assign(
                is_newcomer=bool(hosts), gallery_size=size, sample_count=sample_count
            )


def _draw_clients(
    domain: Domain, count: int, sample_count: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return the enrolment rows of random people, each from one of their sessions."""
    is_usable, clients = ~np.isnan(domain.vectors[0, :, 0]), []
    for person in rng.permutation(np.unique(domain.people[is_usable]))[:count]:
        rows = np.flatnonzero(is_usable & (domain.people == person))
        rows = rows[domain.sessions[rows] == rng.choice(domain.sessions[rows])]
        clients.append(rng.permutation(rows)[:sample_count])
    return clients


def _score_gallery(
    scorer: Any,
    domain: Domain,
    clients: list[np.ndarray],
    cohort: list[np.ndarray],
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Enrol ``clients`` beside ``cohort``, and score their other sessions and some strangers."""
    templates = [*(domain.vectors[0, rows] for rows in clients), *cohort]
    counts, everyone = np.array(list(map(len, templates))), np.arange(len(templates))
    scorer = clone(scorer).fit(np.vstack(templates), everyone.repeat(counts))
    trials = scorer.leave_out_trials(everyone, everyone)
    cohesion = scorer.compute_cohesion(everyone)
    side_information = np.transpose(compute_side_information(*trials, counts, cohesion))
    enrolled = [_average_known(domain.measures[0, rows]) for rows in clients]

    first_rows = np.array([rows[0] for rows in clients])
    versions, rows = np.nonzero(~np.isnan(domain.vectors[..., 0]))
    is_genuine = (domain.people[rows, None] == domain.people[first_rows]) & (
        domain.sessions[rows, None] != domain.sessions[first_rows]
    )
    is_babble = domain.has_babble & (versions == len(domain.vectors) - 1)
    is_genuine[is_babble] = False
    strangers = np.flatnonzero(is_babble | ~np.isin(domain.people[rows], domain.people[first_rows]))
    is_claimed = is_genuine.copy()
    is_claimed[rng.permutation(strangers)[:_IMPOSTOR_TRIALS_PER_CLIENT]] = True
    probes = np.flatnonzero(is_claimed.any(axis=1))
    opinions = scorer.transform(domain.vectors[versions[probes], rows[probes]])
    indices, claims = np.nonzero(is_claimed[probes])
    probes = probes[indices]
    values = [
        opinions[indices, claims],
        domain.measures[versions[probes], rows[probes]],
        np.array(enrolled)[claims],
        side_information[claims],
    ]
    measures = [f"{s}_{i}" for s in ("probe", "enrolled") for i in range(domain.measures.shape[2])]
    table = pd.DataFrame(
        np.column_stack(values).astype(np.float32),
        columns=["opinion", *measures, *SideInformation._fields],
    )
    return table.assign(
        is_genuine=is_genuine[probes, claims],
        is_degraded=versions[probes] > 0,
        is_babble=is_babble[probes],
    )


def _get_fold(domain: Domain) -> str:
    return domain.name.partition("fold ")[2][:1]


def _average_known(values: np.ndarray) -> np.ndarray:
    return np.ma.masked_invalid(values).mean(axis=0).filled(np.nan)
