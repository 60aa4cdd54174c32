// The pull of all n bodies on each. A body is its place and, in w, its mass. A work-item takes GRAIN bodies, and the
// others pass by in tiles in local memory. `softening` is added to each squared distance.
__kernel void nbody(__global const float4 *restrict bodies, __global float *restrict pulls, float softening, uint n)
{
    __local float4 tile[WG];
    const uint id = get_local_id(0), first = get_group_id(0) * WG * GRAIN + id;
    float4 own[GRAIN];
    float pull[GRAIN][3];
    #pragma unroll
    for (uint k = 0; k < GRAIN; k++) {
        own[k] = bodies[min(first + k * WG, n - 1)];
        pull[k][0] = pull[k][1] = pull[k][2] = 0;
    }

    for (uint base = 0; base < n; base += WG) {
        float4 body = bodies[min(base + id, n - 1)];
        if (base + id >= n) body.w = 0;
        tile[id] = body;
        barrier(CLK_LOCAL_MEM_FENCE);

        // Each tile has its own sums, since one long sum would round the small terms away.
        float part[GRAIN][3] = {{0}};
        #pragma unroll 16
        for (uint j = 0; j < WG; j++) {
            const float4 other = tile[j];
            #pragma unroll
            for (uint k = 0; k < GRAIN; k++) {
                const float x = other.x - own[k].x, y = other.y - own[k].y, z = other.z - own[k].z;
                const float inverse = rsqrt(softening + x * x + y * y + z * z);
                const float strength = other.w * inverse * (inverse * inverse);
                part[k][0] += x * strength, part[k][1] += y * strength, part[k][2] += z * strength;
            }
        }
        #pragma unroll
        for (uint k = 0; k < GRAIN; k++) pull[k][0] += part[k][0], pull[k][1] += part[k][1], pull[k][2] += part[k][2];
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    #pragma unroll
    for (uint k = 0; k < GRAIN; k++) {
        const uint i = first + k * WG;
        if (i < n) pulls[3 * i] = pull[k][0], pulls[3 * i + 1] = pull[k][1], pulls[3 * i + 2] = pull[k][2];
    }
}
