"""dlib and CAM++ as an engineer would call them: the peers of the embedders.

They read their weights from the folder that SKBIOFUSE_WEIGHTS names.
"""

import os
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
from PIL import Image

WEIGHTS = Path(os.environ.get("SKBIOFUSE_WEIGHTS") or Path(__file__).parents[1] / ".weights")
CAMPPLUS = WEIGHTS / "campplus_cn_en_common.pt"
NEEDS = "dlib, Resemblyzer and their weights; see docs/results/neural.md"


@cache
def _dlib():
    import dlib

    return (
        dlib,
        dlib.get_frontal_face_detector(),
        dlib.shape_predictor(str(WEIGHTS / "shape_predictor_5_face_landmarks.dat")),
        dlib.face_recognition_model_v1(str(WEIGHTS / "dlib_face_recognition_resnet_model_v1.dat")),
    )


def dlib_vector(image):
    """The descriptor of the largest face in an RGB image, or of all of it where none is seen."""
    dlib, detector, landmarks, network = _dlib()
    whole = dlib.rectangle(0, 0, image.shape[1], image.shape[0])
    box = max(detector(image, 0) or detector(image, 1) or [whole], key=lambda box: box.area())
    return np.array(network.compute_face_descriptor(image, landmarks(image, box)))


def read_image(path):
    return np.asarray(Image.open(path).convert("RGB"))


def kaldi_energies(samples):
    """CAM++'s input for 16 kHz samples, of shape (frames, 80), from kaldi-native-fbank."""
    import kaldi_native_fbank

    options = kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither, options.mel_opts.num_bins = 0, 80
    bank = kaldi_native_fbank.OnlineFbank(options)
    bank.accept_waveform(16000, samples.tolist())
    energies = np.array([bank.get_frame(n) for n in range(bank.num_frames_ready)], np.float32)
    return energies - energies.mean(axis=0)


@cache
def campplus(runtime):
    """The function from energies to a vector. "onnx" borrows our graph, and needs no PyTorch."""
    if runtime == "torch":
        from .torch_campplus import TorchCAMPlusPlus

        return TorchCAMPlusPlus(CAMPPLUS)
    from skbiofuse.neural._campplus_graph import build_campplus

    network = build_campplus(CAMPPLUS)
    return lambda energies: network(energies.T).ravel()


def campplus_vector(audio, runtime="torch"):
    """The embedding of a 16 kHz mono file or array."""
    samples = audio if isinstance(audio, np.ndarray) else soundfile.read(audio, dtype="float32")[0]
    return campplus(runtime)(kaldi_energies(samples))


def plain_script(audio, face, runtime="torch"):
    """The plain dlib + CAM++ script: a sample's voice and face vectors, of unit length.

    ``audio`` and ``face`` are files or arrays. Both runtimes give the same vectors.
    """
    image = face if isinstance(face, np.ndarray) else read_image(face)
    vectors = campplus_vector(audio, runtime), dlib_vector(image)
    return [vector / np.linalg.norm(vector) for vector in vectors]
