// Keeps the device busy for `steps` dependent operations, while the launch to be timed is queued behind it.
typedef unsigned int uint;

extern "C" __global__ void gate(uint *out, uint steps)
{
    uint x = 1;
    for (uint step = 0; step < steps; step++) x = x * x + step;
    out[0] = x;
}
