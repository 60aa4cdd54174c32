// c[i] = a[i] + b[i] + a[i] * b[i] + 5
#include "common.cu"
typedef VECTOR(float) vec;
#define FORMULA(a, b) ((a) + (b) + (a) * (b) + 5.0f)

extern "C" __global__ void offload(const float *__restrict__ a, const float *__restrict__ b,
    float *__restrict__ c, u64 n)
{
    #pragma unroll
    for (uint k = 0; k < GRAIN; k++)
        if (INDEX(k) < n / VEC) {
            vec x = ((const vec *)a)[INDEX(k)], y = ((const vec *)b)[INDEX(k)];
            ((vec *)c)[INDEX(k)] = FORMULA(x, y);
        }
    if (HAS_TAIL(n)) c[TAIL(n)] = FORMULA(a[TAIL(n)], b[TAIL(n)]);
}
