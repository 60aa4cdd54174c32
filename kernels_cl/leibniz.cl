// The Leibniz series, scale * (1 - 1/3 + 1/5 - ...), to n terms, in runs of RUN terms.
// sums[2r] gets the terms that run r adds and sums[2r + 1] those that it subtracts. Kept apart they
// cannot cancel, so one missing term shows. A term costs three operations: add, divide, add.
#include "common.cl"
#ifdef DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double real;
typedef VECTOR(double) vec;
#else
typedef float real;
typedef VECTOR(float) vec;
#endif

__kernel void leibniz(__global real *restrict sums, real scale, ulong n)
{
    for (uint k = 0; k < GRAIN; k++) {
        const ulong first = (ulong)INDEX(k) * RUN;
        if (first >= n) break;
        const uint terms = n - first < RUN ? (uint)(n - first) : RUN;
        const real base = (real)(2 * first + 1);

        // Lane j takes every VEC-th pair of terms.
        real lanes[VEC], others[VEC];
        for (uint j = 0; j < VEC; j++) lanes[j] = base + (real)(4 * j), others[j] = base + (real)(4 * j + 2);
        const vec plus_base = LOAD(lanes), minus_base = LOAD(others);
        vec plus = (vec)((real)0), minus = (vec)((real)0);
        real offset = 0;
        uint term = 0;
        #pragma unroll 4
        for (; term + 2 * VEC <= terms; term += 2 * VEC, offset += 4 * VEC) {
            plus = plus + scale / (plus_base + offset);
            minus = minus + scale / (minus_base + offset);
        }

        STORE(plus, lanes);
        STORE(minus, others);
        real added = 0, subtracted = 0;
        for (uint j = 0; j < VEC; j++) added += lanes[j], subtracted += others[j];
        for (; term < terms; term++) {
            const real x = scale / (base + (real)(2 * term));
            if (term % 2) subtracted += x; else added += x;
        }
        sums[2 * INDEX(k)] = added;
        sums[2 * INDEX(k) + 1] = subtracted;
    }
}
