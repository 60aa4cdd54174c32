// Each element goes through STEPS dependent multiply-adds, x * a + b and x * c + d in turn.
// The factors arrive at run time, so that no compiler can fold the chain.
#include "common.cu"
#if defined(DOUBLE)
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
__device__ vec step_of(vec x, word factor, word term)
{
    word lanes[VEC];
    STORE(x, lanes);
    #pragma unroll
    for (uint j = 0; j < VEC; j++)
        asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(lanes[j]) : "r"(factor), "r"(term));
    return LOAD(lanes);
}
#else
__device__ vec step_of(vec x, word factor, word term) { return x * factor + term; }
#endif

// n is a multiple of VEC.
extern "C" __global__ void multiply_add(const word *__restrict__ in, word *__restrict__ out,
    word a, word b, word c, word d, u64 n)
{
    vec x[GRAIN];
    #pragma unroll
    for (uint k = 0; k < GRAIN; k++) x[k] = INDEX(k) < n / VEC ? ((const vec *)in)[INDEX(k)] : vec(a);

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
        if (INDEX(k) < n / VEC) ((vec *)out)[INDEX(k)] = x[k];
}
