"""Audio, image, video and score files."""

from ._audio import load_audio, read_audio
from ._image import list_files, load_images
from ._labels import genuine_labels
from ._scores import read_scores
from ._scores_table import SCORE_FORMATS, ScoreTable
from ._scores_write import write_scores

__all__ = [
    "SCORE_FORMATS",
    "ScoreTable",
    "genuine_labels",
    "list_files",
    "load_audio",
    "load_images",
    "read_audio",
    "read_scores",
    "write_scores",
]
