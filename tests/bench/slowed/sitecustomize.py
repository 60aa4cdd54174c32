"""On a worker's path, this slows kernels as a worse driver would: same source hash, same results, 3% more time."""

from harness.worker.problem import Problem

launches = Problem.launches


def slowed(self, config):
    rig, b = self.rig, self.benchmark
    api, groups = rig.side.backend, self._grid(config).groups
    group = "blockIdx.x" if api == "cuda" else "get_group_id(0)"
    source = b.sources[api].replace(group, f"({group} < {groups}u ? {group} : {group} - {groups}u)")
    kernel, bind = rig._build(source, b.entry or b.name, b.defines_for(api, config)), rig.device.bind
    rig.device.bind = lambda _, __, size, args: bind(kernel, (round(groups * 1.03),), size, args)
    try:
        return launches(self, config)
    finally:
        del rig.device.bind


Problem.launches = slowed
