"""Face front ends, descriptors, degradations and quality."""

from ._aligner import FaceAligner
from ._count import FaceCountMixin, count_comparable_boxes
from ._cropper import FaceCropper, find_face
from ._dct import DCTBlockTransformer
from ._degrade import FaceDegrader, relight
from ._descriptor import FaceHOGTransformer
from ._eigenface import EigenfaceTransformer
from ._occlusion import EyeVisibilityTransformer
from ._pixels import Box, check_size, cut
from ._quality import FaceQualityTransformer
from ._whitener import RegionWhitener

__all__ = [
    "Box",
    "DCTBlockTransformer",
    "EigenfaceTransformer",
    "EyeVisibilityTransformer",
    "FaceAligner",
    "FaceCountMixin",
    "FaceCropper",
    "FaceDegrader",
    "FaceHOGTransformer",
    "FaceQualityTransformer",
    "RegionWhitener",
    "check_size",
    "count_comparable_boxes",
    "cut",
    "find_face",
    "relight",
]
