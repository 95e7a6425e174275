/* A study for programs. docs/scale.md lists the fields. */
#include <math.h>
#include <stdlib.h>

#include "base/json_writer.h"
#include "view/scale/scale.h"
#include "view/scale/sentences.h"

static const char *const subject_keys[] = {
    [SUBJECT_DAEMON] = "daemon", [SUBJECT_LAUNCHER] = "launcher", [SUBJECT_RANK] = "rank"};

static const char *const pss_keys[][SUBJECTS] = {
    [SCALE_PSS] = {"daemon_pss_bytes", "launcher_pss_bytes", "rank_pss_bytes"},
    [SCALE_ANON] = {"daemon_pss_anon_bytes", "launcher_pss_anon_bytes", "rank_pss_anon_bytes"},
    [SCALE_GPU] = {"daemon_gpu_bytes", "launcher_gpu_bytes", "rank_gpu_bytes"}};

static const char *const metric_keys[] = {
    [SCALE_PSS] = "pss", [SCALE_ANON] = "anon", [SCALE_GPU] = "gpu"};

static const char *const term_keys[] = {[TERM_FIXED] = "fixed",
                                        [TERM_SHARED] = "shared",
                                        [TERM_HOST] = "per_host",
                                        [TERM_RANK] = "per_rank",
                                        [TERM_LOCAL_RANK] = "per_local_rank"};

static const char *const status_names[] = {[FORECAST_OK] = "ok",
                                           [FORECAST_NO_INTERVAL] = "no_interval",
                                           [FORECAST_UNSUPPORTED] = "unsupported",
                                           [FORECAST_UNCERTAIN] = "uncertain",
                                           [FORECAST_NEGATIVE] = "negative",
                                           [FORECAST_TOO_LARGE] = "too_large"};

static void put_whole(struct json_writer *json, const char *key, double value)
{
    if (fabs(value) < 0x1p62)
        json_put_int(json, key, llround(value));
    else
        json_put_null(json, key);
}

static void put_shape(struct json_writer *json, struct shape shape)
{
    put_whole(json, "hosts", ceil(shape.hosts));
    put_whole(json, "ranks", shape.ranks);
    json_put_real(json, "ranks_per_host", ranks_per_host(shape));
}

static void put_run(struct json_writer *json, const struct observation *run,
                    enum scale_metric metric)
{
    json_open_object(json, NULL);
    json_put_text(json, "record", run->file);
    json_put_text(json, "launcher", run->launcher);
    json_put_text(json, "daemon", run->daemon);
    json_put_text(json, "at", run->basis);
    json_put_known(json, "size", run->size);
    put_shape(json, run->shape);
    for (enum subject subject = 0; subject < SUBJECTS; subject++)
        json_put_known(json, pss_keys[metric][subject], run->pss[subject]);
    json_close_object(json);
}

static void put_term(struct json_writer *json, const struct law *law, enum term term)
{
    json_open_object(json, term_keys[term]);
    put_whole(json, "bytes", law->fit.coefficients[term].value);
    put_whole(json, "margin_bytes", ceil(law->fit.coefficients[term].margin));
    json_open_array(json, "mixed_with");
    for (enum term other = 0; other < TERMS; other++)
        if (law_mixes(law, term, other) || law_mixes(law, other, term))
            json_put_text(json, NULL, term_keys[other]);
    json_close_array(json);
    json_close_object(json);
}

static void put_forecast(struct json_writer *json, const struct study *study, enum subject subject)
{
    const struct law *law = &study->laws[subject];
    struct fit_estimate quoted =
        forecast_stands(law) ? law->forecast : (struct fit_estimate){NAN, NAN};

    if (law->status == FORECAST_NONE) {
        json_put_null(json, "prediction");
        return;
    }
    char *text = describe_forecast(study, subject);
    json_open_object(json, "prediction");
    json_put_text(json, "status", status_names[law->status]);
    put_shape(json, study->target);
    put_whole(json, "bytes", quoted.value);
    put_whole(json, "low_bytes", estimate_low(quoted));
    put_whole(json, "high_bytes", estimate_high(quoted));
    json_put_bool(json, "extrapolation", law->extrapolated);
    json_put_real(json, "times_ranks", law->reach);
    json_put_real(json, "times_hosts", law->host_reach);
    json_put_text(json, "text", text);
    json_close_object(json);
    free(text);
}

static void put_law(struct json_writer *json, const struct study *study, enum subject subject)
{
    const struct law *law = &study->laws[subject];

    if (law->fit.points == 0) {
        json_put_null(json, subject_keys[subject]);
        return;
    }
    json_open_object(json, subject_keys[subject]);
    json_put_int(json, "runs", (int64_t)law->fit.points);
    json_put_int(json, "degrees_of_freedom", (int64_t)law->fit.freedom);
    json_put_real(json, "r_squared", law->fit.r_squared);
    put_whole(json, "scatter_bytes", law->fit.scatter);
    json_open_object(json, "terms");
    for (enum term term = 0; term < TERMS; term++)
        if (subject_has_term(subject, term))
            put_term(json, law, term);
    json_close_object(json);
    put_forecast(json, study, subject);
    json_close_object(json);
}

void scale_json(FILE *out, const struct study *study)
{
    struct json_writer json = {.out = out, .indent_depth = 4};

    json_open_object(&json, NULL);
    json_put_int(&json, "format_version", 1);
    json_put_int(&json, "confidence_percent", FIT_CONFIDENCE_PERCENT);
    json_put_text(&json, "metric", metric_keys[study->metric]);
    json_open_array(&json, "runs");
    for (size_t i = 0; i < study->run_count; i++)
        put_run(&json, &study->runs[i], study->metric);
    json_close_array(&json);
    json_open_object(&json, "fits");
    for (enum subject subject = 0; subject < SUBJECTS; subject++)
        put_law(&json, study, subject);
    json_close_object(&json);
    json_open_array(&json, "runs_to_add");
    for (size_t i = 0; i < study->wanted_count; i++) {
        json_open_object(&json, NULL);
        put_shape(&json, study->wanted[i]);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_open_array(&json, "skipped");
    for (size_t i = 0; i < study->skipped_count; i++) {
        json_open_object(&json, NULL);
        json_put_text(&json, "record", study->skipped[i].file);
        json_put_text(&json, "reason", study->skipped[i].reason);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_open_array(&json, "warnings");
    for (size_t i = 0; i < study->warning_count; i++)
        json_put_text(&json, NULL, study->warnings[i]);
    json_close_array(&json);
    json_close_object(&json);
}
