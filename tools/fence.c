/* A malloc that ends each block at pages that cannot be read. See tools/fence. */
#define _GNU_SOURCE
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

void *__libc_malloc(size_t), *__libc_realloc(void *, size_t), __libc_free(void *);

#define ARENA ((size_t)1 << 46)
#define PAGE ((size_t)4096)
#define FLAGS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)
#define MAX_BLOCKS 25000 /* Each takes two of the 65,530 mappings that Linux allows. */

typedef struct { char *start; size_t size; } header;

static char *arena;
static atomic_size_t used, blocks;

static size_t mapped(size_t size) { return (size + 32 + PAGE - 1) / PAGE * PAGE; }
static int is_fenced(void *p) { return arena && (size_t)((char *)p - arena) < ARENA; }

/* Called after the imports, whose blocks would use up the mappings. */
void start_fencing(void) { arena = mmap(NULL, ARENA, PROT_NONE, FLAGS, -1, 0); }

void *malloc(size_t size) {
    if (!arena || size < 100 || size >> 31 || blocks > MAX_BLOCKS)
        return __libc_malloc(size);
    /* The fence is wide, because a strided read can miss by several lengths. */
    size_t length = mapped(size), span = 5 * length + 16 * PAGE;
    size_t at = atomic_fetch_add(&used, span);
    if (at + span > ARENA || mprotect(arena + at, length, PROT_READ | PROT_WRITE))
        return __libc_malloc(size);
    blocks++;
    char *block = arena + at + length - (size + 15) / 16 * 16;
    ((header *)block)[-1] = (header){arena + at, size};
    return memset(block, 0xff, size); /* A double that is never written is a NaN. */
}

void free(void *block) {
    if (!is_fenced(block)) return __libc_free(block);
    header own = ((header *)block)[-1];
    mmap(own.start, mapped(own.size), PROT_NONE, FLAGS | MAP_FIXED, -1, 0);
    blocks--;
}

void *realloc(void *block, size_t size) {
    if (!is_fenced(block)) return __libc_realloc(block, size);
    size_t old_size = ((header *)block)[-1].size;
    void *moved = __libc_malloc(size);
    if (moved) {
        memcpy(moved, block, old_size < size ? old_size : size);
        free(block);
    }
    return moved;
}
