"""Posed vertices from `smplx`. Its licence is non-commercial, so only this file imports it."""

import contextlib
import io
from functools import cache

import numpy as np
import smplx
import torch
from jaxtyping import Float

from raybody.body.files import body_to_npz
from raybody.body.model import BodyModel


def posed_vertices(body: BodyModel, parameters: dict[str, np.ndarray]) -> Float[np.ndarray, "n 3"]:
    with torch.inference_mode():
        tensors = {name: torch.from_numpy(values) for name, values in parameters.items()}
        return _model(body)(**tensors).vertices[0].numpy()


@cache
def _model(body: BodyModel) -> smplx.SMPL:
    arrays = np.load(io.BytesIO(body_to_npz(body)))
    with contextlib.redirect_stdout(io.StringIO()):  # it warns that there are only ten betas
        return smplx.SMPL("", data_struct=smplx.utils.Struct(**arrays))
