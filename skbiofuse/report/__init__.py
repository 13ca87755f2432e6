"""Results in words, and as one self-contained HTML page."""

from ._study import write_study_report
from ._sweep import write_sweep_report
from ._wording import describe_study

__all__ = ["describe_study", "write_study_report", "write_sweep_report"]
