/* Lists a model, which may be given by any of its shards, and decodes the first row of a tensor.
 *
 *   example-list-tensors MODEL TENSOR
 */
#include <inttypes.h>
#include <quantmill/quantmill.h>
#include <stdio.h>
#include <stdlib.h>

static void check(int status) {
  if (status == QM_OK) return;
  fprintf(stderr, "%s\n", qm_last_error());
  exit(1);
}

/* A name is whatever bytes the file holds, so keep them from acting on the terminal. */
static void print_name(qm_string name) {
  for (size_t i = 0; i < name.size; ++i) {
    putchar(name.data[i] >= ' ' && name.data[i] <= '~' ? name.data[i] : '?');
  }
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: %s MODEL TENSOR\n", argv[0]);
    return 1;
  }
  qm_model* model = NULL;
  check(qm_model_open(argv[1], &model));

  qm_tensor* tensor = NULL;
  for (size_t i = 0; i < qm_model_tensor_count(model); ++i) {
    check(qm_model_tensor_at(model, i, &tensor));
    print_name(qm_tensor_name(tensor));
    printf(" %s %" PRIu64 "x%" PRIu64 " in shard %zu of %zu\n",
           qm_type_name(qm_tensor_type(tensor)), qm_tensor_row_count(tensor),
           qm_tensor_row_length(tensor), qm_tensor_shard(tensor) + 1, qm_model_shard_count(model));
    qm_tensor_free(tensor);
  }

  check(qm_model_tensor(model, argv[2], &tensor));
  qm_model_free(model); /* The tensor keeps its file mapped. */

  const size_t length = qm_tensor_row_length(tensor);
  float* row = calloc(length, sizeof *row);
  check(qm_tensor_decode_rows(tensor, 0, 1, row));
  for (size_t i = 0; i < length; ++i) printf("%.9g%c", row[i], i + 1 < length ? ' ' : '\n');
  free(row);
  qm_tensor_free(tensor);
  return 0;
}
