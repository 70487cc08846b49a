import contextlib
import functools
import itertools
import json
import math
import numbers
import operator
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NoReturn, SupportsIndex, TypedDict

import numpy as np

from . import _native
from ._dlpack import Form
from ._errors import Error, WrongTypeError, WrongValueError
from ._frameworks import FRAMEWORKS, Destination
from ._progress import progress_bar
from ._spec import is_mapping, name_places, to_json

DAEMON = Path(__file__).with_name("robocached-daemon")
_INT32_MAX = 2**31 - 1
_MAX_BATCH_SIZE = 2**20

_PEEKED = (
    "the last loop was left after one batch, so this one starts elsewhere. Unless every rank "
    "did the same, their samples now overlap; call set_epoch, or look at samples with get"
)

_IN_WORKER = (
    "each worker of a DataLoader would give every batch. Loop over the Loader itself, which "
    "already prepares batches in parallel, or use num_workers=0. Or open a Loader in each worker, "
    "with rank=RANK * num_workers + worker_id and world=WORLD * num_workers"
)

Batch = dict[str, Any]


class Episode(TypedDict):
    dataset: int  # its entry in the spec's `data`
    file: str
    name: str
    length: int  # its anchors
    samples: int  # those that skip_first and skip_last leave
    task: str | None


