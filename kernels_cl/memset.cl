// out[i] = value
#include "common.cl"
typedef VECTOR(uint) vec;

__kernel void set_words(__global uint *restrict out, uint value, ulong n)
{
    #pragma unroll
    for (uint k = 0; k < GRAIN; k++)
        if (INDEX(k) < n / VEC) ((__global vec *)out)[INDEX(k)] = (vec)(value);
    if (HAS_TAIL(n)) out[TAIL(n)] = value;
}
