/* The body of the loops in vectors.c, which includes it once for each width. It defines NAMED, which makes
 * names apart; TARGET, the attributes of a function; Vector, of unsigned bytes; and MASK, which gathers the
 * top bits of a vector. */

TARGET static inline Vector NAMED(load)(const char *at)
{
    Vector vector;
    memcpy(&vector, at, sizeof vector);
    return vector;
}

TARGET static void NAMED(find)(const char *at, size_t blocks, const char *wanted, uint64_t *masks)
{
    const guchar a = (guchar)wanted[0], b = (guchar)wanted[1], c = (guchar)wanted[2], d = (guchar)wanted[3];
    for (size_t block = 0; block < blocks; block++) {
        uint64_t mask = 0;
        for (size_t i = 0; i < SCAN_BLOCK; i += sizeof(Vector), at += sizeof(Vector)) {
            Vector bytes = NAMED(load)(at);
            mask |= (uint64_t)MASK((bytes == a) | (bytes == b) | (bytes == c) | (bytes == d)) << i;
        }
        masks[block] = mask;
    }
}

TARGET static size_t NAMED(check_utf8)(const char *text, size_t length)
{
    size_t at = 0;
    for (; length - at >= sizeof(Vector); at += sizeof(Vector)) {
        Vector here = NAMED(load)(text + at);
        Vector third = NAMED(load)(text + at - 3);
        if (!MASK(here | third))
            continue;
        Vector first = NAMED(load)(text + at - 1);
        Vector second = NAMED(load)(text + at - 2);
        Vector awaited = (Vector)((first >= 0xc0) | (second >= 0xe0) | (third >= 0xf0));
        Vector continues = (Vector)((here & 0xc0) == 0x80);
        Vector never = (Vector)(((here & 0xfe) == 0xc0) | (here > 0xf4));
        Vector overlong = (Vector)(((first == 0xe0) & (here < 0xa0)) | ((first == 0xf0) & (here < 0x90)));
        Vector beyond = (Vector)(((first == 0xed) & (here >= 0xa0)) | ((first == 0xf4) & (here >= 0x90)));
        if (MASK((awaited ^ continues) | never | overlong | beyond))
            break;
    }
    return at;
}
