#include <atomic>
#include <thread>
#include <utility>

#include "quantmill/quant/parallel.h"
#include "quantmill/tools/inspect/file_sums.h"
#include "quantmill/tools/source/source_reader.h"

namespace quantmill {

std::vector<HashedFile> hash_files(std::span<const FileSum> files, int threads,
                                   const ReadProgress& progress) {
  std::vector<std::uint64_t> sizes;
  double total = 1;
  for (const FileSum& file : files) {
    sizes.push_back(FileStamp::of(file.name).value_or(FileStamp{}).size);
    total += static_cast<double>(sizes.back());
  }
  // One hash cannot be divided, so several files share the threads. A lone one gets help to read.
  const int threads_for_each = files.size() == 1 ? threads : 1;
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<std::uint64_t> bytes_done = 0;
  std::vector<HashedFile> results(files.size());
  parallel_for(files.size(), threads, [&](std::size_t i) {
    std::uint64_t counted = 0;
    bool is_reporting = false;
    const auto report = [&](double done) {
      const auto now = static_cast<std::uint64_t>(done * static_cast<double>(sizes[i]));
      const std::uint64_t all = bytes_done += now - std::exchange(counted, now);
      is_reporting = true;
      if (progress && std::this_thread::get_id() == caller)
        progress(static_cast<double>(all) / total);
      is_reporting = false;
    };
    try {
      const Bytes bytes = map_file(files[i].name);
      const Model whole({}, {{"", Tensor(DType::I8, {bytes.size()}, bytes)}});
      results[i].hex =
          hash_tensors(whole, {&files[i].kind, 1}, false, threads_for_each, report).front().hex;
      if (FileStamp::of(files[i].name) != bytes.mapping()->stamp())
        throw changed_error(files[i].name);
    } catch (const Error& error) {
      if (is_reporting) throw;
      results[i] = {{}, error};
    }
  });
  return results;
}

}  // namespace quantmill
