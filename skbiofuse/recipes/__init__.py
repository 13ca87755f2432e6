"""Ready-made Verifiers, unfitted and with every part explicit."""

from ._default import default
from ._pretrained import pretrained
from ._sanderson1999 import sanderson1999
from ._sanderson2003 import sanderson2003

__all__ = ["default", "pretrained", "sanderson1999", "sanderson2003"]
