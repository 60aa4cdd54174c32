"""On a GPU's host with spare cores, the next round's process imports while the device's timer is in use."""

from contextlib import closing

import psutil
from msgspec.structs import replace
from synthetic import write_run

from harness.benchmarks.kernels.suite import Kernels
from harness.benchmarks.latency.suite import Latency
from harness.machine import discover
from harness.model.options import Options
from harness.runner.rounds import Rounds
from harness.worker.parent.handle import Worker
from harness.worker.parent.process import fresh_caches
from harness.worker.parent.run_context import Progress, RunContext, Stopwatch


def test_each_round_has_a_fresh_process_and_none_imports_while_the_host_is_timed(monkeypatch, tmp_path, cpu_alone):
    seen, call = [], Worker.call

    def watched(worker, extra, function, *args):
        reply = call(worker, extra, function, *args)
        if function.__name__ in ("measure", "round_trips"):
            seen.append((function.__name__, worker._child.process.child.pid, worker._next.unanswered > 0))
        return reply

    monkeypatch.setattr("harness.runner.rounds.usable_cores", lambda: 8)
    monkeypatch.setattr(Worker, "call", watched)
    others = set(psutil.Process().children())
    with fresh_caches() as environment:
        environment |= {name: value or "" for name, value in cpu_alone.items()}
        [card] = discover.best_cpu(discover.discover(environment).cards)
        card.kind = card.apis["opencl"].kind = "gpu"
        run = write_run(tmp_path, [])
        run.header = replace(run.header, options=Options(quick=True, sizes=(1024,)))
        rounds = Rounds(run, Progress(), Stopwatch())
        with closing(RunContext(card, None, run, environment, Progress(), Stopwatch())) as context:
            for suite, name in ((Kernels(), "memset"), (Latency(), "latency")):
                [step, *_] = suite.steps(suite.cases(name, run.header.options), context)
                rounds.add(step, suite.name)
            context.stop()
            rounds.measure(3, lambda task: True)

    names, processes, importing = zip(*seen, strict=True)
    assert names == ("measure", "round_trips") * 3 and importing == (True, False) * 3
    assert processes[::2] == processes[1::2] and len(set(processes)) == 3
    assert set(psutil.Process().children()) == others
