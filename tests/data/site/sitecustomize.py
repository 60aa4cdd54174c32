"""Shortens the tests' commands: they share PoCL's compile cache, and collect garbage seldom, and not on exit."""

import atexit
import gc
import os

os.environ["POCL_CACHE_DIR"] = os.environ["TEST_POCL_CACHE"]
gc.set_threshold(20_000)
atexit.register(gc.freeze)
