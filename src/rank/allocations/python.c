#include "rank/allocations/python.h"

#include <string.h>

#include "rank/allocations/linkage.h"

#define IF_LINKED EXPORTED __attribute__((weak)) extern

IF_LINKED const char *Py_GetVersion(void);
IF_LINKED int Py_IsInitialized(void);
IF_LINKED void *PyGILState_GetThisThreadState(void);
IF_LINKED int PyCode_Addr2Line(const void *code, int offset);
IF_LINKED void _PyEval_EvalFrameDefault(void);
IF_LINKED void _Py_NegativeRefcount(void); /* only in a debug build, whose objects may differ */
IF_LINKED char PyCode_Type[], PyUnicode_Type[];

enum {
    OBJECT_TYPE = 8,
    STRING_LENGTH = 16,
    STRING_STATE = 32,
    STRING_IS_COMPACT = 1 << 5,
    STRING_IS_ASCII = 1 << 6,
    FRAME_IS_ENTRY = 68, /* 3.11 */
    FRAME_OWNER = 70,    /* from 3.12 */
    OWNED_BY_C_STACK = 3,
    UTF8_LONGEST = 4,
};

/* Offsets in a 64-bit build. */
static const struct layout {
    const char *version;
    int minor;
    int thread_frame, c_frame_current; /* the second is -1 where there is no _PyCFrame between */
    int frame_caller, frame_code, frame_instruction;
    int code_file, code_name, code_instructions;
    int ascii_text, other_text;
} layouts[] = {
    {"3.6.", 6, 24, -1, 24, 32, 120, 96, 104, 0, 48, 72},
    {"3.7.", 7, 24, -1, 24, 32, 104, 96, 104, 0, 48, 72},
    {"3.8.", 8, 24, -1, 24, 32, 104, 104, 112, 0, 48, 72},
    {"3.9.", 9, 24, -1, 24, 32, 104, 104, 112, 0, 48, 72},
    {"3.10.", 10, 24, -1, 24, 32, 96, 104, 112, 0, 48, 72},
    {"3.11.", 11, 56, 8, 48, 32, 56, 112, 128, 184, 48, 72},
    {"3.12.", 12, 56, 0, 8, 0, 56, 112, 128, 192, 40, 56},
    {"3.13.", 13, 72, -1, 8, 0, 56, 112, 128, 200, 40, 56},
};

static const struct layout *layout;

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

/* A frame that is being left may hold code that is being destroyed, with no references. */
static bool is_live(const void *object, const void *type)
{
    return object && pointer_at(object, 0) && pointer_at(object, OBJECT_TYPE) == type;
}

void python_start(void)
{
    if (sizeof(void *) != 8 || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || !Py_GetVersion ||
        !_PyEval_EvalFrameDefault || _Py_NegativeRefcount)
        return;
    const char *version = Py_GetVersion();
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
        if (strncmp(version, layouts[i].version, strlen(layouts[i].version)) == 0 &&
            !strstr(version, "free-threading"))
            layout = &layouts[i];
}

/* From 3.12, each call of the loop starts with a frame that only marks it. */
static bool is_marker(const void *frame)
{
    return frame && layout->minor >= 12 && byte_at(frame, FRAME_OWNER) == OWNED_BY_C_STACK;
}

const struct python_frame *python_innermost(void)
{
    /* It stops being initialized before it frees the states of threads that still run. */
    const void *thread = layout && Py_IsInitialized() ? PyGILState_GetThisThreadState() : NULL;
    const void *frame = thread ? pointer_at(thread, layout->thread_frame) : NULL;

    if (frame && layout->c_frame_current >= 0)
        frame = pointer_at(frame, layout->c_frame_current);
    return frame;
}

bool python_is_loop(uintptr_t function)
{
    return function == (uintptr_t)_PyEval_EvalFrameDefault;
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
    uint8_t state = is_live(string, PyUnicode_Type) ? byte_at(string, STRING_STATE) : 0;

    if (state & STRING_IS_COMPACT) {
        const char *text =
            at(string, state & STRING_IS_ASCII ? layout->ascii_text : layout->other_text);
        int64_t length = *(const int64_t *)at(string, STRING_LENGTH);
        int width = state >> 2 & 7;

        for (int64_t i = 0; i < length && end - out > UTF8_LONGEST; i++)
            out = put_utf8(out, width == 1   ? ((const uint8_t *)text)[i]
                                : width == 2 ? ((const uint16_t *)text)[i]
                                             : ((const uint32_t *)text)[i]);
    }
    *out = '\0';
    return out + 1;
}

size_t python_describe(const struct python_frame *frame, char text[static PYTHON_TEXT_SIZE],
                       int *line)
{
    const void *code = is_marker(frame) ? NULL : pointer_at(frame, layout->frame_code);
    int offset;

    if (!is_live(code, PyCode_Type))
        return 0;
    if (layout->minor >= 11)
        offset = (int)((const char *)pointer_at(frame, layout->frame_instruction) -
                       (const char *)at(code, layout->code_instructions));
    else
        offset = *(const int *)at(frame, layout->frame_instruction) * (layout->minor == 10 ? 2 : 1);
    *line = PyCode_Addr2Line(code, offset);
    char *end = put_string(text, text + PYTHON_TEXT_SIZE / 4, pointer_at(code, layout->code_name));
    end = put_string(end, text + PYTHON_TEXT_SIZE, pointer_at(code, layout->code_file));
    return (size_t)(end - text);
}
