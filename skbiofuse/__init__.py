"""Face and voice person verification that holds up in noise, as scikit-learn estimators."""

import lazy_loader

# The names are listed in __init__.pyi and load on first use, so `skbiofuse --help` is instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.3.0"
__all__.remove("io")  # `from skbiofuse import *` must not hide the standard library's io
