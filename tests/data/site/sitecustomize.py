"""Lets the tests' commands share PoCL's compile cache, as they mostly compile the same few kernels."""

import os

os.environ["POCL_CACHE_DIR"] = os.environ["TEST_POCL_CACHE"]
