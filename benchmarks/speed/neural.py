"""The built-in networks against dlib and PyTorch. Needs the weights; PyTorch is optional."""

import subprocess
import sys
from functools import partial
from importlib.util import find_spec

import numpy as np

from benchmarks import networks
from benchmarks.common import DATA, cpu_seconds, race, show
from skbiofuse import CAMPlusPlusEmbedder, DlibFaceEmbedder, recipes
from skbiofuse.io import load_audio

CLIP = DATA / "wild" / "wi001" / "1.flac"
COLD_START = """
import sys, time, numpy, skbiofuse.neural
start = time.process_time()
{}
print(time.process_time() - start)
"""


def time_matrix_products(clip):
    """Time as many float32 multiplications as CAM++ makes, in large matrix products."""
    import torch.utils.flop_counter

    with torch.utils.flop_counter.FlopCounterMode(display=False) as counter:
        networks.campplus_vector(clip)
    square = np.ones((1024, 1024), np.float32)
    return cpu_seconds(lambda: square @ square, 9) * counter.get_total_flops() / (2 * 1024**3)


def time_speech():
    embedder = CAMPlusPlusEmbedder(networks.WEIGHTS).fit([None])
    for seconds in (1, 4, 20):
        clip = np.resize(load_audio(CLIP), seconds * 16000)
        ours, peer = partial(embedder.transform, [clip]), partial(networks.campplus_vector, clip)
        np.testing.assert_allclose(np.asarray(ours())[0], peer(), atol=1e-3)
        for row in race(f"CAM++, {seconds} s of samples", ours, {"PyTorch": (peer, 2)}, repeat=9):
            yield row | {"floor_s": time_matrix_products(clip)}


def time_faces():
    embedder = DlibFaceEmbedder(networks.WEIGHTS).fit([None])
    for label, pattern in [
        ("crops of 92 x 112", "people/*/01.pgm"),
        ("photos of 250 x 250", "wild/*/4.jpg"),
        ("photos of 675 x 675", "london/*/neutral_front.jpg"),
    ]:
        paths = sorted(DATA.glob(pattern))[:5]

        def run_dlib(paths=paths):
            return [networks.dlib_vector(networks.read_image(path)) for path in paths]

        ours = partial(embedder.transform, paths)
        yield from race(f"face vectors, 5 {label}", ours, {"dlib": (run_dlib, 1)})


def time_verify():
    """Time a warm ``verify`` among ten clients, against a script that only embeds the sample."""

    def list_samples(index):
        stems = [DATA / "wild" / f"wi{person:03}" / str(index) for person in range(1, 11)]
        return [{"audio": f"{stem}.flac", "face": f"{stem}.jpg"} for stem in stems]

    verifier = recipes.pretrained(weights=networks.WEIGHTS).fit(list_samples(1), list(range(10)))
    probes = list_samples(4)
    yield from race(
        "pretrained verify, 10 calls",
        lambda: [verifier.verify([probe], [person]) for person, probe in enumerate(probes)],
        {
            "dlib + CAM++ on ONNX Runtime": (
                lambda: [networks.plain_script(**probe, runtime="onnx") for probe in probes],
                2.5,
            )
        },
        repeat=5,
    )


def time_cold_start():
    """Time the first clip in a new process, with the imports that only the network needs."""
    ours, peer = (
        float(subprocess.check_output([sys.executable, "-c", COLD_START.format(code), CLIP]))
        for code in (
            f"skbiofuse.CAMPlusPlusEmbedder({str(networks.WEIGHTS)!r}).transform(sys.argv[1:])",
            "from benchmarks import networks; networks.campplus_vector(sys.argv[1])",
        )
    )
    times = {"ours_s": ours, "peer_s": peer, "ratio": peer / ours, "target": 1}
    yield {"work": "CAM++, first clip in a process", "peer": "PyTorch", **times}


def measure():
    yield from time_faces()
    yield from time_verify()
    if find_spec("torch"):
        yield from time_speech()
        yield from time_cold_start()


if __name__ == "__main__":
    show(measure())
