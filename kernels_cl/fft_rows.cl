// The forward FFT of rows of LENGTH points, each in one work-group. An item keeps 16 points in registers, so that
// 1,024 points pass through local memory twice. `roots` holds exp(-2 pi i k / LENGTH).
#include "fft.cl"
#define TEAM (LENGTH / 16)
#define PADDED(i) ((i) + (i) / 16)

// z times exp(-2 pi i k / 16), for k below 8.
pair turned(pair z, uint k)
{
#ifdef DOUBLE
    const real cosines[4] = {1, 0.92387953251128676, 0.70710678118654752, 0.38268343236508977};
#else
    const real cosines[4] = {1, 0.92387953f, 0.70710678f, 0.38268343f};
#endif
    if (k >= 4) z = make(z.y, -z.x);
    return k % 4 ? mul(z, make(cosines[k % 4], -cosines[4 - k % 4])) : z;
}

// One pass, after passes whose radices multiply to `done`. The item has `ways` butterflies, whose points alternate.
void butterflies(pair *v, __global const pair *roots, uint item, uint done, uint ways)
{
    pair w[16];
    #pragma unroll
    for (uint p = 0; p < 16; p++) {
        const uint way = p % ways, r = p / ways;
        if (done == 1 || r == 0) continue;
        if (r == 1) w[p] = roots[((item + way * TEAM) & (done - 1)) * (TEAM * ways / done)];
        else w[p] = mul(w[way + r / 2 * ways], w[way + (r - r / 2) * ways]);
        v[p] = mul(v[p], w[p]);
    }
    #pragma unroll
    for (uint stage = 0; stage < 4; stage++) {
        const uint apart = 8 >> stage;
        #pragma unroll
        for (uint p = 0; p < 16; p++) {
            if (apart < ways || p & apart) continue;
            TWO(v[p], v[p + apart])
            v[p + apart] = turned(v[p + apart], (p % apart - p % ways) << stage);
        }
    }
}

// Where `butterflies` leaves its p-th result: each butterfly's are in bit-reversed order.
uint place(uint p, uint ways)
{
    const uint reversed[16] = {0, 8, 4, 12, 2, 10, 6, 14, 1, 9, 5, 13, 3, 11, 7, 15};
    return p % ways + reversed[p / ways];
}

void exchange(pair *v, __local pair *tile, uint item, uint done)
{
    const uint k = item & (done - 1);
    #pragma unroll
    for (uint p = 0; p < 16; p++) tile[PADDED((item - k) * 16 + k + p * done)] = v[place(p, 1)];
    barrier(CLK_LOCAL_MEM_FENCE);
    #pragma unroll
    for (uint p = 0; p < 16; p++) v[p] = tile[PADDED(item + p * TEAM)];
}

// LENGTH is from 512 to 4096, which takes three passes.
__kernel __attribute__((reqd_work_group_size(TEAM, 1, 1)))
void fft_rows(__global const pair *restrict in, __global pair *restrict out, __global const pair *restrict roots)
{
    __local pair tile[PADDED(LENGTH)];
    const uint item = get_local_id(0), start = get_group_id(0) * LENGTH + item;
    pair v[16];
    #pragma unroll
    for (uint p = 0; p < 16; p++) v[p] = in[start + p * TEAM];
    butterflies(v, roots, item, 1, 1);
    exchange(v, tile, item, 1);
    butterflies(v, roots, item, 16, 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    exchange(v, tile, item, 16);
    butterflies(v, roots, item, 256, 4096 / LENGTH);
    #pragma unroll
    for (uint p = 0; p < 16; p++) out[start + p * TEAM] = v[place(p, 4096 / LENGTH)];
}
