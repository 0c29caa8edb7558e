/* Usage: PROGRAM WAY FILE. Copies the file to standard output, which is a file too, in one of the ways that
 * programs read. */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PARTS = 7, BLOCK = 100000 };

static const char *path;

static long check(long result)
{
    if (result < 0)
        err(1, "%s", path);
    return result;
}

static int open_file(void)
{
    return (int)check(open(path, O_RDONLY));
}

static size_t size_by_name(void)
{
    struct stat about;
    check(stat(path, &about));
    return (size_t)about.st_size;
}

/* With a single read, as careless programs do. */
static size_t copy_range(int fd, size_t offset, size_t length)
{
    char *bytes = malloc(length + 1);
    size_t got = (size_t)check(pread(fd, bytes, length, (off_t)offset));
    check(pwrite(STDOUT_FILENO, bytes, got, (off_t)offset));
    free(bytes);
    return got;
}

static void size_then_read(void)
{
    size_t size = size_by_name();
    copy_range(open_file(), 0, size);
}

static void read_to_end(void)
{
    int fd = open_file();
    for (size_t at = 0; copy_range(fd, at, BLOCK); at += BLOCK)
        continue;
}

static void map(int flags)
{
    size_t size = size_by_name();
    const char *bytes = mmap(NULL, size, PROT_READ, flags, open_file(), 0);
    check(bytes == MAP_FAILED ? -1 : write(STDOUT_FILENO, bytes, size));
}

static void map_shared(void)
{
    map(MAP_SHARED);
}

static void map_private(void)
{
    map(MAP_PRIVATE);
}

static void send_to_end(void)
{
    for (int fd = open_file(); check(sendfile(STDOUT_FILENO, fd, NULL, 1 << 20));)
        continue;
}

static void ranges_in_processes(void)
{
    size_t size = size_by_name();
    for (size_t part = PARTS; part-- > 0;) {
        size_t start = size * part / PARTS;
        if (check(fork()) == 0) {
            copy_range(open_file(), start, size * (part + 1) / PARTS - start);
            exit(0);
        }
    }
    for (int status; wait(&status) > 0;)
        if (status)
            exit(1);
}

static int shared_fd;
static _Atomic size_t next_block;

static void *copy_blocks(void *unused)
{
    while (copy_range(shared_fd, next_block++ * BLOCK, BLOCK))
        continue;
    return unused;
}

/* It never asks for the size, so some threads read beyond the end. */
static void blocks_in_threads(void)
{
    pthread_t threads[PARTS];
    shared_fd = open_file();
    for (size_t i = 0; i < PARTS; i++)
        pthread_create(&threads[i], NULL, copy_blocks, NULL);
    for (size_t i = 0; i < PARTS; i++)
        pthread_join(threads[i], NULL);
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*copy)(void);
    } WAYS[] = {{"size", size_then_read},      {"end", read_to_end},      {"shared", map_shared},
                {"private", map_private},      {"sendfile", send_to_end}, {"ranges", ranges_in_processes},
                {"threads", blocks_in_threads}};
    for (size_t i = 0; count == 3 && i < sizeof WAYS / sizeof *WAYS; i++) {
        if (strcmp(words[1], WAYS[i].name) == 0) {
            path = words[2];
            WAYS[i].copy();
            return 0;
        }
    }
    return 2;
}
