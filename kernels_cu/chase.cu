// One thread follows n links. Each launch goes on where the last stopped, so that a short launch
// does not find its own earlier path in the cache.
typedef unsigned int uint;
typedef unsigned long long u64;

extern "C" __global__ void chase(const uint *next, uint *cursor, u64 n)
{
    uint at = cursor[0];
    for (u64 step = 0; step < n; step++) at = next[at];
    cursor[0] = at;
}
