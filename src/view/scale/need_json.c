/* A study of need for programs. docs/scale.md lists the fields. */
#include <math.h>
#include <stdlib.h>

#include "base/json_writer.h"
#include "view/scale/need_sentences.h"
#include "view/scale/scale.h"

static const char *const status_names[] = {[NEED_OK] = "ok",
                                           [NEED_TOO_FEW_SIZES] = "too_few_sizes",
                                           [NEED_MIXED_SHAPES] = "mixed_shapes",
                                           [NEED_MIXED_BASES] = "mixed_readings",
                                           [NEED_FALLS] = "falling",
                                           [NEED_NO_LAW] = "no_law",
                                           [NEED_CONTRADICTED] = "contradicted",
                                           [NEED_UNCERTAIN] = "uncertain",
                                           [NEED_TOO_LARGE] = "too_large"};

static void put_request(struct json_writer *json, const struct need_study *study)
{
    if (study->status != NEED_OK) {
        json_put_null(json, "prediction");
        json_put_null(json, "advice");
        return;
    }
    json_open_object(json, "prediction");
    json_put_int(json, "bytes", llround(study->range.expected));
    json_put_int(json, "low_bytes", llround(study->range.low));
    json_put_int(json, "high_bytes", llround(study->range.high));
    json_put_int(json, "power", study->law.curves[0].power);
    json_put_bool(json, "extrapolation", need_study_extrapolates(study));
    json_close_object(json);
    json_open_object(json, "advice");
    json_put_int(json, "request_bytes", study->request);
    json_put_text(json, "flag", study->flag.text);
    json_put_int(json, "margin_percent", ADVICE_MARGIN_PERCENT);
    json_put_bool(json, "exceeds_host_memory", study->exceeds_hosts);
    json_close_object(json);
}

static void put_run(struct json_writer *json, const struct sized_run *run)
{
    json_open_object(json, NULL);
    json_put_text(json, "record", run->file);
    json_put_int(json, "size", run->size);
    json_put_known(json, "need_bytes", run->need);
    json_put_known(json, "hosts", run->hosts ? (int64_t)run->hosts : UNKNOWN);
    json_put_known(json, "ranks", run->ranks ? (int64_t)run->ranks : UNKNOWN);
    json_put_text(json, "at", run->basis);
    json_put_text(json, "left_out", run->left_out);
    json_close_object(json);
}

void need_study_json(FILE *out, const struct need_study *study)
{
    struct json_writer json = {.out = out, .indent_depth = 2};
    char *answer = describe_need_answer(study);
    size_t count;
    char **doubts = describe_need_doubts(study, &count);

    json_open_object(&json, NULL);
    json_put_int(&json, "format_version", 1);
    json_put_int(&json, "size", study->target);
    json_put_text(&json, "status", status_names[study->status]);
    json_put_text(&json, "text", answer);
    free(answer);
    put_request(&json, study);
    json_open_array(&json, "runs");
    for (size_t i = 0; i < study->run_count; i++)
        put_run(&json, &study->runs[i]);
    json_close_array(&json);
    json_open_array(&json, "warnings");
    for (size_t i = 0; i < count; i++) {
        json_put_text(&json, NULL, doubts[i]);
        free(doubts[i]);
    }
    free(doubts);
    json_close_array(&json);
    json_close_object(&json);
}
