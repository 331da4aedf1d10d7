/* quantmill's C interface: load GGUF models, and decode and encode their blocks. write.h
 * has the calls that make, quantize and write models.
 *
 * A function that returns int returns QM_OK or an error code. After an error qm_last_error() gives
 * the cause, and a handle that was asked for is NULL. No function prints, exits, aborts or throws,
 * whatever a file holds. Handles are immutable, so many threads may use one at once. Where a
 * function returns int, a NULL argument is an error; the others return 0 or NULL for a NULL handle.
 */
#ifndef QUANTMILL_QUANTMILL_H
#define QUANTMILL_QUANTMILL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* ---- Errors ---- */

enum qm_status {
  QM_OK = 0,
  QM_INVALID_ARGUMENT = 1,
  QM_IO = 2,             /* The system refused to open, read or lock. */
  QM_WRONG_FORMAT = 3,   /* Some other kind of file. */
  QM_TRUNCATED = 4,      /* The file ends too early. */
  QM_MALFORMED = 5,      /* The file breaks GGUF's rules. */
  QM_UNSUPPORTED = 6,    /* A version, byte order or instruction set that cannot be used. */
  QM_UNKNOWN_TYPE = 7,   /* A tensor type that is unknown, retired or another fork's. */
  QM_LIMIT = 8,          /* The file is past a stated limit. */
  QM_SHARD_SET = 9,      /* A shard is missing, or belongs to another model. */
  QM_NOT_FOUND = 10,     /* No such key or tensor. */
  QM_TYPE_MISMATCH = 11, /* A value was asked for as a type that it is not. */
  QM_BAD_SHAPE = 12,     /* A shape overflows, or its rows are not whole blocks. */
  QM_SIZE_MISMATCH = 13,
  QM_OUT_OF_RANGE = 14,
  QM_NOT_FINITE = 15,
  QM_VALUE_TOO_LARGE = 16,
  QM_REFUSED = 17,     /* Possible, but it would lose data or quality unless forced. */
  QM_INTERRUPTED = 18, /* The caller asked to stop. */
  QM_OUT_OF_MEMORY = 100,
  QM_INTERNAL = 101
};

/* One printable line on the calling thread's latest error. It is good until that thread's next. */
const char* qm_last_error(void);
/* Makes a copy of `message` that line. It is for libraries on top of this one. */
void qm_set_last_error(const char* message);

/* The library's version, as in "0.1.0". */
const char* qm_version(void);

/* ---- Tensor types, by their GGUF ids, which are also ggml's ---- */

/* As in "Q4_K". These three return NULL or 0 for an id that is not a live type's. */
const char* qm_type_name(int32_t type);
size_t qm_type_block_values(int32_t type);
size_t qm_type_block_bytes(int32_t type);
/* The id for a name in any letter case, or -1. */
int32_t qm_type_from_name(const char* name);

/* ---- Models ---- */

typedef struct qm_model qm_model;

/* Text from a file. It may hold any bytes, and no NUL follows it. */
typedef struct qm_string {
  const char* data;
  size_t size;
} qm_string;

typedef struct qm_buffer {
  const void* data;
  size_t size;
} qm_buffer;

/* Maps a file, or the whole shard set that it is any one of. Only headers are read. */
int qm_model_open(const char* path, qm_model** model);
/* One file alone, even if it is a shard of a set. */
int qm_model_open_shard(const char* path, qm_model** model);
/* A model inside a larger file: `size` bytes from `offset` on, or all the rest if `size` is 0. */
int qm_model_open_at(const char* path, uint64_t offset, uint64_t size, qm_model** model);
/* The same in a regular file that is open for reading, even one without a name. The descriptor
 * stays the caller's, who may close it at once, and its position is neither used nor moved. */
int qm_model_open_fd(int descriptor, uint64_t offset, uint64_t size, qm_model** model);
/* A model in memory: one buffer, or its shards in order. The bytes are not copied, so they must
 * outlive the model and every tensor and value that is taken from it. */
int qm_model_open_buffers(const qm_buffer* buffers, size_t count, qm_model** model);
void qm_model_free(qm_model* model);

size_t qm_model_shard_count(const qm_model* model);
/* A shard's path, or NULL past the last one. It lives as long as the model. */
const char* qm_model_shard_name(const qm_model* model, size_t shard);

