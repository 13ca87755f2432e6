import pickle
import zipfile

import numpy as np
import pytest

from skbiofuse import InputError
from skbiofuse.neural._checkpoint import read_state_dict


def write_checkpoint(path, pickled):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("archive/data.pkl", pickled)
        archive.writestr("archive/data/0", np.arange(7, dtype="<f4").tobytes())
    return path


def pickle_tensor(offset, shape, strides):
    """Pickle ``{"w": tensor}`` with the opcodes that ``torch.save`` uses."""
    storage = b"(Vstorage\nctorch\nFloatStorage\nV0\nVcpu\nK\x07tQ"
    layout = b"K%c(K%cK%ct(K%cK%ct" % (offset, *shape, *strides)
    return b"}Vw\nctorch._utils\n_rebuild_tensor_v2\n(" + storage + layout + b"\x89tRs."


def test_a_tensor_has_its_offset_and_strides(tmp_path):
    path = write_checkpoint(tmp_path / "net.pt", pickle_tensor(1, (3, 2), (1, 3)))
    assert read_state_dict(path)["w"].tolist() == [[1, 4], [2, 5], [3, 6]]


def test_a_tensor_cannot_reach_outside_its_storage(tmp_path):
    path = write_checkpoint(tmp_path / "net.pt", pickle_tensor(1, (3, 2), (200, 3)))
    with pytest.raises(InputError, match=r"net\.pt: not a PyTorch state dict"):
        read_state_dict(path)


def test_no_other_function_is_called(tmp_path, capsys):
    class Greeting:
        def __reduce__(self):
            return print, ("called",)

    with pytest.raises(InputError, match=r"builtins\.print, which is not allowed"):
        read_state_dict(write_checkpoint(tmp_path / "net.pt", pickle.dumps(Greeting())))
    assert not capsys.readouterr().out


@pytest.mark.parametrize("length", [0, 10, 5000, -1])
def test_a_truncated_legacy_file_is_refused(weights_dir, tmp_path, length):
    content = (weights_dir / "2.7_80x80_MiniFASNetV2.pth").read_bytes()
    (path := tmp_path / "net.pth").write_bytes(content[:length])
    with pytest.raises(InputError, match=r"net\.pth: not a PyTorch state dict"):
        read_state_dict(path)


def test_a_legacy_file_calls_no_other_function(tmp_path, capsys):
    (path := tmp_path / "net.pth").write_bytes(b"cbuiltins\nprint\n(Vcalled\ntR.")
    with pytest.raises(InputError, match=r"builtins\.print, which is not allowed"):
        read_state_dict(path)
    assert not capsys.readouterr().out
