"""Face profiles from side-view photos."""

from ._generic import LANDMARKS, curve_through
from ._trace import Trace
from ._transformer import ProfileTransformer, trace_capture

__all__ = ["LANDMARKS", "ProfileTransformer", "Trace", "curve_through", "trace_capture"]
