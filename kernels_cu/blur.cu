// A Gaussian blur of 5 x 5 on an image of n x n pixels with four 8-bit channels. `in` has two more rows above and
// below, and the texture repeats its left and right edges. A thread takes a column of GRAIN pixels.
__device__ float weight(int tap) { return tap == 2 ? 0.375f : tap % 2 ? 0.25f : 0.0625f; }

// What OpenCL C has built in: arithmetic on vectors, and the conversion of a pixel that is written.
__device__ float4 operator*(float s, float4 v) { return make_float4(s * v.x, s * v.y, s * v.z, s * v.w); }
__device__ void operator+=(float4 &a, float4 b) { a = make_float4(a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w); }
__device__ unsigned char channel(float v) { return __float2uint_rn(255 * __saturatef(v)); }

extern "C" __global__ void blur(cudaTextureObject_t in, cudaSurfaceObject_t out, int n)
{
    const int x = blockIdx.x * blockDim.x + threadIdx.x, top = (blockIdx.y * blockDim.y + threadIdx.y) * GRAIN;
    if (x >= n) return;

    float4 rows[GRAIN + 4];
    #pragma unroll
    for (int k = 0; k < GRAIN + 4; k++) {
        rows[k] = make_float4(0, 0, 0, 0);
        #pragma unroll
        for (int tap = 0; tap < 5; tap++)
            rows[k] += weight(tap) * tex2D<float4>(in, x + tap - 1.5f, top + k + 0.5f);
    }
    #pragma unroll
    for (int k = 0; k < GRAIN; k++) {
        float4 sum = make_float4(0, 0, 0, 0);
        #pragma unroll
        for (int tap = 0; tap < 5; tap++) sum += weight(tap) * rows[k + tap];
        const uchar4 pixel = make_uchar4(channel(sum.x), channel(sum.y), channel(sum.z), channel(sum.w));
        if (top + k < n) surf2Dwrite(pixel, out, 4 * x, top + k);
    }
}
