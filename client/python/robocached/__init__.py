"""Batches of robot trajectories from HDF5 files, resampled on the GPU."""

from . import ops
from ._dlpack import DLPackTensor
from ._errors import Error
from ._loader import Episode, Loader
from ._native import version as __version__
from ._normalizer import Normalizer

__all__ = ["DLPackTensor", "Episode", "Error", "Loader", "Normalizer", "__version__", "ops"]
