"""Pretrained detectors and embedders: the built-in networks, ONNX models or any function."""

from ._base import Embedder, fitted_embedders, relocate_weights
from ._callable import CallableEmbedder
from ._campplus import CAMPlusPlusEmbedder
from ._degrade import PhotoDegrader
from ._dlib import DlibFaceEmbedder
from ._faces import AlignedFaceInput, PhotoInput
from ._minifasnet import MiniFASNetDetector
from ._onnx import OnnxEmbedder
from ._published import fetch_weights
from ._speech import LogMelInput, WaveformInput
from ._yunet import Detections, YuNetDetector

__all__ = [
    "AlignedFaceInput",
    "CAMPlusPlusEmbedder",
    "CallableEmbedder",
    "Detections",
    "DlibFaceEmbedder",
    "Embedder",
    "LogMelInput",
    "MiniFASNetDetector",
    "OnnxEmbedder",
    "PhotoDegrader",
    "PhotoInput",
    "WaveformInput",
    "YuNetDetector",
    "fetch_weights",
    "fitted_embedders",
    "relocate_weights",
]
