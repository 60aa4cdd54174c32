"""Real faults of widespread drivers, each confirmed with a kernel of its own. docs/driver.md describes them.

Their rows are `wrong` like any other. But they alone do not make a run fail, or every run on these drivers would.
"""

from harness.runs.records import Side

# By platform and function: the forms that are wrong, and the most results that this fault spoils under any seed.
FAULTS: dict[str, dict[str, tuple[tuple[str, ...], int]]] = {
    "NVIDIA CUDA": {
        "lgamma_r": (("float", "float4", "double", "double4"), 1536),
        "mad_sat": (("long", "long4"), 160),
    },
    "Portable Computing Language": {
        **dict.fromkeys(("cos", "sin", "tan"), (("float4",), 300)),
        "sincos": (("float4",), 600),
        "exp": (("double", "double4"), 2),
    },
    "Intel(R) OpenCL": {
        "mad_sat": (("int", "int4", "uint4", "long", "long4"), 300),
        "normalize": (("float2", "float3", "float4"), 4),
        "shuffle": (("long4", "ulong4", "double4"), 600),
        "step": (("float", "float4", "double4"), 80),
    },
}


def known(side: Side, name: str, label: str, wrong: int) -> bool:
    labels, most = FAULTS.get(side.platform_name, {}).get(name, ((), 0))
    return label in labels and wrong <= most
