// Preloaded into the command under test, this makes one of its calls on files go wrong.
//
//   FAULT_CALLS   the calls to count: any of "write sync flush rename reserve remove map", or
//                 "bytes" to count the bytes written instead, where the last write is cut short
//   FAULT_AT      how many of them go well
//   FAULT         what happens then: "signal N" raises it, and "errno N" fails that call. After a
//                 failed write all later ones fail too, as on a full disk. With "memory N", only N
//                 more calls of `new` succeed
//   FAULT_LACKS   "flock N" or "fallocate N": that call always fails with this errno
//   FAULT_CLONES  how many files can be cloned, on any file system. Each counts as a "reserve"
//   FAULT_FREE    the bytes that every disk says it has free
//   FAULT_RANK    the one MPI rank that this applies to
//   FAULT_TOTAL   a file that gets the count when the program ends
#include <dlfcn.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <sys/types.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <new>
#include <string_view>

namespace {

std::atomic<long long> counted = 0;
std::atomic<long long> allocations_left = std::numeric_limits<long long>::max();
thread_local bool has_written = false;

const char* setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool is_counted(std::string_view call) {
  return std::string_view(setting("FAULT_CALLS")).find(call) != std::string_view::npos &&
         (*setting("FAULT_RANK") == 0 ||
          std::string_view(setting("FAULT_RANK")) == setting("OMPI_COMM_WORLD_RANK"));
}

/// How many more go well, before `amount` is added to the count.
long long count(long long amount) {
  const char* at = setting("FAULT_AT");
  return (*at != 0 ? std::atoll(at) : std::numeric_limits<long long>::max()) -
         counted.fetch_add(amount);
}

/// Returns whether the call must fail. A signal is raised only the first time.
bool strike(bool is_first) {
  const std::string_view fault = setting("FAULT");
  const int number = std::atoi(fault.data() + fault.find(' '));
  if (fault.starts_with("errno")) {
    errno = number;
    return true;
  }
  if (fault.starts_with("memory")) {
    allocations_left = number;
  } else if (is_first) {
    std::raise(number);
  }
  return false;
}

bool fails(std::string_view call) {
  if (!is_counted(call)) return false;
  const long long left = count(1);
  return (left == 0 || (left < 0 && call == "write")) && strike(left == 0);
}

bool is_lacking(std::string_view call) {
  const std::string_view lack = setting("FAULT_LACKS");
  if (!lack.starts_with(call)) return false;
  errno = std::atoi(lack.data() + call.size());
  return true;
}

template <class Result, class... Arguments>
Result pass_on(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_NEXT, name))(arguments...);
}

/// By a copy that does not count as writing. One that fails has got through the first part.
int imitate_clone(int target, int source) {
  static int made = 0;
  if (*setting("FAULT_CLONES") == 0) {
    errno = EOPNOTSUPP;
    return -1;
  }
  std::array<char, 4096> bytes{};
  ssize_t size = 0;
  for (off_t at = 0; (size = pread(source, bytes.data(), bytes.size(), at)) > 0; at += size) {
    pass_on<ssize_t>("pwrite", target, bytes.data(), static_cast<size_t>(size), at);
    errno = ENOSPC;
    if (at == 0 && (fails("reserve") || made++ >= std::atoi(setting("FAULT_CLONES")))) return -1;
  }
  return 0;
}

__attribute__((destructor)) void write_total() {
  if (std::FILE* file = counted > 0 ? std::fopen(setting("FAULT_TOTAL"), "w") : nullptr) {
    std::fprintf(file, "%lld", counted.load());
    std::fclose(file);
  }
}

}  // namespace

// The library's own `delete` frees what its `new` returns here.
// NOLINTNEXTLINE(misc-new-delete-overloads,cert-dcl54-cpp)
void* operator new(std::size_t size) {
  static const auto kNext = reinterpret_cast<void* (*)(std::size_t)>(dlsym(RTLD_NEXT, "_Znwm"));
  if (allocations_left.fetch_sub(1) <= 0) throw std::bad_alloc();
  return kNext(size);
}

// The system's headers name these functions' parameters in their own way.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

ssize_t pwrite(int file, const void* bytes, size_t size, off_t offset) {
  has_written = true;
  if (fails("write")) return -1;
  const auto wanted = static_cast<long long>(size);
  if (const long long left = is_counted("bytes") ? count(wanted) : wanted; left < wanted) {
    if (left > 0) pass_on<ssize_t>("pwrite", file, bytes, static_cast<size_t>(left), offset);
    if (strike(left >= 0)) return -1;
  }
  return pass_on<ssize_t>("pwrite", file, bytes, size, offset);
}

/// Open MPI writes with this. Writing only the first part is a short write, which is allowed.
ssize_t pwritev(int file, const iovec* parts, int /*count*/, off_t offset) {
  return pwrite(file, parts->iov_base, parts->iov_len, offset);
}

/// Only mappings of files count.
void* mmap(void* place, size_t size, int access, int flags, int file, off_t offset) noexcept {
  if (file >= 0 && fails("map")) return MAP_FAILED;
  return pass_on<void*>("mmap", place, size, access, flags, file, offset);
}

#ifdef QUANTMILL_PLAIN_POSIX
/// One call does both jobs here. A flush is the one in the background, on a thread that does
/// nothing else. Any of the threads that write may finish a file, and sync it.
int fsync(int file) {
  return fails(has_written || gettid() == getpid() ? "sync" : "flush")
             ? -1
             : pass_on<int>("fsync", file);
}

/// LLVM's OpenMP runtime sizes a file of its own, which does not count.
int ftruncate(int file, off_t size) noexcept {
  Dl_info caller{};
  dladdr(__builtin_return_address(0), &caller);
  const bool is_ours = std::string_view(caller.dli_fname).find("/libomp") == std::string_view::npos;
  return is_ours && fails("reserve") ? -1 : pass_on<int>("ftruncate", file, size);
}
#else
int fsync(int file) { return fails("sync") ? -1 : pass_on<int>("fsync", file); }

int fdatasync(int file) { return fails("flush") ? -1 : pass_on<int>("fdatasync", file); }

int fallocate(int file, int mode, off_t offset, off_t size) {
  return is_lacking("fallocate") || fails("reserve")
             ? -1
             : pass_on<int>("fallocate", file, mode, offset, size);
}
#endif

int ioctl(int file, unsigned long request, ...) noexcept {
  std::va_list rest;
  va_start(rest, request);
  const auto argument = va_arg(rest, std::intptr_t);
  va_end(rest);
  if (request == _IOW(0x94, 9, int)) return imitate_clone(file, static_cast<int>(argument));
  return pass_on<int>("ioctl", file, request, argument);
}

int flock(int file, int operation) noexcept {
  return is_lacking("flock") ? -1 : pass_on<int>("flock", file, operation);
}

int statvfs(const char* path, struct statvfs* space) noexcept {
  const int result = pass_on<int>("statvfs", path, space);
  if (const char* bytes = setting("FAULT_FREE"); result == 0 && *bytes != 0)
    space->f_bavail = std::strtoull(bytes, nullptr, 10) / space->f_frsize;
  return result;
}

int rename(const char* from, const char* to) noexcept {
  return fails("rename") ? -1 : pass_on<int>("rename", from, to);
}

int remove(const char* path) noexcept {
  return fails("remove") ? -1 : pass_on<int>("remove", path);
}

int unlink(const char* path) noexcept {
  return fails("remove") ? -1 : pass_on<int>("unlink", path);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
