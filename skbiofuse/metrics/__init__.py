"""Error rates and thresholds.

Every metric takes ``(y_true, y_score)`` and an optional ``sample_weight``, and returns rates as
fractions. There is one tie rule: a claim is accepted where its score is strictly above the
threshold, so ``-inf`` is always rejected.
"""

import lazy_loader

# The names are listed in __init__.pyi and load on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
