"""What a saved state refuses, and what a look at the first batch after loading one does."""

import pytest

import robocached
from support.c_client import ids, join


def weighted(spec, weights):
    entries = [{"path": spec["data"], "select": [episode]} for episode in range(3)]
    if weights:
        entries = [entry | {"weight": w} for entry, w in zip(entries, weights, strict=True)]
    return spec | {"data": entries}


def interrupted(loader, batches=3):
    """A state, and the samples of the rest of its epoch and of the next."""
    with loader:
        loop = iter(loader)
        for _ in range(batches):
            next(loop)
        return loader.state_dict(), ids(join(list(loop))), ids(join(list(loader)))


@pytest.mark.parametrize("shuffle", [True, False])
def test_a_state_is_refused_under_the_other_shuffle(spec, numpy_loader, shuffle):
    state, _, _ = interrupted(numpy_loader(spec, 50, shuffle=shuffle))
    with numpy_loader(spec, 50, shuffle=not shuffle) as loader:
        with pytest.raises(robocached.Error, match=f"with shuffle {'on' if shuffle else 'off'}"):
            loader.load_state_dict(state)
        assert loader.state_dict()["position"] == 0


@pytest.mark.parametrize(
    ("saved", "loaded"),
    [((1, 2, 4), (1, 4, 2)), ((1, 2, 4), (1, 2, 4.1)), ((1, 1, 1), None), (None, (1, 1, 0))],
)
def test_a_state_is_refused_under_other_weights(spec, numpy_loader, saved, loaded):
    state, _, _ = interrupted(numpy_loader(weighted(spec, saved), 50))
    with (
        numpy_loader(weighted(spec, loaded), 50) as loader,
        pytest.raises(robocached.Error, match="under other weights"),
    ):
        loader.load_state_dict(state)


@pytest.mark.parametrize("factor", [1, 0.1, 1 / 7, 1e6])
def test_proportional_weights_resume(spec, numpy_loader, factor):
    state, rest, _ = interrupted(numpy_loader(weighted(spec, (1, 2, 4)), 50))
    with numpy_loader(weighted(spec, [factor * w for w in (1, 2, 4)]), 32) as loader:
        loader.load_state_dict(state)
        assert ids(join(list(loader))) == rest


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sets_epoch", [False, True])
@pytest.mark.parametrize(("batches", "world"), [(3, 1), (12, 1), (3, 2)])
def test_a_peek_after_a_resume_takes_nothing(spec, numpy_loader, sets_epoch, batches, world):
    ranks = {"rank": world - 1, "world": world}
    state, rest, following = interrupted(numpy_loader(spec, 50, **ranks), batches)
    with numpy_loader(spec, 50, **ranks) as loader:
        loader.load_state_dict(state)
        assert ids(next(iter(loader))) == rest[:50]
        if sets_epoch:
            loader.set_epoch(0)
        assert ids(join(list(loader))) == rest
        assert ids(join(list(loader))) == following


def test_a_trainer_that_only_ever_peeks_goes_on_through_the_epoch(spec, numpy_loader):
    state, rest, _ = interrupted(numpy_loader(spec, 50))
    with numpy_loader(spec, 50) as loader:
        loader.load_state_dict(state)
        assert ids(join([next(iter(loader)) for _ in range(4)])) == rest[:50] + rest[:150]
        assert ids(join(list(loader))) == rest[150:]


def test_other_ways_to_leave_a_resumed_loop_mean_what_they_say(spec, numpy_loader):
    state, rest, following = interrupted(numpy_loader(spec, 50))
    with numpy_loader(spec, 50) as loader:
        loader.load_state_dict(state)
        for start in (0, 50):
            assert ids(next(iter(loader))) == rest[start : start + 50]
            loader.load_state_dict(loader.state_dict())
        loop = iter(loader)
        next(loop), next(loop)
        assert ids(join(list(loader))) == following
        loader.load_state_dict(state)
        next(iter(loader))
        loader.set_epoch(1)
        assert ids(join(list(loader))) == following
