"""scikit-learn's estimator checks, run so that they cannot pass by being skipped."""

from sklearn.utils.estimator_checks import check_estimator


def assert_conforms(estimator, expected_failures=None):
    """Run every check. An expected failure (check name: reason) must really fail."""
    expected_failures = expected_failures or {}
    results = check_estimator(
        estimator, expected_failed_checks=expected_failures, on_fail=None, on_skip=None
    )
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert not failed, "\n".join(f"{name}: {error!r}" for name, error in failed.items())
    assert {r["check_name"] for r in results if r["status"] == "xfail"} == set(expected_failures)
    assert sum(r["status"] in ("passed", "xfail") for r in results) >= 40