def _integer(name: str, value: SupportsIndex, least: int, most: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise WrongTypeError(f"{name} must be an integer, not {value!r}") from None
    if not least <= number <= most:
        raise WrongValueError(f"{name} must be from {least} to {most}, not {number}")
    return number


def _flag(name: str, value: object) -> bool:
    """A text such as "false" would count as true."""
    if not isinstance(value, numbers.Integral | np.bool_) or value not in (0, 1):
        raise WrongTypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def _c_text(name: str, value: object) -> bytes:
    if not isinstance(value, str | os.PathLike):
        raise WrongTypeError(f"{name} cannot be of type {type(value).__name__}")
    if b"\0" in (text := os.fsencode(value)):
        raise WrongValueError(f"{name} holds a NUL character")
    return text


def _c_path(name: str, value: object) -> bytes:
    path = os.path.expanduser(_c_text(name, value))
    return path if not path or os.path.isabs(path) else os.path.join(os.getcwdb(), path)


def _milliseconds(timeout: float | None) -> int:
    if timeout is not None and not (isinstance(timeout, numbers.Real) and timeout > 0):
        raise WrongValueError(f"timeout must be a positive number of seconds, not {timeout!r}")
    return -1 if timeout is None else math.ceil(min(timeout * 1000, _INT32_MAX))


def _resolve_ranks(rank: int | None, world: int | None) -> tuple[int, int]:
    """Processes from torch.multiprocessing.spawn have a group, but no launcher's variables."""
    rank = -1 if rank is None else _integer("rank", rank, 0, _INT32_MAX)
    world = -1 if world is None else _integer("world", world, 1, _INT32_MAX)
    group = sys.modules.get("torch.distributed")
    if (
        group
        and group.is_available()
        and group.is_initialized()
        and world in (-1, group.get_world_size())
    ):
        rank, world = group.get_rank() if rank < 0 else rank, group.get_world_size()
    return _native.resolve_ranks(rank, world)


def _torch_worker() -> tuple[int, int] | None:
    """This process's number among the workers of a DataLoader, and theirs."""
    data = sys.modules.get("torch.utils.data")
    worker = data and data.get_worker_info()
    return (worker.id, worker.num_workers) if worker else None


def _divides_work(rank: int, world: int) -> bool:
    """Whether these can give each worker its own share, counting workers first or ranks first."""
    number, count = _torch_worker() or (-1, 1)
    return world % count == 0 and number in (rank % count, rank // (world // count))


def _readable(text: bytes) -> str:
    return text.decode(errors="backslashreplace")


class Loader:
    """Batches of a spec's outputs, as dicts of tensors. Each loop over it is one epoch.

    Args:
        spec: The path of a YAML or JSON file, or a dict.
        batch_size: For each rank.
        shuffle: Otherwise the order is by episode, then by anchor.
        seed: Of the order. Give every rank the same.
        drop_last: Leave out an epoch's last step if it is not whole.
        rank, world: By default those of torch.distributed, torchrun or Slurm, else 0 and 1.
        device: Such as "cuda:0". None means host memory.
        framework: Whose tensors the batches hold.
        endpoint: A daemon's. By default the user's own for that device, started if need be.
        timeout: Seconds of the daemon's silence or absence before a wait fails. None never does.
        key, server_key: For a daemon with keys, this client's .key file and the daemon's .pub
            file. On tcp they are by default RC_KEY and RC_SERVER_KEY.
        augment: Whether the random stages run. By default they do, except under validation.
        stats: What `stats()` gives, or a statistics file, in place of any that the spec names.

    A tensor stays valid for as long as it is referenced. If the daemon dies, the loader goes on
    with its successor. Faults raise `robocached.Error`.
    """

    __module__ = "robocached"

    def __init__(
        self,
        spec: str | os.PathLike[str] | Mapping[str, Any],
        batch_size: int,
        *,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
        rank: int | None = None,
        world: int | None = None,
        device: object = None,
        framework: Literal["torch", "numpy", "jax", "dlpack"] = "torch",
        endpoint: str | None = None,
        timeout: float | None = 60,
        key: str | os.PathLike[str] | None = None,
        server_key: str | os.PathLike[str] | None = None,
        augment: bool | None = None,
        stats: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(framework, str) or framework not in FRAMEWORKS:
            raise WrongValueError(f"framework must be one of {list(FRAMEWORKS)}, not {framework!r}")
        self._batch_size = _integer("batch_size", batch_size, 1, _MAX_BATCH_SIZE)
        self._rank, self._world = _resolve_ranks(rank, world)
        is_divided = rank is not None and world is not None and _divides_work(rank, world)
        self._own_worker = os.getpid() if is_divided else None
        self._framework = FRAMEWORKS[framework](device)
        self._text = to_json("spec", spec) if is_mapping(spec) else None
        stats_text = to_json("stats", stats) if is_mapping(stats) else None
        self._tickets = itertools.count(1)
        self._loops = 0
        self._given = 0  # batches, by the loop that is under way
        self._loaded: bytes | None = None  # the state, until a loop has got past its first batch
        self._has_rewound = False
        with self._waiting() as progress:
            self._client = _native.Client(
                spec_path=None if self._text else _c_path("spec", spec),
                spec_text=_c_text("spec", self._text) if self._text else None,
                batch_size=self._batch_size,
                shuffle=_flag("shuffle", shuffle),
                drop_last=_flag("drop_last", drop_last),
                seed=_integer("seed", seed, -(2**63), 2**64 - 1),
                rank=self._rank,
                world=self._world,
                device=self._framework.device,
                timeout_ms=_milliseconds(timeout),
                endpoint=None if endpoint is None else _c_text("endpoint", endpoint),
                daemon=None if os.environ.get("RC_DAEMON") else os.fsencode(DAEMON),
                key=None if key is None else _c_path("key", key),
                server_key=None if server_key is None else _c_path("server_key", server_key),
                augment=-1 if augment is None else _flag("augment", augment),
                stats_path=None if stats is None or stats_text else _c_path("stats", stats),
                stats_text=_c_text("stats", stats_text) if stats_text else None,
                progress=progress,
            )
        try:
            self._describe()
        except BaseException:
            self.close()
            raise

    @contextlib.contextmanager
    def _waiting(self) -> Iterator[Callable[[int, int], None] | None]:
        """Around the daemon's work on the spec: shows its progress, and where its faults lie."""
        try:
            with progress_bar(self._rank == 0) as progress:
                yield progress
        except Error as error:
            if self._text:
                error.args = (name_places(str(error), self._text),)
            raise

    def _describe(self) -> None:
        self._num_samples, self._length, tensors, episodes, doubts = self._client.describe()
        self._framework.prepare([Form(*tensor) for tensor in tensors])
        self._names = [form.name for form in self._framework.forms]
        self._episodes = [
            Episode(
                dataset=dataset,
                file=os.fsdecode(file),
                name=_readable(name),
                length=length,
                samples=samples,
                task=None if task is None else _readable(task),
            )
            for dataset, file, name, length, samples, task in episodes
        ]
        for doubt in map(_readable, doubts):
            warnings.warn(name_places(doubt, self._text) if self._text else doubt, stacklevel=3)

    @property
    def batch_size(self) -> int:
        """For each rank."""
        return self._batch_size

    @property
    def rank(self) -> int:
        """As given, or as the launcher has set it."""
        return self._rank

    @property
    def world(self) -> int:
        """The number of ranks."""
        return self._world

    @property
    def num_samples(self) -> int:
        """In an epoch, over all ranks."""
        return self._num_samples

    @property
    def episodes(self) -> list[Episode]:
        """Indexed by a batch's `episode_index`."""
        return self._episodes

    def _batch(self, destination: Destination) -> Batch:
        return dict(zip(self._names, self._framework.finish(destination), strict=True))

    def _next(self, loop: int) -> Batch | None:
        if loop != self._loops:
            raise Error("a newer loop, set_epoch or load_state_dict has ended this loop")
        if _torch_worker() and self._own_worker != os.getpid():
            raise Error(_IN_WORKER)
        made: list[Destination] = []

        def allocate(count: int) -> tuple[list[int], int]:
            made.append(self._framework.allocate(count))
            return made[0].addresses, made[0].stream

        ticket, given = next(self._tickets), self._given
        try:
            self._given = given + 1 if self._client.next(allocate, ticket) else 0
            if self._given != 1:
                self._loaded = None
            return self._batch(made[0]) if made else None
        except BaseException:
            # Ctrl-C can strike anywhere, and a batch that the caller never got must come again.
            if self._client.undo(ticket):
                self._given = given
            raise

    def __iter__(self) -> Iterator[Batch]:
        """One epoch, or the rest of it after `load_state_dict`.

        After a loop that was left early, the next loop gives the next epoch. But one batch after
        `load_state_dict` is a peek: the next loop gives it again, and the rest.
        """
        is_peek = self._given == 1 and self._loaded is not None
        if is_peek and not self._has_rewound:
            # Only once, or a trainer that calls next(iter(loader)) would always get one batch.
            self._rewind()
            self._has_rewound = True
        if self._given == 1 and self._world > 1 and len(self) > 1:
            warnings.warn(_PEEKED, stacklevel=2)
        if is_peek:
            self._end_loop()
        elif self._given:
            self.set_epoch(self.state_dict()["epoch"] + 1)
        self._loops += 1
        # Not a generator, which after an exception would seem to have ended its epoch.
        return iter(functools.partial(self._next, self._loops), None)

    def __len__(self) -> int:
        """The batches of a whole epoch, which are as many on every rank."""
        return self._length

    def get(self, frames: Iterable[Iterable[SupportsIndex]]) -> Batch:
        """One batch of any number of (episode_index, frame_index). The order is not disturbed."""
        try:
            listed = [(operator.index(episode), operator.index(frame)) for episode, frame in frames]
            pairs = np.array(listed, np.int64)
        except (TypeError, ValueError, OverflowError) as error:
            raise WrongTypeError(f"frames must be pairs of integers: {error}") from None
        self._client.check()
        whole = self._framework.allocate(len(pairs))

        def part_at(start: int, count: int) -> tuple[list[int], int]:
            places = zip(whole.addresses, self._framework.forms, strict=True)
            return [address + start * form.size for address, form in places], whole.stream

        for start in range(0, len(pairs), self._batch_size):
            part = pairs[start : start + self._batch_size]
            self._client.get(part.ctypes.data, len(part), functools.partial(part_at, start))
        return self._batch(whole)

    def stats(self) -> dict[str, Any]:
        """The statistics of every numeric output, for a `Normalizer` or a statistics file.

        The first call may wait while the daemon measures the outputs that are not normalised.
        """
        with self._waiting() as progress:
            stats: dict[str, Any] = json.loads(self._client.stats(progress))
        return stats

    def _end_loop(self) -> None:
        self._loops += self._given > 0
        self._given = 0

    def _rewind(self) -> None:
        if self._loaded is not None:
            self._client.load(self._loaded)
            self._end_loop()

    def set_epoch(self, epoch: int) -> None:
        """The next loop gives this epoch. If it has just been loaded, its position is kept."""
        epoch = _integer("epoch", epoch, -(2**63), 2**63 - 1)
        is_loaded = self._loaded is not None and epoch == self.state_dict()["epoch"]
        if is_loaded:
            self._rewind()
        self._client.set_epoch(epoch)
        self._loaded = self._loaded if is_loaded else None
        self._end_loop()

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch that a loop has given. It is the same on every rank."""
        state: dict[str, Any] = json.loads(self._client.save())
        return state

    def load_state_dict(self, state: Mapping[str, Any] | str) -> None:
        """The next loop goes on from there, with the state's seed, under any rank count."""
        text = state if isinstance(state, str) else to_json("state", state)
        loaded = _c_text("state", text)
        self._client.load(loaded)
        self._loaded, self._has_rewound = loaded, False
        self._end_loop()

    def close(self) -> None:
        """Lets go of the daemon. Tensors, `episodes` and `state_dict` stay usable."""
        self._client.close()
        self._framework.close()

    def __reduce__(self) -> NoReturn:
        raise WrongTypeError(
            "a Loader cannot be pickled or copied; open another, and give it this one's state_dict"
            ". It does not belong in a DataLoader with workers: each would give every batch"
        )

    def __enter__(self) -> "Loader":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
