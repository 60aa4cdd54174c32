// Each thread adds up STEPS results of FUNCTION, of x or of x and y, whose arguments creep upwards.
typedef unsigned int uint;
typedef unsigned long long u64;
#ifdef DOUBLE
typedef double real;
#else
typedef float real;
#endif

__device__ real divide(real x, real y) { return x / y; }

extern "C" __global__ void call_function(const real *__restrict__ xs, const real *__restrict__ ys,
    real *__restrict__ sums, real step, u64 n)
{
    const size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    real x = xs[i], y = ys[i], sum = 0;
    #pragma unroll 4
    for (uint k = 0; k < STEPS; k++, x += step, y += step)
#if BINARY
        sum += FUNCTION(x, y);
#else
        sum += FUNCTION(x);
#endif
    sums[i] = sum;
}
