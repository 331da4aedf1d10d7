#include <quantmill/quantmill.h>
#include <stdio.h>

int main(int argc, char** argv) {
  qm_model* model = NULL;
  if (argc != 2 || qm_model_open(argv[1], &model) != QM_OK) {
    puts(qm_last_error());
    return 1;
  }
  printf("%zu tensors\n", qm_model_tensor_count(model));
  qm_model_free(model);
  return 0;
}
