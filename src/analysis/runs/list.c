#include "analysis/runs/list.h"

#include <stdlib.h>

#include "analysis/order.h"
#include "base/alloc.h"
#include "record/folder.h"

void run_list_add(struct run_list *list, const char *file, const struct record *record)
{
    *XAPPEND(list->runs, list->count) = run_summarize(record, file, &list->arena);
}

void run_list_add_unread(struct run_list *list, const char *message)
{
    *XAPPEND(list->unread, list->unread_count) = must((void *)arena_text(&list->arena, message));
}

static void visit_record(void *list, const char *path, const struct record *record)
{
    run_list_add(list, path, record);
}

static void visit_unread(void *list, const char *message)
{
    run_list_add_unread(list, message);
}

static int compare_files(const void *a, const void *b)
{
    return compare_names(((const struct run_summary *)a)->file,
                         ((const struct run_summary *)b)->file);
}

int run_list_add_folder(struct run_list *list, const char *path, struct error *error)
{
    size_t runs = list->count, unread = list->unread_count;
    int result = folder_read(path, &(struct folder_visitor){visit_record, visit_unread, list},
                             &list->passed_over, error);

    if (list->count > runs)
        SORT(list->runs + runs, list->count - runs, compare_files);
    if (list->unread_count > unread)
        array_sort(list->unread + unread, list->unread_count - unread, sizeof(const char *),
                   compare_names_at);
    return result;
}

char **run_list_files(const struct run_list *list, char *const *named, size_t named_count)
{
    char **files = xcalloc(named_count + list->count, sizeof *files);

    memcpy(files, named, named_count * sizeof *files);
    for (size_t i = 0; i < list->count; i++)
        files[named_count + i] = (char *)list->runs[i].file;
    return files;
}

void run_list_release(struct run_list *list)
{
    free(list->runs);
    free(list->unread);
    arena_release(&list->arena);
    *list = (struct run_list){0};
}
