"""A daemon with a cache folder of its own, whose log tells whether it had to read the files."""

from .c_client import Client
from .daemon import Daemon


class CachingDaemon(Daemon):
    def __init__(self, cache, *flags, **popen):
        super().__init__("--cpu", *flags, env={"RC_CACHE_DIR": str(cache)}, **popen)
        self.cache = cache

    def open(self, spec, batch_size=64, **options):
        """The client's `indexed` is false where the saved index served."""
        before = self.log.count("indexed the files")
        client = Client(spec, batch_size, endpoint=self.endpoint, **options)
        client.indexed = self.log.count("indexed the files") > before
        return client

    def read(self, spec):
        with self.open(spec) as client:
            return client.epoch(), client.indexed

    def entries(self, kind="index"):
        return [path for path in (self.cache / kind).iterdir() if not path.suffix]
