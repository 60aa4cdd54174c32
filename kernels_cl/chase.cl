// One work-item follows n links. Each launch goes on where the last stopped, so that a short launch
// does not find its own earlier path in the cache.
__kernel void chase(__global const uint *next, __global uint *cursor, ulong n)
{
    uint at = cursor[0];
    for (ulong step = 0; step < n; step++) at = next[at];
    cursor[0] = at;
}
