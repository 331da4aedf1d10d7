#include "runnable_model.h"

#include <fmt/core.h>

#include <optional>
#include <random>
#include <string_view>
#include <system_error>

#include "quantmill/os/file.h"

namespace quantmill {

/// A private temporary folder. It is in use for as long as its file "lock" is locked.
class RunnableModel::Folder {
 public:
  Folder() {
    std::error_code error;
    const std::filesystem::path parent = std::filesystem::temp_directory_path(error);
    if (error) throw io_error("TMPDIR", "use", error.value());
    remove_abandoned(parent);
    std::random_device random;
    path_ = parent / fmt::format("{}{:08x}{:08x}", kPrefix, random(), random());
    make_folder(path_);
    try {
      std::filesystem::permissions(path_, std::filesystem::perms::owner_all, error);
      // It gets its name once it is locked, lest another process take the folder for abandoned.
      lock_.emplace(path_ / "new", SystemFile::Mode::kCreatePrivate);
      lock_->try_lock();
      rename_file(path_ / "new", path_ / "lock");
    } catch (...) {
      remove();
      throw;
    }
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() { remove(); }

  const std::filesystem::path& path() const noexcept { return path_; }

 private:
  static constexpr std::string_view kPrefix = "quantmill-model-";

  static void remove_abandoned(const std::filesystem::path& parent) {
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator(parent, error)) {
      if (!entry.path().filename().string().starts_with(kPrefix) || entry.is_symlink(error))
        continue;
      try {
        if (SystemFile(entry.path() / "lock", SystemFile::Mode::kUpdate).try_lock() !=
            SystemFile::Lock::kTaken) {
          continue;
        }
      } catch (const Error&) {
        continue;  // It is another user's, or no such folder at all.
      }
      std::filesystem::remove_all(entry.path(), error);
    }
  }

  void remove() noexcept {
    lock_.reset();
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::filesystem::path path_;
  std::optional<SystemFile> lock_;
};

RunnableModel::RunnableModel(const std::filesystem::path& path, const SourceOptions& options,
                             const RunOptions& conversion) {
  const Source source = open_source(path, options);
  inputs_ = source.inputs;
  warnings_ = source.warnings;
  if (source.kind == Source::Kind::kGguf && options.adapters.empty()) {
    model_ = std::make_unique<Model>(open_model(path));
    return;
  }
  if (source.kind == Source::Kind::kSafetensors) {
    throw Error(ErrorCode::kUnsupported,
                fmt::format("{}: only a GGUF model or a language model's folder can be run",
                            path.string()));
  }
  folder_ = std::make_unique<Folder>();
  const Target target = {folder_->path() / conventional_name(path, "converted"),
                         &parse_preset("COPY")};
  const Plan plan = plan_quantize(source, {&target, 1});
  if (const auto lack = lack_of_space(plan)) {
    throw Error(ErrorCode::kIo,
                fmt::format("{}; the model is converted there to be run, and TMPDIR chooses "
                            "another place",
                            *lack));
  }
  try {
    run(plan, conversion);
  } catch (const Error& error) {
    // Its message would offer to go on from files that are about to be removed.
    if (error.code() == ErrorCode::kInterrupted) throw Error(error.code(), "interrupted");
    throw;
  }
  model_ = std::make_unique<Model>(Model::open(target.output));
}

RunnableModel::~RunnableModel() = default;

}  // namespace quantmill
