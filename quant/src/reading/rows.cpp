#include "reading/rows.h"

namespace quantmill::QUANTMILL_TARGET {

void multiply_rows(const ProductJob& job, std::size_t span_bytes, AddSpans add) {
  const std::size_t whole = job.columns / kSpanValues;
  const std::size_t rest_bytes = job.columns % kSpanValues * span_bytes / kSpanValues;
  const std::size_t spans = whole + (rest_bytes != 0 ? 1 : 0);
  const std::size_t job_bytes = (job.rows - 1) * job.row_bytes + whole * span_bytes + rest_bytes;
  const std::size_t per_stream = (job.rows + kStreams - 1) / kStreams;
  for (std::size_t first = 0; first < per_stream; ++first) {
    const auto row_of = [&](std::size_t k) {
      return at_most(first + k * per_stream, job.rows - 1);
    };
    RowSums rows;
    float totals[kStreams];
    const auto start = [&] {
      QUANTMILL_UNROLL
      for (std::size_t k = 0; k < kStreams; ++k) {
        rows.rows[k] = job.weights + row_of(k) * job.row_bytes;
        rows.sums[k] = FewFloats{};
      }
    };
    const auto finish = [&] {
      bool is_number = true;
      QUANTMILL_UNROLL
      for (std::size_t k = 0; k < kStreams; ++k) {
        totals[k] = sum_of_lanes(rows.sums[k]);
        is_number &= !__builtin_isnan(totals[k]);
      }
      return is_number;
    };

    // A short last span runs on into the next row, where the inputs are zero. It takes a padded
    // copy only if there is no such row, or if a scale there may have spoilt the sum.
    bool done = row_of(kStreams - 1) * job.row_bytes + spans * span_bytes <= job_bytes;
    if (done) {
      start();
      add(rows, job.spans, job.span_stride, spans);
      done = finish() || rest_bytes == 0;
    }
    if (!done) {
      start();
      if (whole != 0) add(rows, job.spans, job.span_stride, whole);
      PaddedSpan padded[kStreams];
      for (std::size_t k = 0; k < kStreams; ++k) {
        rows.rows[k] = padded[k].of(rows.rows[k] + whole * span_bytes, rest_bytes);
      }
      add(rows, job.spans + whole * job.span_stride, 0, 1);
      finish();
    }
    for (std::size_t k = 0; k < kStreams && first + k * per_stream < job.rows; ++k) {
      put_output(job, row_of(k), totals[k]);
    }
  }
}

}  // namespace quantmill::QUANTMILL_TARGET
