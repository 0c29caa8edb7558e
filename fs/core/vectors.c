/* SSE2 and NEON are part of their platforms. AVX2 is used where the processor turns out to have it. */
#include "core/vectors.h"

static void find_scalar(const char *at, size_t blocks, const char *wanted, uint64_t *masks)
{
    memset(masks, 0, blocks * sizeof *masks);
    for (size_t i = 0; i < blocks * SCAN_BLOCK; i++)
        masks[i / SCAN_BLOCK] |= (uint64_t)(memchr(wanted, at[i], 4) != NULL) << (i % SCAN_BLOCK);
}

/* It leaves all to the loop that takes a character at a time. */
static size_t check_utf8_scalar(G_GNUC_UNUSED const char *at, G_GNUC_UNUSED size_t length)
{
    return 0;
}

typedef guchar Narrow __attribute__((vector_size(16)));
#define NAMED(name) name##_narrow
#define TARGET
#define Vector Narrow
#define MASK(vector) lanes_mask((Lanes)(vector))
#include "core/vector_loops.h"
#undef NAMED
#undef TARGET
#undef Vector
#undef MASK

#if defined(__x86_64__)
#include <immintrin.h>

typedef guchar Wide __attribute__((vector_size(32)));
#define NAMED(name) name##_wide
#define TARGET __attribute__((target("avx2")))
#define Vector Wide
#define MASK(vector) (unsigned)_mm256_movemask_epi8((__m256i)(vector))
#include "core/vector_loops.h"
#endif

static const Vectors ALL[] = {
    {"scalar", find_scalar, check_utf8_scalar},
    {"baseline", find_narrow, check_utf8_narrow},
#if defined(__x86_64__)
    {"AVX2", find_wide, check_utf8_wide},
#endif
};

const Vectors *vectors_in_use;

const Vectors *vectors_available(size_t *count)
{
    *count = G_N_ELEMENTS(ALL);
#if defined(__x86_64__)
    __builtin_cpu_init();
    *count -= !__builtin_cpu_supports("avx2");
#endif
    return ALL;
}

__attribute__((constructor)) static void choose_vectors(void)
{
    size_t count;
    const Vectors *available = vectors_available(&count);
    vectors_in_use = &available[count - 1];
}

void lookahead_fill(Lookahead *ahead, const char *at, const char *end)
{
    size_t left = (size_t)(end - at);
    size_t blocks = MIN((left + SCAN_BLOCK - 1) / SCAN_BLOCK, SCAN_AHEAD);
    vectors_in_use->find(at, blocks, ahead->wanted, ahead->masks);
    if (left < blocks * SCAN_BLOCK)
        ahead->masks[blocks - 1] &= (UINT64_C(1) << (left % SCAN_BLOCK)) - 1;
}
