// c[i] = a[i]
#include "common.cl"
typedef VECTOR(uint) vec;

__kernel void copy(__global const uint *restrict a, __global uint *restrict c, ulong n)
{
    // All loads go out before the first store waits for one.
    vec result[GRAIN];
    #pragma unroll
    for (uint k = 0; k < GRAIN; k++)
        if (INDEX(k) < n / VEC) result[k] = ((__global const vec *)a)[INDEX(k)];
    #pragma unroll
    for (uint k = 0; k < GRAIN; k++)
        if (INDEX(k) < n / VEC) ((__global vec *)c)[INDEX(k)] = result[k];
    if (HAS_TAIL(n)) c[TAIL(n)] = a[TAIL(n)];
}
