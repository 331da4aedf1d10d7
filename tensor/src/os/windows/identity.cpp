#include "os/identity.h"

#include <array>
#include <span>

#include "os/windows/calls.h"
#include "quantmill/os/program.h"

/// The linker gives this name to the start of the program or library that uses it.
extern "C" const std::byte __ImageBase[];

namespace quantmill {

std::vector<std::byte> build_id() {
  const auto* start = reinterpret_cast<const IMAGE_DOS_HEADER*>(__ImageBase);
  const auto* headers = reinterpret_cast<const IMAGE_NT_HEADERS*>(__ImageBase + start->e_lfanew);
  const auto& table = headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_DEBUG];
  const std::span entries(
      reinterpret_cast<const IMAGE_DEBUG_DIRECTORY*>(__ImageBase + table.VirtualAddress),
      table.Size / sizeof(IMAGE_DEBUG_DIRECTORY));
  for (const IMAGE_DEBUG_DIRECTORY& entry : entries) {
    // With --build-id, the linker derives this record from the image's content.
    const std::byte* record = __ImageBase + entry.AddressOfRawData;
    if (entry.Type == IMAGE_DEBUG_TYPE_CODEVIEW) return {record, record + entry.SizeOfData};
  }
  return {};
}

std::string identity::host() {
  std::array<wchar_t, MAX_COMPUTERNAME_LENGTH + 1> name{};
  auto size = static_cast<DWORD>(name.size());
  ::GetComputerNameW(name.data(), &size);
  return to_utf8(name.data());
}

// A start is a date here, so starts on one host can be compared across its boots.
std::string identity::boot() { return host(); }

std::string identity::process_namespace() { return {}; }

std::int64_t identity::own_process() { return ::GetCurrentProcessId(); }

identity::Process identity::process(std::int64_t number) {
  const OwnedHandle process(::OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION | SYNCHRONIZE, FALSE,
                                          static_cast<DWORD>(number)));
  if (!process) return {::GetLastError() == ERROR_INVALID_PARAMETER, {}};
  FILETIME start;
  FILETIME unused;
  if (!::GetProcessTimes(process.get(), &start, &unused, &unused, &unused)) return {};
  return {::WaitForSingleObject(process.get(), 0) == WAIT_OBJECT_0,
          std::to_string(std::uint64_t{start.dwHighDateTime} << 32 | start.dwLowDateTime)};
}

std::filesystem::path identity::own_program() {
  constexpr DWORD kLongestPath = 1 << 15;
  std::wstring name(kLongestPath, 0);
  name.resize(::GetModuleFileNameW(nullptr, name.data(), kLongestPath));
  return name;
}

}  // namespace quantmill
