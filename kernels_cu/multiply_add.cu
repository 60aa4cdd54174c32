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

    // About BODY instructions between two branches, however many chains there are.
    const uint pairs = STEPS / 2, most = BODY / 2 / VEC / GRAIN, unrolled = most < pairs ? most : pairs;
    #pragma unroll 1
    for (uint done = 0; done < pairs; done += unrolled) {
        #pragma unroll
        for (uint pair = 0; pair < unrolled; pair++) {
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
