#include "record/writer.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/json_writer.h"
#include "record/schema.h"

/* Creating the new name first claims it against another job that does the same. */
static char *move_aside(const char *path, struct error *error)
{
    for (unsigned number = 1;; number++) {
        char *name = xasprintf("%s.%u", path, number);
        int claim = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

        if (claim >= 0 && close(claim) == 0 && rename(path, name) == 0)
            return name;
        bool taken = claim < 0 && errno == EEXIST;
        error_set(error, "cannot keep the existing %s as %s: %s", path, name, strerror(errno));
        if (claim >= 0)
            unlink(name);
        free(name);
        if (!taken)
            return NULL;
    }
}

/* Before version 4, NFS leaves locks to a daemon of their own, and waits without end for one that
 * is down although the file can be written. The mount table tells this without asking a server. */
static bool needs_lock_daemon(int fd)
{
    struct stat status;
    char device[32];
    char *line = NULL;
    bool needs = false;

    if (fstat(fd, &status) < 0)
        return true;
    FILE *mounts = fopen("/proc/self/mountinfo", "re");

    if (!mounts)
        return true;
    snprintf(device, sizeof device, " %u:%u ", major(status.st_dev), minor(status.st_dev));
    for (size_t size = 0; !needs && getline(&line, &size, mounts) > 0;)
        needs = strstr(line, device) && strstr(line, " - nfs ");
    free(line);
    fclose(mounts);
    return needs;
}

/* The lock is the process's, which no child inherits and which NFS 4 shows to other hosts. Its byte
 * is far past any data, as a lock on SMB keeps readers out. */
static struct flock writer_lock(short type)
{
    return (struct flock){
        .l_type = type, .l_start = (off_t)1 << (8 * sizeof(off_t) - 2), .l_len = 1};
}

/* If the lock is refused, the record is as good without. */
void record_mark_writer(int fd)
{
    struct flock lock = writer_lock(F_WRLCK);

    if (!needs_lock_daemon(fd))
        fcntl(fd, F_SETLK, &lock);
}

bool record_has_writer(int fd)
{
    struct flock lock = writer_lock(F_RDLCK);

    return !needs_lock_daemon(fd) && fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

FILE *record_create(const char *path, char **kept_as, struct error *error)
{
    bool is_inherited = strncmp(path, "/dev/std", 8) == 0 || strncmp(path, "/dev/fd/", 8) == 0;
    struct stat status;

    *kept_as = NULL;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
        !is_inherited && !(*kept_as = move_aside(path, error)))
        return NULL;
    /* Not blocking, so that a pipe without a reader is an error and not a hang. */
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK, 0666);
    FILE *out = fd >= 0 && fcntl(fd, F_SETFL, O_APPEND) == 0 ? fdopen(fd, "a") : NULL;
    if (!out) {
        error_set(error, "cannot write %s: %s", path, strerror(errno));
        if (fd >= 0)
            close(fd);
        return NULL;
    }
    /* The job may have a device or an inherited file too, and wait to lock it. */
    if (!is_inherited && fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        record_mark_writer(fd);
    return out;
}

/* A record can have tens of millions of numbers, so a line is put together here, where the next
 * byte's place stays in a register, and not through a json_writer. */
enum {
    CHUNK = 32 * 1024,
    SHORT_TEXT = 128,
    FIELD_ROOM = 512, /* for a name, a short text or number, and the brackets that follow */
    EIGHT_DIGITS = 100000000
};

struct line {
    FILE *out;
    char bytes[CHUNK + FIELD_ROOM];
};

static char *drain(struct line *line, const char *at)
{
    fwrite_unlocked(line->bytes, 1, (size_t)(at - line->bytes), line->out);
    return line->bytes;
}

/* A digit in each byte, the first in the lowest. Each step halves all the groups at once. */
static inline uint64_t spread_digits(uint64_t value)
{
    uint64_t fours = value / 10000 | value % 10000 << 32;
    uint64_t high = fours * 10486 >> 20 & UINT64_C(0x7f0000007f);
    uint64_t twos = high | (fours - 100 * high) << 16;

    high = twos * 103 >> 10 & UINT64_C(0x000f000f000f000f);
    return high | (twos - 10 * high) << 8;
}

