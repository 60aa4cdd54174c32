// The prices of a European call and put, for each of n options. A thread takes GRAIN options.
// Both tails of the normal distribution are computed, since 1 - normal(d) would lose the small one.
typedef unsigned int uint;
typedef unsigned long long u64;

__device__ float normal(float d) { return 0.5f * erfcf(-0.70710678f * d); }

extern "C" __global__ void black_scholes(const float *__restrict__ spots, const float *__restrict__ strikes,
    const float *__restrict__ years, float *__restrict__ calls, float *__restrict__ puts,
    float rate, float volatility, u64 n)
{
    #pragma unroll
    for (uint k = 0; k < GRAIN; k++) {
        const size_t i = ((size_t)blockIdx.x * GRAIN + k) * blockDim.x + threadIdx.x;
        if (i >= n) return;
        const float spot = spots[i], due = strikes[i] * expf(-rate * years[i]), spread = volatility * sqrtf(years[i]);
        const float upper = logf(spot / due) / spread + 0.5f * spread, lower = upper - spread;
        calls[i] = spot * normal(upper) - due * normal(lower);
        puts[i] = due * normal(-lower) - spot * normal(-upper);
    }
}
