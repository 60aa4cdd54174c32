// out[i] = a hash of i. Unlike a constant, it gives memory compression nothing to save.
#include "common.cu"
typedef VECTOR(uint) vec;

// The hash repeats after PERIOD elements, which keeps the reference small.
__device__ uint hash(uint i, uint key)
{
    uint x = (i + key) * 0x9E3779B1u;
    return (x ^ (x >> 15)) * 0x85EBCA6Bu;
}

extern "C" __global__ void fill(uint *__restrict__ out, uint key, u64 n)
{
    #pragma unroll
    for (uint k = 0; k < GRAIN; k++) {
        uint words[VEC];
        for (uint j = 0; j < VEC; j++) words[j] = hash((uint)(INDEX(k) * VEC % PERIOD) + j, key);
        if (INDEX(k) < n / VEC) ((vec *)out)[INDEX(k)] = LOAD(words);
    }
    if (HAS_TAIL(n)) out[TAIL(n)] = hash((uint)(TAIL(n) % PERIOD), key);
}
