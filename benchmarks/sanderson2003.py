"""The comparison of Sanderson and Paliwal (2003) on the people protocol.

The experts score each of the 19 conditions once, and every decision stage reuses those opinions.
Tables go to the terminal; the figures and a CSV of all rates go to benchmarks/out.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from benchmarks import people
from benchmarks.common import DATA, OUT, show
from skbiofuse import RuleFuser, evaluation, metrics, plotting, recipes

NOISES = {Path(noise).stem: noise for noise in people.NOISES}
SNRS = (28, 20, 12, 4, -2, -8)
CLEAN, LOWEST_SNR = ("clean", np.inf), ("white", -8)
N_SEEDS = 5
TARGET_MEAN_TE = 10.7

EXPERTS, FUSERS = ["face", "speech"], ["fixed", "adaptive", "piecewise"]
STAGES = {  # name: the recipe's fusion, and changes to its fuser
    "face": ("fixed", {"weights": (1, 0)}),
    "speech": ("fixed", {"weights": (0, 1)}),
    **{name: (name, {}) for name in FUSERS},
    "adaptive, one threshold": ("adaptive", {"threshold": "fixed"}),
    **{f"simplex {n}": ("piecewise", {"method": "paper", "max_iter": n}) for n in (40, 200)},
}


def fit_stages(rows, labels):
    """Fit each decision stage, and return its threshold as Verifier(target_far="eer") sets it."""
    stages = {}
    for name, (fusion, changes) in STAGES.items():
        stage = recipes.sanderson2003(fusion).fusion.set_params(mapper__quality=2)
        stage["fuser"].set_params(quality=2, **changes)  # all are given the adaptive recipe's rows
        scores = stage.fit(rows, labels).decision_function(rows)
        stages[name] = stage, metrics.eer_threshold(labels, scores)
    return stages


def compute_margins(stages, opinions):
    """Return each (system, noise, SNR)'s scores less the threshold; -inf for a failed capture."""
    return {
        (name, *condition): np.where(
            rows[EXPERTS].isna().any(axis=1), -np.inf, stage.decision_function(rows) - threshold
        )
        for name, (stage, threshold) in stages.items()
        for condition, rows in opinions.items()
    }


def compute_rates(margins, labels, mask=slice(None)):
    measures = (metrics.far, metrics.frr, metrics.total_error)
    return pd.DataFrame(
        [
            (*key, *(measure(labels[mask], scores[mask]) for measure in measures))
            for key, scores in margins.items()
        ],
        columns=["system", "noise", "snr", "far", "frr", "total_error"],
    )


def tabulate_total_errors(sweep):
    """Return TE in percent, a row per condition and a column per system."""
    return 100 * sweep.pivot_table("total_error", ["noise", "snr"], "system", sort=False)


def summarize_systems(margins, claims):
    """Return each system's mean TE, with its interval and its paired difference from piecewise."""
    errors = tabulate_total_errors(compute_rates(margins, claims["genuine"]))
    repeated = pd.concat([claims] * len(errors))
    labels, names = repeated["genuine"], (repeated["claimed"], repeated["actual"])
    pooled = {name: np.concatenate([margins[name, *c] for c in errors.index]) for name in errors}
    other_day = compute_rates(margins, claims["genuine"], claims["actual"].isin(people.ANOTHER_DAY))
    table = pd.DataFrame(
        {"mean": errors.mean(), "other-day voices": tabulate_total_errors(other_day).mean()}
    )
    for name, scores in pooled.items():
        intervals = evaluation.confidence_intervals(labels, scores, *names, n_resamples=400)
        table.loc[name, "95% interval"] = format_interval(intervals)
        if name in ("face", "fixed", "adaptive"):
            paired = evaluation.compare_systems(
                labels, scores, pooled["piecewise"], *names, n_resamples=400
            )
            table.loc[name, "less piecewise"] = format_interval(paired)
    return table.assign(worst=errors.max())


def format_interval(table):
    return "{:.1f} to {:.1f}".format(*100 * table.loc["total_error", ["low", "high"]])


def check_findings(errors):
    """Return the two sides of each of the paper's findings, as mean TE over its conditions."""
    noise, snr = (errors.index.get_level_values(level) for level in ("noise", "snr"))
    white, room = ((noise == name) & (snr <= 0) for name in ("white", "operations-room"))
    rows = [
        ("clean: fixed beats piecewise", noise == "clean", "fixed", "piecewise"),
        ("clean: adaptive beats piecewise", noise == "clean", "adaptive", "piecewise"),
        ("loud white: piecewise beats fixed", white, "piecewise", "fixed"),
        ("loud room: piecewise beats fixed", room, "piecewise", "fixed"),
        ("loud white: adaptive matches piecewise", white, "adaptive", "piecewise"),
        ("loud room: piecewise beats adaptive", room, "piecewise", "adaptive"),
        ("loud room: adaptive matches fixed", room, "adaptive", "fixed"),
    ]
    for finding, conditions, one, other in rows:
        first, second = errors.loc[conditions, [one, other]].mean()
        holds = abs(first - second) <= 3 if "matches" in finding else first < second
        yield {"finding": finding, "first": first, "second": second, "holds": holds}


