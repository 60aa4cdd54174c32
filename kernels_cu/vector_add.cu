// c[i] = a[i] + b[i]
#include "common.cu"
typedef VECTOR(uint) vec;

extern "C" __global__ void vector_add(const uint *__restrict__ a, const uint *__restrict__ b,
    uint *__restrict__ c, u64 n)
{
    // All loads go out before the first store waits for one.
    vec result[GRAIN];
    #pragma unroll
    for (uint k = 0; k < GRAIN; k++)
        if (INDEX(k) < n / VEC) result[k] = ((const vec *)a)[INDEX(k)] + ((const vec *)b)[INDEX(k)];
    #pragma unroll
    for (uint k = 0; k < GRAIN; k++)
        if (INDEX(k) < n / VEC) ((vec *)c)[INDEX(k)] = result[k];
    if (HAS_TAIL(n)) c[TAIL(n)] = a[TAIL(n)] + b[TAIL(n)];
}