/* Why llama.cpp would refuse the model: one line for each cause, or "". The text lives as long as
 * the model. */
int qm_model_llama_cpp_objections(const qm_model* model, const char** lines);

/* ---- Metadata ---- */

typedef struct qm_value qm_value;

enum qm_value_type {
  QM_VALUE_U8 = 0,
  QM_VALUE_I8 = 1,
  QM_VALUE_U16 = 2,
  QM_VALUE_I16 = 3,
  QM_VALUE_U32 = 4,
  QM_VALUE_I32 = 5,
  QM_VALUE_F32 = 6,
  QM_VALUE_BOOL = 7,
  QM_VALUE_STRING = 8,
  QM_VALUE_ARRAY = 9,
  QM_VALUE_U64 = 10,
  QM_VALUE_I64 = 11,
  QM_VALUE_F64 = 12
};

/* Keys and values belong to the model, and live as long as it does. */
size_t qm_model_key_count(const qm_model* model);
int qm_model_entry(const qm_model* model, size_t index, qm_string* key, const qm_value** value);
/* NULL if there is no such key. The functions below take that NULL and return QM_NOT_FOUND, and the
 * error names the key that this thread last looked for in vain. */
const qm_value* qm_model_value(const qm_model* model, const char* key);
/* For a key that must be there: without it, this is QM_NOT_FOUND at once. */
int qm_model_require(const qm_model* model, const char* key, const qm_value** value);

int qm_value_get_type(const qm_value* value, int32_t* type);
/* Any stored integer converts to an integer type that holds it, and any number to double. */
int qm_value_get_int(const qm_value* value, int64_t* number);
int qm_value_get_uint(const qm_value* value, uint64_t* number);
int qm_value_get_float(const qm_value* value, double* number);
int qm_value_get_bool(const qm_value* value, bool* truth);
int qm_value_get_string(const qm_value* value, qm_string* text);
int qm_value_get_array(const qm_value* value, int32_t* item_type, size_t* count);

/* One string of an array, in constant time. The array is indexed on first use. */
int qm_array_string(const qm_value* array, size_t index, qm_string* text);
/* Converts all of an array of `count` numbers. */
int qm_array_ints(const qm_value* array, int64_t* numbers, size_t count);
int qm_array_floats(const qm_value* array, float* numbers, size_t count);
/* One item of any type, such as an inner array. It may outlive the model, and must be freed. */
int qm_array_item(const qm_value* array, size_t index, qm_value** item);
void qm_value_free(qm_value* item);

/* ---- Tensors ---- */

/* A tensor keeps its bytes mapped until it is freed, so it may outlive its model. */
typedef struct qm_tensor qm_tensor;

size_t qm_model_tensor_count(const qm_model* model);
/* By name, in constant time; or by place, in the order of the files. */
int qm_model_tensor(const qm_model* model, const char* name, qm_tensor** tensor);
int qm_model_tensor_at(const qm_model* model, size_t index, qm_tensor** tensor);
/* Counts the tensors named "blk.`layer`.*", and gives the places of the first `capacity`. */
int qm_model_layer(const qm_model* model, size_t layer, size_t* indices, size_t capacity,
                   size_t* count);
void qm_tensor_free(qm_tensor* tensor);

/* Unlike other text from a file, a name is followed by a NUL. */
qm_string qm_tensor_name(const qm_tensor* tensor);
int32_t qm_tensor_type(const qm_tensor* tensor);
size_t qm_tensor_rank(const qm_tensor* tensor);
/* Outermost first, so the last is the row length: the reverse of ggml's order. */
const uint64_t* qm_tensor_dims(const qm_tensor* tensor);
uint64_t qm_tensor_row_length(const qm_tensor* tensor);
/* The product of all dimensions but the last. */
uint64_t qm_tensor_row_count(const qm_tensor* tensor);
uint64_t qm_tensor_byte_size(const qm_tensor* tensor);
/* The shard that holds a tensor of a model, and its first byte there. Both are 0 for a view. */
size_t qm_tensor_shard(const qm_tensor* tensor);
uint64_t qm_tensor_offset(const qm_tensor* tensor);

/* The little-endian, read-only bytes, which live as long as the handle. They are the mapped file
 * itself, unless it is big-endian: then the first call makes a swapped copy. */
