// The two loads of a soak test.
typedef unsigned int uint;
typedef unsigned long long u64;

// state[i] = state[i] * factor + term. The factor is odd, so a flipped bit is never lost again.
// n is a multiple of 4.
extern "C" __global__ void stir(uint *state, uint factor, uint term, u64 n)
{
    const size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n / 4) {
        uint4 x = ((uint4 *)state)[i];
        x.x = x.x * factor + term, x.y = x.y * factor + term, x.z = x.z * factor + term, x.w = x.w * factor + term;
        ((uint4 *)state)[i] = x;
    }
}

// Turns each point round a circle in STEPS shears, which neither hide nor amplify an error. It does so
// `laps` times from the start, and stores NaN unless all laps agree. `zero` keeps the laps from being merged.
extern "C" __global__ void orbit(const float *in, float *out, float shear, float zero, uint laps, u64 n)
{
    const size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float result = 0;
    for (uint lap = 0; lap < laps; lap++) {
        float x = in[i] + zero * (float)lap, y = 1;
        #pragma unroll 16
        for (uint step = 0; step < STEPS; step += 2) {
            x = shear * y + x;
            y = -shear * x + y;
        }
        result = lap == 0 || x == result ? x : __int_as_float(0x7FC00000);
    }
    out[i] = result;
}
