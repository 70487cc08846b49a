"""A daemon with a cache folder of its own, whose log tells whether it had to read the files."""

import ctypes
import ctypes.util

from .c_client import Client
from .daemon import Daemon


def with_checksum(entry, body):
    """The bytes of a valid entry of the cache folder, at this path and with this body."""
    checksum = ctypes.CDLL(ctypes.util.find_library("xxhash")).XXH3_64bits_withSeed
    checksum.argtypes = ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64
    checksum.restype = ctypes.c_uint64
    seed = int(entry.name[:16], 16) ^ int(entry.name[16:], 16)
    return b"robocached saved 1 %016x\n" % checksum(body, len(body), seed) + body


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
