"""Batches of robot trajectories from HDF5 files, resampled on the GPU."""

import importlib
from typing import TYPE_CHECKING

from ._errors import Error
from ._normalizer import Normalizer

__all__ = ["DLPackTensor", "Episode", "Error", "Loader", "Normalizer", "__version__", "ops"]


def __dir__() -> list[str]:
    return [name for name in __all__ if name in globals()]


try:
    importlib.import_module("._native", __name__)
except ImportError as _error:
    _reason = str(_error)
    if not TYPE_CHECKING:

        def __getattr__(name: str) -> object:
            if name not in __all__:
                raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
            raise ImportError(
                f"robocached.{name} needs the compiled extension, which cannot be loaded "
                f"({_reason}); install robocached on this machine. Normalizer works without it."
            )

else:
    from . import ops
    from ._dlpack import DLPackTensor
    from ._loader import Episode, Loader
    from ._native import version as __version__
