from ._formatting import describe_study as describe_study
from ._study import write_study_report as write_study_report
from ._sweep import write_sweep_report as write_sweep_report
