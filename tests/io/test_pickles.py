import io
import os
import pickle

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from raybody.io.pickles import read_npz, read_pickle

ARRAY = np.arange(12, dtype=">f4").reshape(3, 4)
FIELDS = {
    "c": ARRAY,
    "f": np.asfortranarray(ARRAY),
    "one": np.int64(7),
    "text": "é",
    "none": ARRAY[:0],
}


@pytest.mark.parametrize("protocol", range(6))
def test_arrays_survive_every_protocol(protocol):
    sparse = {
        kind: getattr(scipy.sparse, f"{kind}_matrix")(np.eye(3, 4)) for kind in ("csc", "coo")
    }
    fields = read_pickle(pickle.dumps(FIELDS | sparse, protocol))
    assert all(np.array_equal(fields[name], value) for name, value in FIELDS.items())
    assert all(np.array_equal(fields[kind], np.eye(3, 4)) for kind in sparse)


def test_code_is_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(ValueError, match="mkdir, which is code"):
        read_pickle(pickle.dumps({"betas": Trap()}))
    np.savez(file := io.BytesIO(), betas=np.array(Trap(), object))
    with pytest.raises(ValueError, match="mkdir, which is code"):
        read_npz(file.getvalue())
    assert not (tmp_path / "ran").exists()


def test_npz_with_a_pickled_dictionary():
    np.savez_compressed(file := io.BytesIO(), plain=ARRAY.T, nested={"a": {"b": [ARRAY]}})
    fields = read_npz(file.getvalue())
    assert np.array_equal(fields["plain"], ARRAY.T)
    assert np.array_equal(fields["nested"]["a"]["b"][0], ARRAY)


@given(st.integers(0, len(pickle.dumps(FIELDS, 2)) - 1))
def test_a_pickle_cut_anywhere_is_refused(length):
    with pytest.raises(ValueError):
        read_pickle(pickle.dumps(FIELDS, 2)[:length])
