// Each work-item adds up STEPS results of FUNCTION, of x or of x and y, whose arguments creep upwards.
#ifdef DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double real;
#else
typedef float real;
#endif

real divide(real x, real y) { return x / y; }

__kernel void call_function(__global const real *restrict xs, __global const real *restrict ys,
    __global real *restrict sums, real step, ulong n)
{
    const size_t i = get_global_id(0);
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
