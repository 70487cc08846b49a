from collections.abc import Callable
from typing import TypeAlias

# Takes a batch's size. Gives an address for each tensor, and the CUDA stream to copy in.
_Allocate: TypeAlias = Callable[[int], tuple[list[int], int]]
_Tensor: TypeAlias = tuple[str, int, int, tuple[int, ...]]  # name, DLPack code, bits, shape
_Episode: TypeAlias = tuple[int, bytes, bytes, int, int, bytes | None]

version: str

class Client:
    def __new__(
        cls,
        spec_path: bytes | None,
        spec_text: bytes | None,
        batch_size: int,
        shuffle: bool,
        drop_last: bool,
        seed: int,
        rank: int,
        world: int,
        device: int,
        timeout_ms: int,
        endpoint: bytes | None,
        daemon: bytes | None,
        key: bytes | None,
        server_key: bytes | None,
        augment: int,  # -1 unless it is given
        stats_path: bytes | None,
        stats_text: bytes | None,
        progress: Callable[[int, int], None] | None,
    ) -> Client: ...
    # Samples, batches, tensors, episodes and warnings.
    def describe(self) -> tuple[int, int, list[_Tensor], list[_Episode], list[bytes]]: ...
    # Raises if the loader cannot be used now, as every call but save, undo and close does.
    def check(self) -> None: ...
    # False at the end of an epoch. Each call has a ticket of its own, from 1.
    def next(self, allocate: _Allocate, ticket: int, /) -> bool: ...
    # Goes back to where that call of `next` started, if it is the last that did start.
    def undo(self, ticket: int, /) -> bool: ...
    # `frames` is the address of `count` pairs of int64.
    def get(self, frames: int, count: int, allocate: _Allocate, /) -> bool: ...
    def stats(self, progress: Callable[[int, int], None] | None, /) -> str: ...
    def save(self) -> str: ...
    def load(self, state: bytes, /) -> None: ...
    def set_epoch(self, epoch: int, /) -> None: ...
    def close(self) -> None: ...

# -1 asks the launcher's environment.
def resolve_ranks(rank: int, world: int, /) -> tuple[int, int]: ...
def capsule(
    owner: object,
    address: int,
    device: tuple[int, int],
    code: int,
    bits: int,
    shape: tuple[int, ...],
    /,
) -> object: ...

# A CUDA ordinal, or -1 for the CPU.
def open_backend(device: int, /) -> object: ...
def resample(
    backend: object,
    stream: int,
    kernel: str,
    addresses: tuple[int, ...],  # data, source times, target times, result
    sizes: tuple[int, int, int, int],  # B, S, T, D
    dtype: str,
    time_dtype: str,
    /,
) -> None: ...

# kernels/ops/job.h gives the meanings. An operand is an address, then the strides of its rows and,
# in attention, of its heads and items.
def run_op(
    backend: object,
    stream: int,
    op: str,
    dtype: str,
    rows: int,
    width: int,
    x: tuple[int, ...],
    out: tuple[int, ...],
    /,
    *,
    depth: int = ...,
    other: tuple[int, ...] = ...,
    other_rows: int = ...,
    weight: int = ...,
    bias: int = ...,
    number: float = ...,
    activation: str = ...,
    items: int = ...,
    heads: int = ...,
    key_count: int = ...,
    keys: tuple[int, ...] = ...,
    values: tuple[int, ...] = ...,
    is_pad: int = ...,
    scratch: int = ...,
    scratch_bytes: int = ...,
) -> None: ...
