/* What Zest changes in stock Lua 5.1. `build.rs` has `lua.h` include this. */

/* As in Redis, a long string or comment may hold another `[[`. */
#undef LUA_COMPAT_LSTR

/* Shows each error to the panic function first, which refuses to let it jump over Rust's frames. */
#undef LUAI_THROW
#ifdef LUA_USE_ULONGJMP
#define LUAI_THROW(L, c) (G(L)->panic(L), _longjmp((c)->b, 1))
#else
#define LUAI_THROW(L, c) (G(L)->panic(L), longjmp((c)->b, 1))
#endif

/* Makes Lua 5.1 hash all of a long string.
 *
 * Lua interns every string, by a hash of at most 32 evenly spaced bytes. Strings that differ only between
 * those, as a queue's jobs may, all share one chain, and a script that reads them takes quadratic time.
 * There is no option for it, so this extends the declaration of `step` in `luaS_newlstr`, the only place in
 * lstring.c with that name:
 *
 *     size_t step = (l>>5)+1;    becomes    size_t seed = (h = zest_seed(str, l)), stride = (l>>5)+1;
 */
#ifdef lstring_c

#include <stdint.h>
#include <string.h>

/* A short string keeps the stock seed, its length, so that `pairs` gives its keys in Redis's order. */
static unsigned int zest_seed(const char *text, size_t len) {
    uint64_t hash = len, word;
    size_t at;
    if (len < 32) return (unsigned int)len;
    for (at = 0; at < len; at += sizeof word) {
        /* The last word may overlap the one before it. */
        memcpy(&word, text + (len - at < sizeof word ? len - sizeof word : at), sizeof word);
        hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return (unsigned int)hash;
}

/* The name comes three times: in its declaration, and twice in the loop that samples the bytes. */
#define ZEST_PASTE(name, number) name##number
#define ZEST_NUMBERED(name, number) ZEST_PASTE(name, number)
#define step ZEST_NUMBERED(zest_step_, __COUNTER__)
#define zest_step_0 seed = (h = zest_seed(str, l)), stride
#define zest_step_1 stride
#define zest_step_2 stride

#endif