int qm_tensor_data(const qm_tensor* tensor, const void** data);

/* Views, to be freed like any tensor: rows counted through all outer dimensions, as a matrix; and
 * one item of the outermost dimension, such as an expert of a stack. */
int qm_tensor_rows(const qm_tensor* tensor, uint64_t first, uint64_t count, qm_tensor** view);
int qm_tensor_item(const qm_tensor* tensor, uint64_t index, qm_tensor** view);

/* Hints on a tensor's pages. They do nothing unless it lies in a mapped file. */
enum qm_hint {
  QM_PREFETCH = 0, /* Start reading them from the disk, without waiting. */
  QM_POPULATE = 1, /* Read them now. A file that has shrunk is QM_IO here, not SIGBUS later. */
  QM_LOCK = 2,     /* Keep them in memory. It fails beyond `ulimit -l`. */
  QM_UNLOCK = 3,
  QM_RELEASE = 4 /* Take them out of resident memory until they are next read. */
};
int qm_tensor_hint(const qm_tensor* tensor, int32_t hint);

/* ---- Kernels. They use the calling thread only, need no alignment, and give the same bits on
 * every CPU. A library built with QUANTMILL_LOADER_ONLY lacks them. ---- */

/* Decodes `count` values, which must be whole blocks. */
int qm_decode(int32_t type, const void* blocks, float* values, int64_t count);
/* Decodes `count` rows of a tensor from row `first` on. */
int qm_tensor_decode_rows(const qm_tensor* tensor, uint64_t first, uint64_t count, float* values);

/* Encodes rows of whole blocks. `importance` is `row_length` weights that are not negative, or
 * NULL. NaN and infinity are QM_NOT_FINITE, and values beyond the type's range QM_VALUE_TOO_LARGE.
 */
int qm_encode(int32_t type, const float* values, void* blocks, int64_t rows, int64_t row_length,
              const float* importance);

/* The same, with a shorter or longer search for scales. */
enum qm_effort { QM_EFFORT_FAST = 0, QM_EFFORT_NORMAL = 1, QM_EFFORT_BEST = 2 };
int qm_encode_with_effort(int32_t type, const float* values, void* blocks, int64_t rows,
                          int64_t row_length, const float* importance, int32_t effort);

/* QM_NOT_FINITE if a stored float or scale among `count` values is NaN or infinite. */
int qm_check_finite(int32_t type, const void* blocks, int64_t count);

/* The kernel set of the whole process: "baseline", "avx2", "avx512", "neon" or "neon_dot". */
int qm_active_isa(const char** name);
int qm_select_isa(const char* name);

/* ---- Products, among the kernels. The weights are `rows` rows of any weight type, F32, F16, BF16
 * or F8_E4M3. The inputs are `count` rows of `row_length` floats, and `outputs`, which may overlap
 * neither, gets `count` rows of `rows`. For block types the inputs are rounded to 8 bits. All forms
 * give the same bits, but these may differ between kernel sets: see docs/products.md. ---- */

/* It allocates nothing, and takes under 128 KiB of stack. */
int qm_multiply(int32_t type, const void* blocks, int64_t rows, int64_t row_length,
                const float* inputs, int64_t count, float* outputs);

/* Inputs made ready once, for any number of matrices of any types, and of threads. They lie wholly
 * in the caller's `storage` of qm_inputs_size() bytes, which must stay where it is, and they need
 * not be freed. */
typedef struct qm_inputs qm_inputs;
int qm_inputs_size(int64_t count, int64_t row_length, size_t* size);
int qm_inputs_prepare(const float* inputs, int64_t count, int64_t row_length, void* storage,
                      size_t size, const qm_inputs** prepared);

/* One thread's share: `blocks` and `outputs` are whole, and only the outputs of `share` rows of the
 * weights from row `first` on are written. Multiples of 32 rows run fastest. It allocates nothing.
 */
int qm_multiply_rows(int32_t type, const void* blocks, int64_t rows, int64_t row_length,
                     int64_t first, int64_t share, const qm_inputs* inputs, float* outputs);

/* qm_multiply() on up to `threads` OpenMP threads, or the default for 0. It allocates. */
int qm_multiply_parallel(int32_t type, const void* blocks, int64_t rows, int64_t row_length,
                         const float* inputs, int64_t count, float* outputs, int32_t threads);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
