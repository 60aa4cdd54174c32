// A Gaussian blur of 5 x 5 on an image of n x n pixels with four 8-bit channels. `in` has two more rows above and
// below, and the sampler repeats its left and right edges. A work-item takes a column of GRAIN pixels.
float weight(int tap) { return tap == 2 ? 0.375f : tap % 2 ? 0.25f : 0.0625f; }

__kernel void blur(__read_only image2d_t in, sampler_t sampler, __write_only image2d_t out, int n)
{
    const int x = get_global_id(0), top = get_global_id(1) * GRAIN;
    if (x >= n) return;

    float4 rows[GRAIN + 4];
    #pragma unroll
    for (int k = 0; k < GRAIN + 4; k++) {
        rows[k] = 0;
        #pragma unroll
        for (int tap = 0; tap < 5; tap++)
            rows[k] += weight(tap) * read_imagef(in, sampler, (float2)(x + tap - 1.5f, top + k + 0.5f));
    }
    #pragma unroll
    for (int k = 0; k < GRAIN; k++) {
        float4 sum = 0;
        #pragma unroll
        for (int tap = 0; tap < 5; tap++) sum += weight(tap) * rows[k + tap];
        if (top + k < n) write_imagef(out, (int2)(x, top + k), sum);
    }
}
