"""A small, old card, simulated by a layer in front of a real driver."""

import math
import subprocess
import sys

import pytest

from harness import catalog
from harness.model.options import Options


@pytest.mark.slow
def test_the_default_run_completes_on_a_card_like_the_radeon_hd_5570(cpu, fake_driver):
    cpu("run", "--quick", LD_PRELOAD=fake_driver("-DONLY_1_1"), FAULT="old")
    rows = cpu.rows()
    assert {row["benchmark"] for row in rows} == set(catalog.default(Options()))
    skipped = {row["benchmark"]: row["reason"] for row in rows if row["status"] != "ok"}
    assert skipped.keys() == {"leibniz_dp", "fp64", "fp16", "int8", "latency", "builtins", "queues"}
    assert all(skipped.values())
    [copy] = (row for row in rows if row["benchmark"] == "copy")
    assert int(copy["size"]) <= 2**24 and "size reduced" in copy["flags"]
    assert copy["architecture"] == "TeraScale 2"
    assert all(math.isfinite(float(row["value"])) if row["status"] == "ok" else not row["value"] for row in rows)


def test_an_old_card_refuses_what_it_cannot_do(cpu, fake_driver):
    old = {"LD_PRELOAD": fake_driver(), "FAULT": "old"}
    card = ("--device", "Redwood")
    assert "allocation limit of 128 MiB" in cpu.refuses("run", "memset", "--size", "32M", *card, **old)
    assert "strict" in cpu.refuses("run", "leibniz_sp", "--math", "strict", *card, **old)
    assert "No wrong result" in cpu("soak", "--minutes", "0.01", *card, **old)


def test_the_simulated_card_does_enforce_its_limits(cpu, fake_driver):
    script = "import pyopencl as cl; cl.Buffer(cl.create_some_context(False), 1, 2**28)"
    env = cpu.environment(LD_PRELOAD=fake_driver(), FAULT="old")
    assert b"no allocation this large" in subprocess.run([sys.executable, "-c", script], env=env, stderr=-1).stderr
