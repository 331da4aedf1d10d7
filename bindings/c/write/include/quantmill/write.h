/* quantmill's C interface for making, quantizing and writing models. It is libquantmill-write, so
 * that a program which only loads needs none of it. The rules of quantmill.h hold here too.
 *
 * Every write is planned, and then run. A plan knows each file's name and size, and has checked
 * whatever can be known to fail, but nothing is written until it is run.
 */
#ifndef QUANTMILL_WRITE_H
#define QUANTMILL_WRITE_H

#include "quantmill/quantmill.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* ---- Plans ---- */

/* A plan keeps its inputs mapped, and may outlive its model. */
typedef struct qm_plan qm_plan;

/* `options` is NULL, or a list of "NAME=VALUE" that ends in NULL. The names are the flags of
 * `quantmill quantize` as Python spells them: "imatrix=m.imatrix", "target_size=7.5G",
 * "tensor_types=ffn_down=Q6_K". One without a value, such as "force", stands alone.
 *
 * `input` is a GGUF model, safetensors or a Transformers folder. `presets` is one, such as
 * "Q4_K_M", or several with commas, or NULL beside a size target. Several presets and targets are
 * made from one read, and need a folder as the `output`. */
int qm_plan_quantize(const char* input, const char* output, const char* presets,
                     const char* const* options, qm_plan** plan);
/* The same for a model that is open, be it from a descriptor, from memory or from a builder. */
int qm_plan_quantize_model(const qm_model* model, const char* output, const char* presets,
                           const char* const* options, qm_plan** plan);
/* Plans to write a model as it is. Its options are "force" and those that cut shards. */
int qm_plan_write(const qm_model* model, const char* output, const char* const* options,
                  qm_plan** plan);
void qm_plan_free(qm_plan* plan);

/* Paths and lines live as long as the plan, and are NULL past the last one. */
size_t qm_plan_file_count(const qm_plan* plan);
const char* qm_plan_file_path(const qm_plan* plan, size_t file);
uint64_t qm_plan_file_bytes(const qm_plan* plan, size_t file);
/* A printable line that the user should see, such as on a fallback to another type. */
const char* qm_plan_warning(const qm_plan* plan, size_t index);

typedef struct qm_planned_tensor {
  const char* name;
  const char* reason; /* Why it has this type. */
  int32_t type;
  uint64_t bytes;
  size_t file;
  /* With the option "measure", and otherwise NaN: the relative error of its product with a typical
   * input, and its part, from 0 to 1, of its model's expected loss. */
  double weighted_error;
  double loss_share;
} qm_planned_tensor;

/* The tensors of all files. Their texts live as long as the plan. */
size_t qm_plan_tensor_count(const qm_plan* plan);
int qm_plan_tensor(const qm_plan* plan, size_t index, qm_planned_tensor* tensor);

/* Gets the part that is done, which never falls: first 0, and last 1 when the files are in place.
 * It is called on the thread that runs the plan. Returning false stops the run, unless at 1. */
typedef bool (*qm_progress)(double done, void* context);

/* Writes the files, which appear whole or not at all, on `threads` threads or for 0 on all cores.
 * `progress` may be NULL. A run that it stopped returns QM_INTERRUPTED. After that, or a full disk,
 * the partial files stay, and a run of an equal plan goes on from them. */
int qm_plan_run(const qm_plan* plan, int threads, qm_progress progress, void* context);

/* ---- Making a model ---- */

/* Unlike other handles, a builder changes, so one thread at a time may use it. */
typedef struct qm_builder qm_builder;

/* Starts from the keys and tensors of a model, which it does not copy, or for NULL from nothing. */
int qm_builder_new(const qm_model* start, qm_builder** builder);
void qm_builder_free(qm_builder* builder);

/* These replace a key where it stands, or append it. Values are copied. `value` points to one item
 * and `items` to `count`, of the C type that the QM_VALUE_ constant names: uint32_t for
 * QM_VALUE_U32, bool for QM_VALUE_BOOL, qm_string for QM_VALUE_STRING, and const qm_value* for
 * QM_VALUE_ARRAY. llama.cpp insists on each key's exact type. */
int qm_builder_set(qm_builder* builder, const char* key, int32_t type, const void* value);
int qm_builder_set_array(qm_builder* builder, const char* key, int32_t item_type, const void* items,
                         size_t count);
int qm_builder_set_string(qm_builder* builder, const char* key, const char* text);
/* A value of any model. */
int qm_builder_set_value(qm_builder* builder, const char* key, const qm_value* value);
int qm_builder_remove_key(qm_builder* builder, const char* key);

/* Replaces a tensor where it stands, or appends it. `dims` are outermost first, and `size` must be
 * the bytes that they take in `type`. The bytes are not copied, so they must outlive the builder
 * and every model and plan that is made of it. */
int qm_builder_set_tensor(qm_builder* builder, const char* name, int32_t type, const uint64_t* dims,
                          size_t rank, const void* data, size_t size);
int qm_builder_remove_tensor(qm_builder* builder, const char* name);

/* The model as it is now, for qm_model_free(). Later changes to the builder do not reach it. */
int qm_builder_model(const qm_builder* builder, qm_model** model);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
