/* Hands a mapped matrix to ggml without copying it, and prints its product with the vector
 * (1, -1, 1, -1, ...).
 *
 *   example-ggml-multiply MODEL TENSOR
 */
#include <ggml-cpu.h>
#include <ggml.h>
#include <quantmill/quantmill.h>
#include <stdio.h>
#include <stdlib.h>

static void fail(const char* cause) {
  fprintf(stderr, "%s\n", cause);
  exit(1);
}

/* A ggml tensor over the same bytes. `source` must outlive it, and ggml must only read it. */
static struct ggml_tensor* wrap(struct ggml_context* context, const qm_tensor* source) {
  const void* data = NULL;
  if (qm_tensor_data(source, &data) != QM_OK) fail(qm_last_error());

  /* Type ids are the same on both sides. ggml lists dimensions from the row length outward. */
  const size_t rank = qm_tensor_rank(source);
  const enum ggml_type type = (enum ggml_type)qm_tensor_type(source);
  if (rank > GGML_MAX_DIMS || type >= GGML_TYPE_COUNT) fail("ggml cannot hold this tensor");
  int64_t dims[GGML_MAX_DIMS] = {1, 1, 1, 1};
  for (size_t i = 0; i < rank; ++i) dims[i] = (int64_t)qm_tensor_dims(source)[rank - 1 - i];

  ggml_set_no_alloc(context, true);
  struct ggml_tensor* tensor = ggml_new_tensor(context, type, GGML_MAX_DIMS, dims);
  ggml_set_no_alloc(context, false);
  tensor->data = (void*)data;
  return tensor;
}

int main(int argc, char** argv) {
  if (argc != 3) fail("usage: example-ggml-multiply MODEL TENSOR");
  qm_model* model = NULL;
  qm_tensor* mapped = NULL;
  if (qm_model_open(argv[1], &model) != QM_OK) fail(qm_last_error());
  if (qm_model_tensor(model, argv[2], &mapped) != QM_OK) fail(qm_last_error());
  if (qm_tensor_rank(mapped) != 2) fail("the tensor is not a matrix");

  /* The context holds the graph and a few vectors, but not the matrix. */
  const size_t floats = qm_tensor_row_length(mapped) + qm_tensor_row_count(mapped);
  const struct ggml_init_params sizes = {.mem_size = ggml_graph_overhead() + 16 * floats + 65536};
  struct ggml_context* context = ggml_init(sizes);
  struct ggml_tensor* matrix = wrap(context, mapped);
  struct ggml_tensor* vector = ggml_new_tensor_1d(context, GGML_TYPE_F32, matrix->ne[0]);
  for (int64_t i = 0; i < vector->ne[0]; ++i) ggml_get_data_f32(vector)[i] = i % 2 ? -1.0F : 1.0F;

  struct ggml_tensor* product = ggml_mul_mat(context, matrix, vector);
  struct ggml_cgraph* graph = ggml_new_graph(context);
  ggml_build_forward_expand(graph, product);
  struct ggml_cplan plan = ggml_graph_plan(graph, 1, NULL);
  plan.work_data = malloc(plan.work_size);
  if (plan.work_size > 0 && plan.work_data == NULL) fail("out of memory");
  if (ggml_graph_compute(graph, &plan) != GGML_STATUS_SUCCESS) fail("ggml failed");
  free(plan.work_data);
  for (int64_t i = 0; i < product->ne[0]; ++i) printf("%.9g\n", ggml_get_data_f32(product)[i]);

  ggml_free(context);
  qm_tensor_free(mapped);
  qm_model_free(model);
  return 0;
}
