"""A Loader inside PyTorch's DataLoader gives each batch once, or is an error."""

import functools

import pytest
from torch.utils.data import DataLoader

import robocached
from support.c_client import ids, join
from support.wrapped import Chosen, Opened, Wrapped

pytestmark = pytest.mark.filterwarnings("ignore:.*fork", "ignore:.*worker processes")
EVERY_SAMPLE = [(e, frame) for e, rows in enumerate((200, 300, 103)) for frame in range(rows)]
REFUSAL = "would give every batch"


def read(dataset, workers=2, start="fork"):
    options = {"multiprocessing_context": start, "timeout": 120} if workers else {}
    batches = iter(DataLoader(dataset, None, num_workers=workers, collate_fn=dict, **options))
    try:
        return ids(join(list(batches)))
    finally:
        if workers:  # left to the garbage collector, each takes five seconds
            batches._shutdown_workers()


@pytest.fixture
def opener(spec, numpy_loader):
    return functools.partial(numpy_loader, spec, 67)


@pytest.mark.parametrize(("workers", "start"), [(1, "fork"), (2, "fork"), (2, "spawn")])
def test_a_loader_that_was_opened_before_the_workers_is_refused(opener, workers, start):
    with opener(rank=0, world=2) as loader, pytest.raises(robocached.Error, match=REFUSAL):
        read(Wrapped(loader), workers, start)


def test_so_is_its_iterator(opener):
    with opener() as loader, pytest.raises(robocached.Error, match=REFUSAL):
        read(Wrapped(iter(loader)))


@pytest.mark.parametrize(
    ("ranks", "start"),
    [
        ({}, "fork"),
        ({}, "spawn"),
        ({"rank": 0, "world": 1}, "fork"),
        ({"rank": 0, "world": 2}, "fork"),
    ],
)
def test_loaders_that_the_workers_open_alike_are_refused(opener, ranks, start):
    with pytest.raises(robocached.Error, match=REFUSAL):
        read(Opened(functools.partial(opener, **ranks)), start=start)


def test_workers_may_divide_the_work_by_rank_and_world(opener):
    assert sorted(read(Opened(opener, divides=True), workers=3)) == EVERY_SAMPLE


def test_no_workers_and_chosen_samples_are_allowed(opener):
    with opener() as loader:
        assert sorted(read(Wrapped(loader), workers=0)) == EVERY_SAMPLE
        assert read(Chosen(loader, EVERY_SAMPLE[::100])) == EVERY_SAMPLE[::100]
