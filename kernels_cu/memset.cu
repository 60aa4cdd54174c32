// out[i] = value
#include "common.cu"
typedef VECTOR(uint) vec;

extern "C" __global__ void set_words(uint *__restrict__ out, uint value, u64 n)
{
    #pragma unroll
    for (uint k = 0; k < GRAIN; k++)
        if (INDEX(k) < n / VEC) ((vec *)out)[INDEX(k)] = vec(value);
    if (HAS_TAIL(n)) out[TAIL(n)] = value;
}
