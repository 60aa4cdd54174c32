// The two loads of a soak test.

// state[i] = state[i] * factor + term. The factor is odd, so a flipped bit is never lost again.
// n is a multiple of 4.
__kernel void stir(__global uint *state, uint factor, uint term, ulong n)
{
    const size_t i = (size_t)get_group_id(0) * get_local_size(0) + get_local_id(0);
    if (i < n / 4) {
        uint4 x = ((__global uint4 *)state)[i];
        x.x = x.x * factor + term, x.y = x.y * factor + term, x.z = x.z * factor + term, x.w = x.w * factor + term;
        ((__global uint4 *)state)[i] = x;
    }
}

// Turns each point round a circle in STEPS shears, which neither hide nor amplify an error. It does so
// `laps` times from the start, and stores NaN unless all laps agree. `zero` keeps the laps from being merged.
__kernel void orbit(__global const float *in, __global float *out, float shear, float zero, uint laps, ulong n)
{
    const size_t i = (size_t)get_group_id(0) * get_local_size(0) + get_local_id(0);
    if (i >= n) return;
    float result = 0;
    for (uint lap = 0; lap < laps; lap++) {
        float x = in[i] + zero * (float)lap, y = 1;
        #pragma unroll 16
        for (uint step = 0; step < STEPS; step += 2) {
            x = shear * y + x;
            y = -shear * x + y;
        }
        result = lap == 0 || x == result ? x : as_float(0x7FC00000);
    }
    out[i] = result;
}
