"""Shortens the tests' commands: they share PoCL's compile cache, and collect no garbage on exit."""

import atexit
import gc
import os

os.environ["POCL_CACHE_DIR"] = os.environ["TEST_POCL_CACHE"]
atexit.register(gc.freeze)
