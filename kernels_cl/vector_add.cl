// c[i] = a[i] + b[i]
#include "common.cl"
typedef VECTOR(uint) vec;

__kernel void vector_add(__global const uint *restrict a, __global const uint *restrict b,
    __global uint *restrict c, ulong n)
{
    // All loads go out before the first store waits for one.
    vec result[GRAIN];
    #pragma unroll
    for (uint k = 0; k < GRAIN; k++)
        if (INDEX(k) < n / VEC) result[k] = ((__global const vec *)a)[INDEX(k)] + ((__global const vec *)b)[INDEX(k)];
    #pragma unroll
    for (uint k = 0; k < GRAIN; k++)
        if (INDEX(k) < n / VEC) ((__global vec *)c)[INDEX(k)] = result[k];
    if (HAS_TAIL(n)) c[TAIL(n)] = a[TAIL(n)] + b[TAIL(n)];
}
