// The prices of a European call and put, for each of n options. A work-item takes GRAIN options.
// Both tails of the normal distribution are computed, since 1 - normal(d) would lose the small one.
float normal(float d) { return 0.5f * erfc(-0.70710678f * d); }

__kernel void black_scholes(__global const float *restrict spots, __global const float *restrict strikes,
    __global const float *restrict years, __global float *restrict calls, __global float *restrict puts,
    float rate, float volatility, ulong n)
{
    #pragma unroll
    for (uint k = 0; k < GRAIN; k++) {
        const size_t i = ((size_t)get_group_id(0) * GRAIN + k) * get_local_size(0) + get_local_id(0);
        if (i >= n) return;
        const float spot = spots[i], due = strikes[i] * exp(-rate * years[i]), spread = volatility * sqrt(years[i]);
        const float upper = log(spot / due) / spread + 0.5f * spread, lower = upper - spread;
        calls[i] = spot * normal(upper) - due * normal(lower);
        puts[i] = due * normal(-lower) - spot * normal(-upper);
    }
}
