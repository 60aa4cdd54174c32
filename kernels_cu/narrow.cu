// Each element goes through OUTER x INNER pairs of dependent steps. A step is a multiply-add on integers of BITS bits
// or, under DOT, adds the dot product of the element's four bytes with four others.
#include "common.cu"
#if defined(DOT)
typedef uint word;
typedef uint vec;
__device__ vec step_of(vec x, word factor, word term) { return __dp4a(x, factor, x); }
#else
#if BITS == 8
typedef unsigned char word;
typedef VECTOR(unsigned char) vec;
#else
typedef unsigned short word;
typedef VECTOR(unsigned short) vec;
#endif
__device__ vec step_of(vec x, word factor, word term) { return x * factor + term; }
#endif

// n is a multiple of VEC.
extern "C" __global__ void narrow(const word *__restrict__ in, word *__restrict__ out,
    word a, word b, word c, word d, u64 n)
{
    vec x[GRAIN];
    #pragma unroll
    for (uint k = 0; k < GRAIN; k++) x[k] = INDEX(k) < n / VEC ? ((const vec *)in)[INDEX(k)] : vec(a);

    #pragma unroll 1
    for (uint done = 0; done < OUTER; done++) {
        #pragma unroll
        for (uint pair = 0; pair < INNER; pair++) {
            #pragma unroll
            for (uint k = 0; k < GRAIN; k++) x[k] = step_of(x[k], a, b);
            #pragma unroll
            for (uint k = 0; k < GRAIN; k++) x[k] = step_of(x[k], c, d);
        }
    }

    #pragma unroll
    for (uint k = 0; k < GRAIN; k++)
        if (INDEX(k) < n / VEC) ((vec *)out)[INDEX(k)] = x[k];
}
