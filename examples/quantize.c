/* Usage: example-quantize INPUT OUTPUT PRESETS [NAME=VALUE...]
 *
 * Quantizes a model, and shows how far it has come. Ctrl-C stops it, and the same command goes on.
 */
#include <inttypes.h>
#include <quantmill/write.h>
#include <signal.h>
#include <stdio.h>

static volatile sig_atomic_t interrupted = 0;

static void on_interrupt(int number) { interrupted = number; }

static bool show_progress(double done, void* log) {
  fprintf(log, "\r%3.0f%%%s", 100 * done, done < 1 ? "" : "\n");
  return !interrupted;
}

int main(int argc, char** argv) {
  if (argc < 4) return 2;
  /* The arguments end in NULL, as a list of options must. */
  const char* const* options = (const char* const*)argv + 4;
  qm_plan* plan = NULL;
  int status = qm_plan_quantize(argv[1], argv[2], argv[3], options, &plan);
  for (size_t i = 0; qm_plan_warning(plan, i) != NULL; ++i) {
    fprintf(stderr, "warning: %s\n", qm_plan_warning(plan, i));
  }
  signal(SIGINT, on_interrupt);
  if (status == QM_OK) status = qm_plan_run(plan, 0, show_progress, stderr);
  if (status != QM_OK) fprintf(stderr, "%s\n", qm_last_error());
  for (size_t i = 0; status == QM_OK && i < qm_plan_file_count(plan); ++i) {
    printf("%s %" PRIu64 "\n", qm_plan_file_path(plan, i), qm_plan_file_bytes(plan, i));
  }
  qm_plan_free(plan);
  return status == QM_OK ? 0 : 1;
}
