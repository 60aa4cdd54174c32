"""The paths of `scan` and `sort` by sub-groups, and those by warps with only the functions of warp.cl replaced."""

import os
import subprocess
import sys

import pytest
import warp_paths
from real_drivers import intel, loading, pocl


def verify_on(prefix, path):
    environment = {name: value for name, value in (os.environ | loading(prefix)).items() if value is not None}
    done = subprocess.run([sys.executable, warp_paths.__file__, path], env=environment, capture_output=True, text=True)
    assert "verified on" in done.stdout, done.stderr


def test_the_paths_by_warps_are_right_on_intels_sub_groups():
    verify_on(intel("2026.2"), "warps")


@pytest.mark.parametrize(("driver", "version"), [(intel, "2026.2"), (pocl, "6.0")])
def test_the_paths_by_sub_groups_are_right_with_intels_extension_and_with_khronoss(driver, version):
    verify_on(driver(version), "sub-groups")
