#include "rank/allocations/python.h"

#include <string.h>

#include "rank/allocations/next.h"
#include "rank/allocations/table.h"

/* Offsets in a 64-bit build with a GIL. */
enum {
    OBJECT_TYPE = 8,
    OBJECT_LENGTH = 16,
    STRING_STATE = 32,
    BYTES_TEXT = 32,
    CODE_FIRST_LINE = 68,  /* from 3.13 */
    CODE_LINE_TABLE = 136, /* the same */
    FRAME_IS_ENTRY = 68,   /* 3.11 */
};

/* In a free-threaded build. */
enum {
    LONGER_HEAD = 16, /* so much moves each field of an object, its type too */
    OBJECT_LOCAL_REFERENCES = 12,
    OBJECT_SHARED_REFERENCES = 16, /* above two flags */
    FRAME_CODE_COPY = 72,          /* from 3.14, each thread runs its own copy of the code */
    CODE_COPIES = 208,
};

enum {
    STRING_IS_COMPACT = 1 << 5,
    STRING_IS_ASCII = 1 << 6,
    REFERENCE_TAGS = 3,  /* from 3.14, in a frame's pointer to its code */
    OWNED_BY_MARKER = 3, /* or above */
    UTF8_LONGEST = 4,
};

static const struct layout {
    const char *version;
    int minor;
    int head; /* 0 or LONGER_HEAD, to be added to the offsets in code and strings */
    int thread_frame, c_frame_current; /* the second is -1 where there is no _PyCFrame between */
    int frame_caller, frame_code, frame_instruction, frame_owner;
    int code_file, code_name, code_instructions;
    int ascii_text, other_text;
} layouts[] = {
    {"3.6.", 6, 0, 24, -1, 24, 32, 120, 0, 96, 104, 0, 48, 72},
    {"3.7.", 7, 0, 24, -1, 24, 32, 104, 0, 96, 104, 0, 48, 72},
    {"3.8.", 8, 0, 24, -1, 24, 32, 104, 0, 104, 112, 0, 48, 72},
    {"3.9.", 9, 0, 24, -1, 24, 32, 104, 0, 104, 112, 0, 48, 72},
    {"3.10.", 10, 0, 24, -1, 24, 32, 96, 0, 104, 112, 0, 48, 72},
    {"3.11.", 11, 0, 56, 8, 48, 32, 56, 0, 112, 128, 184, 48, 72},
    {"3.12.", 12, 0, 56, 0, 8, 0, 56, 70, 112, 128, 192, 40, 56},
    {"3.13.", 13, 0, 72, -1, 8, 0, 56, 70, 112, 128, 200, 40, 56},
    {"3.13.", 13, LONGER_HEAD, 72, -1, 8, 0, 56, 70, 112, 128, 200, 40, 56},
    {"3.14.", 14, 0, 72, -1, 8, 0, 56, 74, 112, 128, 208, 40, 56},
    {"3.14.", 14, LONGER_HEAD, 72, -1, 8, 0, 56, 78, 112, 128, 0, 40, 56},
};

/* PyCodeAddressRange. */
struct line_search {
    int start, end, line;
    struct {
        int line;
        const char *next, *limit;
    } table;
};

static struct {
    const char *(*Py_GetVersion)(void);
    int (*Py_IsInitialized)(void);
    void *(*PyGILState_GetThisThreadState)(void);
    int (*PyCode_Addr2Line)(const void *code, int offset);
    int (*_PyCode_CheckLineNumber)(int offset, struct line_search *);
    const void *_PyEval_EvalFrameDefault, *PyCode_Type, *PyUnicode_Type;
    const void *_Py_NegativeRefcount; /* only in a debug build, whose objects may differ */
} python;

static const struct layout *layout;
static bool is_free_threaded;
static char unknown_version[TABLE_VERSION_SIZE];

static const void *at(const void *object, int offset)
{
    return (const char *)object + offset;
}

static const void *pointer_at(const void *object, int offset)
{
    return *(const void *const *)at(object, offset);
}

static uint8_t byte_at(const void *object, int offset)
{
    return *(const uint8_t *)at(object, offset);
}

static const void *field(const void *object, int offset)
{
    return at(object, layout->head + offset);
}

/* A frame that is being left may hold code that is being destroyed, with no references. */
static bool is_live(const void *object, const void *type)
{
    if (!object || pointer_at(field(object, OBJECT_TYPE), 0) != type)
        return false;
    if (!is_free_threaded)
        return pointer_at(object, 0) != NULL;
    return *(const uint32_t *)at(object, OBJECT_LOCAL_REFERENCES) ||
           *(const int64_t *)at(object, OBJECT_SHARED_REFERENCES) >> 2 > 0;
}

#define FIND(name) (python.name = (__typeof__(python.name))next_symbol_in(library, #name))

static const struct layout *find_layout(const char *library, const char *version)
{
    if (sizeof(void *) != 8 || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ ||
        !FIND(PyGILState_GetThisThreadState) || !FIND(PyCode_Addr2Line) ||
        !FIND(_PyEval_EvalFrameDefault) || !FIND(PyCode_Type) || !FIND(PyUnicode_Type) ||
        (is_free_threaded && !FIND(_PyCode_CheckLineNumber)) || FIND(_Py_NegativeRefcount))
        return NULL;
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
        if (strncmp(version, layouts[i].version, strlen(layouts[i].version)) == 0 &&
            is_free_threaded == (layouts[i].head != 0))
            return &layouts[i];
    return NULL;
}

