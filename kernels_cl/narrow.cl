// Each element goes through OUTER x INNER pairs of dependent steps. A step is a multiply-add on integers of BITS bits
// or, under DOT, adds the dot product of the element's four bytes with four others.
#include "common.cl"
#if defined(DOT)
typedef uint word;
typedef uint vec;
vec step_of(vec x, word factor, word term)
{
#ifdef __NV_CL_C_VERSION  // which has the instruction, but not the extension
    __asm__("dp4a.u32.u32 %0, %0, %1, %0;" : "+r"(x) : "r"(factor));
    return x;
#else
    return x + dot_4x8packed_uu_uint(x, factor);
#endif
}
#else
#if BITS == 8
typedef uchar word;
typedef VECTOR(uchar) vec;
#else
typedef ushort word;
typedef VECTOR(ushort) vec;
#endif
vec step_of(vec x, word factor, word term) { return x * factor + term; }
#endif

// n is a multiple of VEC.
__kernel void narrow(__global const word *restrict in, __global word *restrict out,
    word a, word b, word c, word d, ulong n)
{
    vec x[GRAIN];
    #pragma unroll
    for (uint k = 0; k < GRAIN; k++) x[k] = INDEX(k) < n / VEC ? ((__global const vec *)in)[INDEX(k)] : (vec)(a);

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
        if (INDEX(k) < n / VEC) ((__global vec *)out)[INDEX(k)] = x[k];
}
