#include "record/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/json_writer.h"
#include "base/mounts.h"
#include "base/text.h"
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

struct nfs_search {
    char device[32];
    bool found;
};

static void spot_old_nfs(void *context, const struct mount *mount)
{
    struct nfs_search *search = context;

    search->found |= text_equal(mount->device, search->device) && text_equal(mount->type, "nfs");
}

/* Before version 4, NFS leaves locks to a daemon of their own, and waits without end for one that
 * is down although the file can be written. The mount table tells this without asking a server. */
static bool needs_lock_daemon(int fd)
{
    struct stat status;
    struct nfs_search search = {0};

    if (fstat(fd, &status) < 0)
        return true;
    snprintf(search.device, sizeof search.device, "%u:%u", major(status.st_dev),
             minor(status.st_dev));
    return mounts_each(NULL, spot_old_nfs, &search) < 0 || search.found;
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

/* `type` is for a whole line, and else NULL. */
static void put_struct(struct json_writer *json, const char *name, const char *type,
                       const struct schema *schema, const char *base)
{
    (schema->is_row ? json_open_array : json_open_object)(json, name);
    if (type)
        json_put_text(json, "type", type);
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        const char *key = schema->is_row ? NULL : field->name;

        if (field->type == FIELD_TEXT) {
            json_put_text(json, key, field_text(field, base));
        } else if (field->type == FIELD_STRUCT) {
            put_struct(json, key, NULL, field->schema(), base + field->offset);
        } else if (field->type == FIELD_ARRAY) {
            size_t count;
            const char *items = field_items(field, base, &count);

            json_open_array(json, key);
            for (size_t j = 0; j < count; j++)
                put_struct(json, NULL, NULL, field->schema(), items + j * field->schema()->size);
            json_close_array(json);
        } else if (field->type == FIELD_ENUM) {
            json_put_text(json, key, field->names[field_number(field, base)]);
        } else if (field->type == FIELD_BOOL) {
            json_put_bool(json, key, field_number(field, base));
        } else {
            json_put_known(json, key, field_number(field, base));
        }
    }
    (schema->is_row ? json_close_array : json_close_object)(json);
}

void record_write(FILE *out, const struct entry *entry)
{
    const struct field *field = &entry_fields[entry->kind];

    put_struct(&(struct json_writer){.out = out}, NULL, field->name, field->schema(),
               (const char *)&entry->run);
}
