"""raybody turns photos of people into 3D bodies."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from raybody.reconstruct import Reconstructor

__all__ = ["Reconstructor"]


def __getattr__(name: str) -> Any:
    # On demand, so that `raybody --help` and training workers do not load the pipeline.
    if name == "Reconstructor":
        from raybody.reconstruct import Reconstructor

        return Reconstructor
    raise AttributeError(f"module 'raybody' has no attribute {name!r}")