def draw_figures(stages, opinions, labels, sweep, title):
    """Draw the counterparts of the paper's figures 2, 3, 6, 7 and 8, and a third noise."""
    figure, axes = plt.subplots(2, 3, figsize=(15, 9), layout="constrained")
    figure.suptitle(title)
    stage, threshold = stages["piecewise"]
    scatters = {"Figure 2: clean": CLEAN, "Figure 3: white noise at -8 dB": LOWEST_SNR}
    for ax, (name, condition) in zip(axes[0], scatters.items(), strict=False):
        mapped = stage["mapper"].transform(opinions[condition])
        plotting.OpinionDisplay.from_estimator(
            stage["fuser"], mapped, labels, threshold=threshold, ax=ax
        )
        ax.set(title=name, xlabel="face opinion", ylabel="speech opinion")
    single_experts = sweep[sweep["system"].isin(EXPERTS) & (sweep["noise"] != "coffee-shop")]
    plotting.NoiseSweepDisplay.from_sweep(single_experts, ax=axes[0, 2])
    axes[0, 2].set_title("Figure 6: each expert alone")
    fused = sweep[sweep["system"].isin(FUSERS)]
    for ax, noise, name in zip(axes[1], NOISES, ("Figure 7: ", "Figure 8: ", ""), strict=True):
        plotting.NoiseSweepDisplay.from_sweep(fused, noise=noise, ax=ax)
        ax.set_title(f"{name}{noise} noise")
    return figure


def check_targets(verifiers, opinions, labels):
    """Test each seed against the targets. A seed changes the folds, and not the final experts."""
    for seed, verifier in enumerate(verifiers):
        errors = tabulate_total_errors(
            compute_rates(compute_margins(fit_stages(*verifier.trials_), opinions), labels)
        )
        means, at_lowest_snr = errors[FUSERS].mean(), errors.loc[LOWEST_SNR, FUSERS]
        met = (means[1:] <= TARGET_MEAN_TE).all() and (
            at_lowest_snr[1:] < at_lowest_snr["fixed"]
        ).all()
        yield {
            "seed": seed,
            **means.add_prefix("mean "),
            **at_lowest_snr.add_prefix("-8 dB "),
            "met": met,
        }


def compute_sasv_sum_eer():
    table = pd.read_csv(DATA / "scores" / "sasv-dev.csv")
    scores, genuine = table[["asv_score", "cm_score"]], table["sasv_label"] == 1
    fused = RuleFuser("sum").fit(scores, genuine).decision_function(scores)
    return metrics.eer(genuine, fused)


def main():
    enrolment, (probes, actual) = people.load()
    verifiers = [
        recipes.sanderson2003("adaptive").set_params(random_state=seed).fit(*enrolment)
        for seed in range(N_SEEDS)
    ]
    verifier = verifiers[0]
    clean, labels = verifier.trials(probes, actual)
    opinions = {CLEAN: clean} | {
        (name, snr): verifier.trials(evaluation.with_noise(probes, noise, snr), actual)[0]
        for name, noise in NOISES.items()
        for snr in SNRS
    }
    claims = pd.MultiIndex.from_product([actual, verifier.classes_], names=["actual", "claimed"])
    claims = claims.to_frame(index=False).assign(genuine=labels)

    OUT.mkdir(exist_ok=True)
    tunings = {
        "enrolment": ("Tuned on enrolment data alone", verifier.trials_),
        "test": ("Tuned on the clean test claims, as in the paper", (clean, labels)),
    }
    for tuning, (title, trials) in tunings.items():
        stages = fit_stages(*trials)
        margins = compute_margins(stages, opinions)
        sweep = compute_rates(margins, labels)
        show(tabulate_total_errors(sweep), f"{title}: total error, %")
        show(summarize_systems(margins, claims), "Over the 19 conditions")
        show(
            check_findings(tabulate_total_errors(sweep)),
            "The paper's findings (loud is -2 and -8 dB)",
        )
        sweep.to_csv(OUT / f"sanderson2003-{tuning}.csv", index=False)
        figure = draw_figures(stages, opinions, labels, sweep, title)
        figure.savefig(OUT / f"sanderson2003-{tuning}.png", dpi=80)
    show(check_targets(verifiers, opinions, labels), "Targets, tuned on enrolment data alone")
    print(
        f"\nEER of the plain sum on sasv-dev.csv: {compute_sasv_sum_eer():.2%} (published: 13.87%)"
    )


if __name__ == "__main__":
    main()
