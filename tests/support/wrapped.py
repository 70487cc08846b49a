"""PyTorch datasets around a Loader, where a spawned worker can import them."""

from torch.utils.data import Dataset, IterableDataset, get_worker_info


class Wrapped(IterableDataset):
    def __init__(self, batches):
        self.batches = batches

    def __iter__(self):
        return iter(self.batches)


class Opened(IterableDataset):
    """Each worker opens its own loader."""

    def __init__(self, opener, divides=False):
        self.opener, self.divides = opener, divides

    def __iter__(self):
        worker = get_worker_info()
        ranks = {"rank": worker.id, "world": worker.num_workers} if self.divides else {}
        with self.opener(**ranks) as loader:
            yield from loader


class Chosen(Dataset):
    def __init__(self, loader, frames):
        self.loader, self.frames = loader, frames

    def __len__(self):
        return len(self.frames)

    def __getitem__(self, index):
        return self.loader.get([self.frames[index]])