uintptr_t python_start(const char *library)
{
    if (!FIND(Py_GetVersion) || !FIND(Py_IsInitialized))
        return 0;
    const char *version = python.Py_GetVersion();

    is_free_threaded = strstr(version, "free-threading");
    __atomic_store_n(&layout, find_layout(library, version), __ATOMIC_RELEASE);
    for (size_t i = 0; !layout && i + 1 < sizeof unknown_version && version[i] > ' '; i++)
        unknown_version[i] = version[i];
    return (uintptr_t)python.Py_GetVersion;
}

const char *python_unknown_version(void)
{
    return unknown_version;
}

bool python_is_free_threaded(void)
{
    return is_free_threaded;
}

bool python_is_running(void)
{
    return python.Py_IsInitialized();
}

/* From 3.12, each call of the loop starts with a frame that only marks it. */
static bool is_marker(const void *frame)
{
    return layout->frame_owner && byte_at(frame, layout->frame_owner) >= OWNED_BY_MARKER;
}

const struct python_frame *python_innermost(void)
{
    /* It stops being initialized before it frees the states of threads that still run. */
    const void *thread = __atomic_load_n(&layout, __ATOMIC_ACQUIRE) && python_is_running()
                             ? python.PyGILState_GetThisThreadState()
                             : NULL;
    const void *frame = thread ? pointer_at(thread, layout->thread_frame) : NULL;

    if (frame && layout->c_frame_current >= 0)
        frame = pointer_at(frame, layout->c_frame_current);
    return frame;
}

bool python_is_loop(uintptr_t function)
{
    return function == (uintptr_t)python._PyEval_EvalFrameDefault;
}

const struct python_frame *python_caller(const struct python_frame *frame, bool *same_loop)
{
    if (layout->minor >= 12)
        *same_loop = !is_marker(frame);
    else
        *same_loop = layout->minor == 11 && !byte_at(frame, FRAME_IS_ENTRY);
    return pointer_at(frame, layout->frame_caller);
}

static char *put_utf8(char *out, uint32_t point)
{
    static const uint8_t first_marks[] = {0, 0xc0, 0xe0, 0xf0};

    if (point == 0 || (point >= 0xd800 && point < 0xe000))
        point = '?';
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *out++ = (char)(first_marks[more] | point >> 6 * more);
    while (more-- > 0)
        *out++ = (char)(0x80 | (point >> 6 * more & 0x3f));
    return out;
}

/* Returns the end of what it wrote, after the NUL. */
static char *put_string(char *out, const char *end, const void *string)
{
    /* In a free-threaded 3.14, the first field has a byte to itself in place of two bits. */
    int shift = is_free_threaded && layout->minor >= 14 ? 6 : 0;
    uint32_t state = is_live(string, python.PyUnicode_Type)
                         ? *(const uint32_t *)field(string, STRING_STATE) >> shift
                         : 0;

    if (state & STRING_IS_COMPACT) {
        const char *text =
            field(string, state & STRING_IS_ASCII ? layout->ascii_text : layout->other_text);
        int64_t length = *(const int64_t *)field(string, OBJECT_LENGTH);
        uint32_t width = state >> 2 & 7;

        for (int64_t i = 0; i < length && end - out > UTF8_LONGEST; i++)
            out = put_utf8(out, width == 1   ? ((const uint8_t *)text)[i]
                                : width == 2 ? ((const uint16_t *)text)[i]
                                             : ((const uint32_t *)text)[i]);
    }
    *out = '\0';
    return out + 1;
}

/* Of the frame's instruction, in bytes. */
static int offset_in(const void *frame, const void *code)
{
    const char *first = field(code, layout->code_instructions);

    if (layout->minor < 11)
        return *(const int *)at(frame, layout->frame_instruction) * (layout->minor == 10 ? 2 : 1);
    if (!layout->code_instructions) {
        const char *const *copies = pointer_at(field(code, CODE_COPIES), 0); /* after their count */

        first = copies[1 + *(const int32_t *)at(frame, FRAME_CODE_COPY)];
    }
    return (int)((const char *)pointer_at(frame, layout->frame_instruction) - first);
}

/* Without a GIL, PyCode_Addr2Line may read what another thread is changing for a debugger. */
static int line_at(const void *code, int offset)
{
    if (!is_free_threaded)
        return python.PyCode_Addr2Line(code, offset);
    const void *table = pointer_at(field(code, CODE_LINE_TABLE), 0);
    const char *bytes = field(table, BYTES_TEXT);
    struct line_search search = {-1,
                                 0,
                                 -1,
                                 {*(const int *)field(code, CODE_FIRST_LINE), bytes,
                                  bytes + *(const int64_t *)field(table, OBJECT_LENGTH)}};

    return offset < 0 ? search.table.line : python._PyCode_CheckLineNumber(offset, &search);
}

size_t python_describe(const struct python_frame *frame, char text[static PYTHON_TEXT_SIZE],
                       int *line)
{
    const char *code = is_marker(frame) ? NULL : pointer_at(frame, layout->frame_code);

    if (code)
        code -= (uintptr_t)code & REFERENCE_TAGS;
    if (!is_live(code, python.PyCode_Type))
        return 0;
    *line = line_at(code, offset_in(frame, code));
    char *end = put_string(text, text + PYTHON_TEXT_SIZE / 4,
                           pointer_at(field(code, layout->code_name), 0));
    end = put_string(end, text + PYTHON_TEXT_SIZE, pointer_at(field(code, layout->code_file), 0));
    return (size_t)(end - text);
}
