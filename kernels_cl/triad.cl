// c[i] = a[i] + scale * b[i]
#include "common.cl"
typedef VECTOR(float) vec;

__kernel void triad(__global const float *restrict a, __global const float *restrict b,
    __global float *restrict c, float scale, ulong n)
{
    // All loads go out before the first store waits for one.
    vec result[GRAIN];
    #pragma unroll
    for (uint k = 0; k < GRAIN; k++)
        if (INDEX(k) < n / VEC) result[k] = ((__global const vec *)a)[INDEX(k)] + scale * ((__global const vec *)b)[INDEX(k)];
    #pragma unroll
    for (uint k = 0; k < GRAIN; k++)
        if (INDEX(k) < n / VEC) ((__global vec *)c)[INDEX(k)] = result[k];
    if (HAS_TAIL(n)) c[TAIL(n)] = a[TAIL(n)] + scale * b[TAIL(n)];
}
