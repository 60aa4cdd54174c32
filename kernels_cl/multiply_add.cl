// Each element goes through STEPS dependent multiply-adds, x * a + b and x * c + d in turn.
// The factors arrive at run time, so that no compiler can fold the chain.
#include "common.cl"
#if defined(DOUBLE)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double word;
typedef VECTOR(double) vec;
#elif defined(INTEGER) || defined(HALF)
typedef uint word;  // under HALF, a pair of halves
typedef VECTOR(uint) vec;
#else
typedef float word;
typedef VECTOR(float) vec;
#endif

// A register file cannot feed three registers to an FP32 multiply-add on every clock, so there
// the terms are constants. They must equal b and d.
#ifdef SINGLE
#define FIRST_TERM 6.0f
#define SECOND_TERM 4.0f
#else
#define FIRST_TERM b
#define SECOND_TERM d
#endif

#ifdef HALF
#ifndef __NV_CL_C_VERSION
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif
vec step_of(vec x, word factor, word term)
{
    word lanes[VEC];
    STORE(x, lanes);
    #pragma unroll
    for (uint j = 0; j < VEC; j++)
#ifdef __NV_CL_C_VERSION  // which has the instruction, but does not advertise the extension
        __asm__("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(lanes[j]) : "r"(factor), "r"(term));
#else
        lanes[j] = as_uint(as_half2(lanes[j]) * as_half2(factor) + as_half2(term));
#endif
    return LOAD(lanes);
}
#else
vec step_of(vec x, word factor, word term) { return x * factor + term; }
#endif

// n is a multiple of VEC.
__kernel void multiply_add(__global const word *restrict in, __global word *restrict out,
    word a, word b, word c, word d, ulong n)
{
    vec x[GRAIN];
    #pragma unroll
    for (uint k = 0; k < GRAIN; k++) x[k] = INDEX(k) < n / VEC ? ((__global const vec *)in)[INDEX(k)] : (vec)(a);

    // About 2048 instructions between two branches, however many chains there are.
    const uint pairs = STEPS / 2, most = 1024 / VEC / GRAIN, unrolled = most < pairs ? most : pairs;
    #pragma unroll 1
    for (uint done = 0; done < pairs; done += unrolled) {
        #pragma unroll
        for (uint pair = 0; pair < unrolled; pair++) {
            #pragma unroll
            for (uint k = 0; k < GRAIN; k++) x[k] = step_of(x[k], a, FIRST_TERM);
            #pragma unroll
            for (uint k = 0; k < GRAIN; k++) x[k] = step_of(x[k], c, SECOND_TERM);
        }
    }

    #pragma unroll
    for (uint k = 0; k < GRAIN; k++)
        if (INDEX(k) < n / VEC) ((__global vec *)out)[INDEX(k)] = x[k];
}
