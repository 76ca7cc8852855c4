"""Faults that the user can fix. Each message names the cause and, where there is one, the fix."""

from collections.abc import Iterator
from contextlib import contextmanager

_IN_THE_EXTRA = {
    "h5py", "huggingface_hub", "matplotlib", "nncf", "onnx", "onnx_ir", "onnxscript", "sklearn",
    "tensorboardX", "timm", "torch",
}  # fmt: skip


class RaybodyError(Exception):
    """The command line prints these without a traceback."""


class ImageError(RaybodyError):
    """A file or array is not a usable image."""


class ImageSizeError(ImageError):
    """An image has more bytes or pixels than raybody takes."""


class OptionError(RaybodyError):
    """One option's value is wrong. A form can mark that option's field."""

    def __init__(self, message: str, option: str | None = None) -> None:
        super().__init__(message)
        self.option = option


class EvidenceError(OptionError):
    """What was given about one person does not fit together."""


class StorageError(RaybodyError):
    """A folder, bucket or object cannot be read or written."""


class BrokenLinkError(StorageError):
    """A link, or an annotation, leads to no file."""


class ArchivedError(StorageError):
    """An S3 object is in Glacier, and cannot be read until it is restored."""


class S3Error(StorageError):
    """A request to S3 failed, even after retries. A later one may succeed."""


class UnlabelledError(StorageError):
    """The models or their server failed at one image. A later run may succeed."""


class DamagedPartError(RaybodyError):
    """A Parquet file of a table is not as it was written."""


class WeightsError(RaybodyError):
    """A model cannot be had, or does not fit this version of raybody."""


class MocapError(RaybodyError):
    """A motion capture file is damaged, or uses an unknown rig."""


class BodyError(RaybodyError):
    """A body model file is unusable, or betas belong to a model that is not at hand."""


class ClipError(RaybodyError):
    """A video or its labels are damaged. Jobs skip the clip, and count it."""


class AnnotationError(RaybodyError):
    """A file of boxes, keypoints or masks is damaged, or is not in the format that it claims."""


@contextmanager
def needing_the_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if (name := str(error.name).partition(".")[0]) not in _IN_THE_EXTRA:
            raise
        raise RaybodyError(
            f"This needs {name}, which comes with raybody's extra for training and GPUs. "
            'Run: pip install "raybody[train]", or in a checkout: pip install -e ".[train]"'
        ) from error