static inline char *put_digits(char *at, uint64_t digits, int skipped)
{
    digits = htole64((digits | UINT64_C(0x3030303030303030)) >> 8 * skipped);
    memcpy(at, &digits, sizeof digits);
    return at + sizeof digits - skipped;
}

static inline char *put_short_number(char *at, uint64_t value)
{
    if (value < 10) {
        *at = (char)('0' + value);
        return at + 1;
    }
    uint64_t digits = spread_digits(value);

    return put_digits(at, digits, __builtin_ctzll(digits) / 8);
}

static inline char *put_number(char *at, int64_t value)
{
    if (value < 0)
        return mempcpy(at, "null", 4);
    uint64_t high = (uint64_t)value / EIGHT_DIGITS, low = (uint64_t)value % EIGHT_DIGITS;

    if (high == 0)
        return put_short_number(at, low);
    at = high < EIGHT_DIGITS ? put_short_number(at, high)
                             : put_digits(put_short_number(at, high / EIGHT_DIGITS),
                                          spread_digits(high % EIGHT_DIGITS), 0);
    return put_digits(at, spread_digits(low), 0);
}

static char *put_name(char *at, const char *name)
{
    *at++ = '"';
    while (*name)
        *at++ = *name++;
    *at++ = '"';
    return at;
}

static char *put_text(struct line *line, char *at, const char *text)
{
    size_t length = 0;

    if (!text)
        return mempcpy(at, "null", 4);
    for (; length < SHORT_TEXT && json_is_plain(text[length]); length++)
        at[length + 1] = text[length];
    if (text[length]) {
        at = drain(line, at);
        json_put_text(&(struct json_writer){.out = line->out}, NULL, text);
        return at;
    }
    at[0] = at[length + 1] = '"';
    return at + length + 2;
}

static char *put_struct(struct line *line, char *at, const struct schema *schema, const char *base);

static char *put_array(struct line *line, char *at, const struct field *field, const char *base)
{
    size_t count;
    const char *items = field_items(field, base, &count);

    *at++ = '[';
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            *at++ = ',';
        at = put_struct(line, at, field->schema, items + i * field->schema->size);
    }
    *at++ = ']';
    return at;
}

/* All but the opening bracket. */
static char *put_fields(struct line *line, char *at, const struct schema *schema, const char *base)
{
    const struct field *end = schema->fields + schema->field_count;
    bool is_row = schema->is_row;

    for (const struct field *field = schema->fields; field < end; field++) {
        if (at > line->bytes + CHUNK)
            at = drain(line, at);
        if (!is_row) {
            at = put_name(at, field->name);
            *at++ = ':';
        }
        if (field_is_integer(field))
            at = put_number(at, field_number(field, base));
        else if (field->type == FIELD_TEXT)
            at = put_text(line, at, field_text(field, base));
        else if (field->type == FIELD_STRUCT)
            at = put_struct(line, at, field->schema, base + field->offset);
        else if (field->type == FIELD_ARRAY)
            at = put_array(line, at, field, base);
        else if (field->type == FIELD_ENUM)
            at = put_name(at, field->names[field_number(field, base)]);
        else
            at = stpcpy(at, field_number(field, base) ? "true" : "false");
        *at++ = ',';
    }
    at[-1] = is_row ? ']' : '}';
    return at;
}

static char *put_struct(struct line *line, char *at, const struct schema *schema, const char *base)
{
    *at = schema->is_row ? '[' : '{';
    return put_fields(line, at + 1, schema, base);
}

void record_write(FILE *out, const struct entry *entry)
{
    const struct schema *schema = entry_schemas[entry->kind];
    struct line line;
    char *at = put_name(stpcpy(line.bytes, "{\"type\":"), schema->name);

    line.out = out;
    *at++ = ',';
    at = put_fields(&line, at, schema, (const char *)&entry->run);
    *at++ = '\n';
    drain(&line, at);
}
