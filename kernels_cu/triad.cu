// c[i] = a[i] + scale * b[i]
#include "common.cu"
typedef VECTOR(float) vec;

extern "C" __global__ void triad(const float *__restrict__ a, const float *__restrict__ b,
    float *__restrict__ c, float scale, u64 n)
{
    // All loads go out before the first store waits for one.
    vec result[GRAIN];
    #pragma unroll
    for (uint k = 0; k < GRAIN; k++)
        if (INDEX(k) < n / VEC) result[k] = ((const vec *)a)[INDEX(k)] + scale * ((const vec *)b)[INDEX(k)];
    #pragma unroll
    for (uint k = 0; k < GRAIN; k++)
        if (INDEX(k) < n / VEC) ((vec *)c)[INDEX(k)] = result[k];
    if (HAS_TAIL(n)) c[TAIL(n)] = a[TAIL(n)] + scale * b[TAIL(n)];
}
