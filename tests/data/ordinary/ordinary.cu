#include <cooperative_groups.h>
#include <cuda.h>
#include <cuda_fp16.h>
#include <stdio.h>
#include <particle.h>
#include "particle.h"

template <class T> __global__ void reverse(const T *x, T *out)
{
    extern __shared__ int tile[];
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    tile[threadIdx.x] = x[i];
    cooperative_groups::this_thread_block().sync();
    out[i] = tile[blockDim.x - 1 - threadIdx.x];
}

__global__ void move(Particle *particles, Rules rules, const float2 *speed, float2 wind)
{
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    particles[i].position[0] += rules.step * (speed[i].x + wind.x);
    particles[i].position[1] += rules.step * (speed[i].y + wind.y);
    particles[i].hits += particles[i].position[0] > rules.wall;
}

extern "C" __global__ void shift(cudaTextureObject_t in, cudaSurfaceObject_t out, const float *gain)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    float4 pixel = tex2D<float4>(in, x + 2.5f, y + 0.5f);
    float g = __half2float(__float2half(gain[0]));
    surf2Dwrite(make_float4(g * pixel.x, g * pixel.y, g * pixel.z, g * pixel.w), out, x * sizeof(float4), y);
}

#ifdef SCALE
extern "C" __global__ void inner(const float *x, float *out,
#ifdef BIASED
                                 const float *bias,
#endif
                                 int width)
{
    size_t row = GLOBAL_OFFSET_1 + blockIdx.y * blockDim.y + threadIdx.y;
    size_t i = row * width + GLOBAL_OFFSET_0 + blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = SCALE * x[i] + (bias ? bias[0] : 0);
}
#endif

extern "C" __global__ void halve(const float *x, float *out) { out[threadIdx.x] = 0.5f * x[threadIdx.x]; }

// Its arguments come in another order than its twin's.
extern "C" __global__ void sum_rows(int rows, const int *starts, const float *values, float *sums)
{
    size_t row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float sum = 0;
    for (int i = starts[row]; i < starts[row + 1]; i++) sum += sqrtf(values[i]);
    sums[row] = sum;
}
