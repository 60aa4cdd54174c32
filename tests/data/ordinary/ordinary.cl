#include <particle.h>
#include "particle.h" /* again,
                         as headers do */

__kernel void reverse(__global const int *x, __local int *tile, __global int *out)
{
    size_t at = get_local_id(0);
    tile[at] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = tile[get_local_size(0) - 1 - at];
}

__kernel void move(__global Particle *particles, Rules rules, __global const float2 *speed, float2 wind)
{
    size_t i = get_global_id(0);
    float2 v = speed[i] + wind;
    particles[i].position[0] += rules.step * v.x;
    particles[i].position[1] += rules.step * v.y;
    particles[i].hits += particles[i].position[0] > rules.wall;
}

__kernel void shift(__read_only image2d_t in, sampler_t sampler, __write_only image2d_t out, __constant float *gain)
{
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(out, at, gain[0] * read_imagef(in, sampler, (float2)(at.x + 2.5f, at.y + 0.5f)));
}

#ifdef SCALE
__kernel void inner(__global const float *x, __global float *out,
#ifdef BIASED
                    __global const float *bias,
#endif
                    int width)
{
    size_t i = get_global_id(1) * width + get_global_id(0);
    out[i] = SCALE * x[i] + (bias ? bias[0] : 0);
}
#endif

/* Makes a number too small to be normal, which our math modes would flush to zero. */
__kernel void halve(__global const float *x, __global float *out) { out[get_global_id(0)] = 0.5f * x[get_global_id(0)]; }

__kernel void row_sums(__global const int *starts, __global const float *values, __global float *sums, int rows)
{
    size_t row = get_global_id(0);
    if (row >= rows) return;
    float sum = 0;
    for (int i = starts[row]; i < starts[row + 1]; i++) sum += sqrt(values[i]);
    sums[row] = sum;
}
