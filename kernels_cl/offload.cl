// c[i] = a[i] + b[i] + a[i] * b[i] + 5
#include "common.cl"
typedef VECTOR(float) vec;
#define FORMULA(a, b) ((a) + (b) + (a) * (b) + 5.0f)

__kernel void offload(__global const float *restrict a, __global const float *restrict b,
    __global float *restrict c, ulong n)
{
    #pragma unroll
    for (uint k = 0; k < GRAIN; k++)
        if (INDEX(k) < n / VEC) {
            vec x = ((__global const vec *)a)[INDEX(k)], y = ((__global const vec *)b)[INDEX(k)];
            ((__global vec *)c)[INDEX(k)] = FORMULA(x, y);
        }
    if (HAS_TAIL(n)) c[TAIL(n)] = FORMULA(a[TAIL(n)], b[TAIL(n)]);
}
