"""Synthetic people, for demonstrations and tests."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import Bunch, check_random_state, check_scalar

from ..base import MODALITIES, check_modalities
from ._samples import to_bunch
from ._synthetic_face import draw_face
from ._synthetic_profile import draw_profile
from ._synthetic_voice import draw_voice

_GENERATORS: dict[str, Callable[[int, int, int], np.ndarray]] = {
    "audio": draw_voice,
    "face": draw_face,
    "profile": draw_profile,
}


def make_people(
    n_people: int = 12,
    n_samples: int = 6,
    n_sessions: int = 2,
    modalities: str | Sequence[str] = ("audio", "face"),
    random_state: Any = 0,
) -> Bunch:
    """Generate voices and faces of people who do not exist.

    Voice, microphone, appearance and lighting change between sessions, so each expert makes errors
    that fusion can correct. Error rates on these people say nothing about real ones.

    Parameters
    ----------
    n_people : int, default=12
        People, named ``p01``, ``p02``, ... Asking for more leaves the first ones as they were.
    n_samples : int, default=6
        Samples a person, shared evenly between the sessions; earlier ones take the remainder.
    n_sessions : int, default=2
        Sessions, numbered from 1.
    modalities : str or sequence of {"audio", "face", "profile"}, default=("audio", "face")
        What to draw: 2.5 s of float32 audio at 16 kHz, a 64 by 64 close crop, a side view.
    random_state : int, RandomState or None, default=0
        Another seed gives other people.

    Returns
    -------
    Bunch
        ``data`` is a DataFrame with ``session`` and a column of arrays per modality, a row per
        sample, person by person. ``target`` names each row's person.

    Examples
    --------
    >>> people = make_people(n_people=2, n_samples=3)
    >>> people.data["session"].tolist(), people.data["face"][0].shape
    ([1, 1, 2, 1, 1, 2], (64, 64))
    """
    for name, count in dict(n_people=n_people, n_samples=n_samples, n_sessions=n_sessions).items():
        check_scalar(count, name, Integral, min_val=1)
    modalities = check_modalities(modalities)
    root_seed = check_random_state(random_state).randint(2**31)
    samples = []
    for person in range(1, n_people + 1):
        for number in range(n_samples):
            session = 1 + number * min(n_sessions, n_samples) // n_samples
            sample: dict[str, Any] = {"person": f"p{person:02}", "session": session}
            for modality in modalities:
                key = (list(MODALITIES).index(modality), person, session, number)
                sample[modality] = _GENERATORS[modality](
                    *(_derive_seed(root_seed, key[:n]) for n in (2, 3, 4))
                )
            samples.append(sample)
    return to_bunch(samples)


def _derive_seed(root_seed: int, key: tuple[int, ...]) -> int:
    return int(np.random.SeedSequence(root_seed, spawn_key=key).generate_state(1)[0])
