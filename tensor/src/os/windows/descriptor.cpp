#include "os/descriptor.h"

#include <aclapi.h>
#include <io.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "os/windows/calls.h"

namespace quantmill {
namespace {

HANDLE open_in_mode(const std::filesystem::path& path, SystemFile::Mode mode) {
  using Mode = SystemFile::Mode;
  const bool writes = mode != Mode::kRead;
  if (writes && is_link(path)) throw io_error(path, "open", ELOOP);
  if (mode == Mode::kCreatePrivate) set_read_only(path, false);
  // Calls on a handle that is not overlapped take turns, so a flush would hold up all writers.
  const HANDLE file =
      ::CreateFileW(path.c_str(), GENERIC_READ | (writes ? GENERIC_WRITE : 0), kShareAll, nullptr,
                    writes && mode != Mode::kUpdate ? OPEN_ALWAYS : OPEN_EXISTING,
                    FILE_ATTRIBUTE_NORMAL | FILE_FLAG_OVERLAPPED, nullptr);
  if (file == INVALID_HANDLE_VALUE) throw windows_error(path, "open", ::GetLastError());
  return file;
}

/// Windows counts tenths of a microsecond since 1601.
std::int64_t nanoseconds_of(const LARGE_INTEGER& time) {
  constexpr std::uint64_t kYear1970 = 116'444'736'000'000'000;
  return static_cast<std::int64_t>((time.QuadPart - kYear1970) * 100);
}

std::uint64_t joined_halves(DWORD high, DWORD low) { return std::uint64_t{high} << 32 | low; }

bool read_status_of(HANDLE file, FileStatus& status) {
  if (::GetFileType(file) != FILE_TYPE_DISK) {
    status = {};
    return true;
  }
  BY_HANDLE_FILE_INFORMATION place;
  FILE_BASIC_INFO times;
  FILE_STANDARD_INFO sizes;
  if (!::GetFileInformationByHandle(file, &place) ||
      !::GetFileInformationByHandleEx(file, FileBasicInfo, &times, sizeof times) ||
      !::GetFileInformationByHandleEx(file, FileStandardInfo, &sizes, sizeof sizes)) {
    return false;
  }
  status = {
      sizes.Directory ? FileStatus::Kind::kFolder : FileStatus::Kind::kRegular,
      {place.dwVolumeSerialNumber, joined_halves(place.nFileIndexHigh, place.nFileIndexLow),
       static_cast<std::uint64_t>(sizes.EndOfFile.QuadPart), nanoseconds_of(times.LastWriteTime)},
      nanoseconds_of(times.ChangeTime),
      static_cast<std::uint64_t>(sizes.AllocationSize.QuadPart)};
  return true;
}

struct Transfer {
  DWORD bytes = 0;
  DWORD error = ERROR_SUCCESS;
};

/// Begins an overlapped call with `start(OVERLAPPED*)`, and waits for its end.
template <class Start>
Transfer wait_for_call(HANDLE file, std::uint64_t offset, const Start& start) {
  const OwnedHandle event(::CreateEventW(nullptr, TRUE, FALSE, nullptr));
  OVERLAPPED call{};
  call.Offset = static_cast<DWORD>(offset);
  call.OffsetHigh = static_cast<DWORD>(offset >> 32);
  call.hEvent = event.get();
  Transfer result;
  if (!event || (!start(&call) && ::GetLastError() != ERROR_IO_PENDING) ||
      !::GetOverlappedResult(file, &call, &result.bytes, TRUE)) {
    result.error = ::GetLastError();
  }
  return result;
}

/// Network drives refuse much larger calls.
DWORD within_one_call(std::size_t bytes) {
  return static_cast<DWORD>(std::min<std::size_t>(bytes, 16 << 20));
}

}  // namespace

std::error_code read_status(const std::filesystem::path& path, FileStatus& status) noexcept {
  const OwnedHandle file = open_existing(path, FILE_READ_ATTRIBUTES);
  return file && read_status_of(file.get(), status) ? std::error_code() : usual_error();
}

Descriptor::Descriptor(std::filesystem::path path, SystemFile::Mode mode)
    : path_(std::move(path)), handle_(open_in_mode(path_, mode)) {}

Descriptor::Descriptor(std::filesystem::path name, int number) : path_(std::move(name)) {
  // The numbers -1 and -2 say that there is no file, but are also handles of this process.
  const std::intptr_t given = number < 0 ? -1 : ::_get_osfhandle(number);
  const HANDLE self = ::GetCurrentProcess();
  if (given < 0 || !::DuplicateHandle(self, reinterpret_cast<HANDLE>(given), self, &handle_, 0,
                                      FALSE, DUPLICATE_SAME_ACCESS)) {
    throw io_error(path_, "use it", EBADF);
  }
}

Descriptor::~Descriptor() { ::CloseHandle(handle_); }

FileStatus Descriptor::status() const {
  FileStatus status;
  if (!read_status_of(handle_, status)) throw windows_error(path_, "use it", ::GetLastError());
  return status;
}

std::size_t Descriptor::read_some(std::uint64_t offset, std::span<std::byte> bytes) const {
  const Transfer done = wait_for_call(handle_, offset, [&](OVERLAPPED* call) {
    return ::ReadFile(handle_, bytes.data(), within_one_call(bytes.size()), nullptr, call);
  });
  if (done.error == ERROR_HANDLE_EOF) return 0;
  if (done.error != ERROR_SUCCESS) throw windows_error(path_, "read", done.error);
  return done.bytes;
}

std::size_t Descriptor::write_some(std::uint64_t offset, std::span<const std::byte> bytes) const {
  const Transfer done = wait_for_call(handle_, offset, [&](OVERLAPPED* call) {
    return ::WriteFile(handle_, bytes.data(), within_one_call(bytes.size()), nullptr, call);
  });
  if (done.error != ERROR_SUCCESS) throw windows_error(path_, "write", done.error);
  if (done.bytes == 0) throw io_error(path_, "write", ENOSPC);
  return done.bytes;
}

void Descriptor::start_write_back() const noexcept {}

void Descriptor::flush() const { sync(); }

void Descriptor::sync() const {
  if (::FlushFileBuffers(handle_)) return;
  const DWORD cause = ::GetLastError();
  // Some file systems have no way to sync.
  if (cause == ERROR_INVALID_FUNCTION || cause == ERROR_NOT_SUPPORTED) return;
  throw windows_error(path_, "write", cause);
}

void Descriptor::reserve(std::uint64_t bytes) const {
  // A file that is not sparse has the space for its whole size.
  FILE_END_OF_FILE_INFO end{};
  end.EndOfFile.QuadPart = static_cast<LONGLONG>(bytes);
  if (!::SetFileInformationByHandle(handle_, FileEndOfFileInfo, &end, sizeof end)) {
    throw windows_error(path_, "write", ::GetLastError());
  }
}

SystemFile::Lock Descriptor::try_lock() const {
  // A lock here forbids reading too, so it covers a byte that no file has.
  OVERLAPPED call{};
  call.OffsetHigh = 1U << 30;
  DWORD unused = 0;
  if (::LockFileEx(handle_, LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &call) ||
      (::GetLastError() == ERROR_IO_PENDING &&
       ::GetOverlappedResult(handle_, &call, &unused, TRUE))) {
    return SystemFile::Lock::kTaken;
  }
  return ::GetLastError() == ERROR_LOCK_VIOLATION ? SystemFile::Lock::kBusy
                                                  : SystemFile::Lock::kUnavailable;
}

void Descriptor::copy_access(const std::filesystem::path& model) const {
  const DWORD attributes = ::GetFileAttributesW(model.c_str());
  if (attributes == INVALID_FILE_ATTRIBUTES) return;
  set_read_only(path_, (attributes & FILE_ATTRIBUTE_READONLY) != 0);

  // This fails on file systems that have no permissions.
  PACL list = nullptr;
  PSECURITY_DESCRIPTOR security = nullptr;
  if (::GetNamedSecurityInfoW(model.c_str(), SE_FILE_OBJECT, DACL_SECURITY_INFORMATION, nullptr,
                              nullptr, &list, nullptr, &security) != ERROR_SUCCESS) {
    return;
  }
  SECURITY_DESCRIPTOR_CONTROL control = 0;
  DWORD revision = 0;
  ::GetSecurityDescriptorControl(security, &control, &revision);
  const SECURITY_INFORMATION inheritance = (control & SE_DACL_PROTECTED) != 0
                                               ? PROTECTED_DACL_SECURITY_INFORMATION
                                               : UNPROTECTED_DACL_SECURITY_INFORMATION;
  ::SetNamedSecurityInfoW(const_cast<wchar_t*>(path_.c_str()), SE_FILE_OBJECT,
                          DACL_SECURITY_INFORMATION | inheritance, nullptr, nullptr, list, nullptr);
  ::LocalFree(security);
}

}  // namespace quantmill
