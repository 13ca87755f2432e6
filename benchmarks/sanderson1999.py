"""The profile expert on real photos, and the 1999 paper's tables on virtual people."""

from collections import Counter

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw
from sklearn.pipeline import make_pipeline

from benchmarks.common import DATA, OUT, show
from skbiofuse import ChamferScorer, ProfileTransformer, UnusableCaptureError, metrics, recipes
from skbiofuse.datasets import load_people
from skbiofuse.evaluation import confidence_intervals, make_claims, with_noise
from skbiofuse.io import load_audio
from skbiofuse.profile._transformer import trace_capture

LONDON, POINTING = DATA / "london", DATA / "pointing04"
SNRS = (40, 35, 30, 25, 20, 15, 10, 5)
WEIGHTS = (1.0, 0.66, 0.5, 0.33, 0.0)
ENROLLED_VIEWS, PROBE_VIEW = ("neutral_left", "neutral_right", "smiling_right"), "smiling_left"


def list_london_photos(view):
    return sorted(LONDON.glob(f"*/{view}_profile.jpg"))


def get_person_ids(paths):
    return np.array([path.parent.name for path in paths])


def save_contact_sheet(paths, name, columns=24):
    """Draw each traced profile on its photo, and return the reason for each failure."""
    sheet, reasons = Image.new("RGB", (columns * 80, -(-len(paths) // columns) * 130)), []
    for index, path in enumerate(paths):
        tile = Image.open(path)
        try:
            points = trace_capture(path)[1].in_photo
            for x, y in zip(points.real, points.imag, strict=True):
                ImageDraw.Draw(tile).ellipse((x - 1, y - 1, x + 1, y + 1), "lime")
            x, y, size = points.real.mean(), points.imag.mean(), np.ptp(points.imag)
            tile = tile.crop((x - 0.43 * size, y - 0.7 * size, x + 0.43 * size, y + 0.7 * size))
        except UnusableCaptureError as error:
            reasons.append(error.cause)
        tile.thumbnail((80, 130))
        sheet.paste(tile, (index % columns * 80, index // columns * 130))
    sheet.save(OUT / f"{name}.png")
    return reasons


def count_profiles():
    for name, paths in {
        "london-profiles": LONDON.glob("*/*profile.jpg"),
        "pointing04-profiles": POINTING.glob("*/*profile*.jpg"),
        "london-frontal": LONDON.glob("*/*front.jpg"),
        "pointing04-frontal": POINTING.glob("*/*pan*.jpg"),
    }.items():
        paths = sorted(paths)
        reasons = save_contact_sheet(paths, name)
        most_common_reason = Counter(reasons).most_common(1)[0][0] if reasons else ""
        yield {
            "set": name,
            "photos": len(paths),
            "traced": len(paths) - len(reasons),
            "most common reason": most_common_reason,
        }


def compute_eer(expert, probes, people):
    """Return the EER in %, with a 95% interval from resampling people. Failures are rejected."""
    opinions = np.nan_to_num(expert.transform(probes), nan=-np.inf)
    actual, claimed = np.broadcast_arrays(people[:, None], expert.classes_)
    labels = (actual == claimed).ravel()
    interval = confidence_intervals(labels, opinions.ravel(), claimed.ravel(), actual.ravel())
    rates = 100 * interval.loc["eer"]
    return {"traced": f"{np.isfinite(opinions[:, 0]).sum()}/{len(people)}", **rates}


def fit_expert(paths):
    return make_pipeline(ProfileTransformer(), ChamferScorer()).fit(paths, get_person_ids(paths))


def make_photo_variants(photo):
    pixels = np.asarray(photo) / 255
    noise = np.random.default_rng(0).normal(0, 0.05, pixels.shape)
    return {
        "grey": photo.convert("L"),
        "200 x 200 pixels": photo.resize((200, 200)),
        "negative (dark wall)": 1 - pixels,
        "a quarter of the exposure": pixels / 4,
        "5% noise": (pixels + noise).clip(0, 1),
        "tilted 20 degrees": Image.fromarray(
            np.pad(np.asarray(photo), ((120, 120), (120, 120), (0, 0)), "edge")
        )
        .rotate(20, Image.Resampling.BILINEAR)
        .crop((120, 120, 795, 795)),
    }


def measure_profile_errors():
    expert = fit_expert(list_london_photos("neutral_left"))
    for view in ("smiling_left", "neutral_right"):
        row = compute_eer(
            expert, list_london_photos(view), get_person_ids(list_london_photos(view))
        )
        yield {"enrolled": "neutral_left", "probe": view, **row}

    probes = list_london_photos("smiling_left")
    traced = {}
    for path in probes:
        for change, photo in make_photo_variants(Image.open(path)).items():
            traced.setdefault(change, []).append(expert[0].transform([photo])[0])
    for change, profiles in traced.items():
        row = compute_eer(expert[-1], profiles, get_person_ids(probes))
        yield {"enrolled": "neutral_left", "probe": f"smiling_left, {change}", **row}

    first, second = (sorted(POINTING.glob(f"*/series{n}_profile*.jpg")) for n in (1, 2))
    usable = np.array(first)[ProfileTransformer().transform(first).lengths > 0]
    row = compute_eer(fit_expert(usable), second, get_person_ids(second))
    yield {"enrolled": "pointing04 series 1", "probe": "series 2", **row}


def make_virtual_claims(pairing):
    """Pair the 40 voices with 40 London faces; return the training claims, then each SNR's.

    As in the paper, three samples train (each joins two sentences) and a later one tests.
    """
    voices = load_people(DATA / "people" / "manifest.csv")
    names, is_first_session = (
        np.unique(voices.target),
        (voices.data["session"].astype(int) == 1).to_numpy(),
    )
    face_slice = slice(pairing * len(names), (pairing + 1) * len(names))
    rows = []
    for index, name in enumerate(names):
        clips = list(
            map(load_audio, voices.data["audio"][is_first_session & (voices.target == name)])
        )
        for n, view in enumerate(ENROLLED_VIEWS):
            audio = np.concatenate(clips[2 * n : 2 * n + 2])
            rows.append({"audio": audio, "profile": list_london_photos(view)[face_slice][index]})
    verifier = recipes.sanderson1999().fit(rows, np.repeat(names, len(ENROLLED_VIEWS)))

    probes, people = voices.data[~is_first_session], voices.target[~is_first_session]
    profile = verifier.experts_["profile"].transform(list_london_photos(PROBE_VIEW)[face_slice])
    claims = {}
    for snr in (np.inf, *SNRS):
        noisy = probes if snr == np.inf else with_noise(probes, "white", snr)
        speech = verifier.experts_["speech"].transform(noisy["audio"])
        opinions = {"profile": profile[names.searchsorted(people)], "speech": speech}
        claims[snr] = make_claims(opinions, people, names)
    return verifier.trials_, claims


def measure_fusion_errors():
    for pairing in (0, 1):
        training, claims = make_virtual_claims(pairing)
        for weight in WEIGHTS:
            fusion = recipes.sanderson1999(weight).fusion.fit(*training)
            for snr, (rows, labels) in claims.items():
                scores = fusion.decision_function(rows)
                yield {
                    "w": weight,
                    "SNR": snr,
                    "SR": 100 * metrics.success_rate(labels, scores),
                    "FR at FA=1%": 100 * metrics.frr_at_far(labels, scores, far=0.01),
                    "EER": 100 * metrics.eer(labels, scores),
                    "TE, fixed threshold": 100 * metrics.total_error(labels, scores),
                }


if __name__ == "__main__":
    OUT.mkdir(exist_ok=True)
    show(count_profiles(), f"Profiles found (contact sheets in {OUT})")
    show(measure_profile_errors(), "The profile expert's EER (%)")
    table = pd.DataFrame(measure_fusion_errors()).groupby(["w", "SNR"], sort=False).mean()
    print("\nVirtual people: a voice with someone else's face; mean of two pairings, in %.")
    print("As in the paper, SR, FR and EER retune the threshold on each row's own test claims.")
    show(table.xs(np.inf, level="SNR"), "Table 1: clean speech, by the profile's weight w")
    for index, weight in enumerate((0.0, 0.33, 0.5), 2):
        show(table.loc[weight].drop(np.inf), f"Table {index}: w = {weight}, white noise")
