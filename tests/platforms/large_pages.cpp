// Preloaded, this gives a program the 16 KiB pages of Apple silicon: the system reports that size,
// files are mapped at its multiples, and a call that assumes smaller pages ends the program.
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>

namespace {

constexpr std::uintptr_t kPageBytes = 16 << 10;

template <class Result, class... Arguments>
Result call_system(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_NEXT, name))(arguments...);
}

void demand_page_start(const char* name, std::uintptr_t place) {
  if (place % kPageBytes == 0) return;
  std::fprintf(stderr, "%s was given a place inside a page\n", name);
  std::abort();
}

template <class... Arguments>
int call_on_pages(const char* name, const void* start, Arguments... arguments) {
  demand_page_start(name, reinterpret_cast<std::uintptr_t>(start));
  return call_system<int>(name, start, arguments...);
}

}  // namespace

// The system's headers name these functions' parameters in their own way.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

long sysconf(int name) noexcept {
  return name == _SC_PAGESIZE ? long{kPageBytes} : call_system<long>("sysconf", name);
}

void* mmap(void* place, size_t size, int access, int flags, int file, off_t offset) noexcept {
  demand_page_start("mmap", offset);
  if (place == nullptr && file >= 0) {
    void* room = call_system<void*>("mmap", place, size + kPageBytes, PROT_NONE,
                                    MAP_PRIVATE | MAP_ANONYMOUS, -1, off_t{0});
    if (room == MAP_FAILED) return room;
    place = static_cast<char*>(room) + -reinterpret_cast<std::uintptr_t>(room) % kPageBytes;
    flags |= MAP_FIXED;
  }
  return call_system<void*>("mmap", place, size, access, flags, file, offset);
}

int madvise(void* start, size_t size, int advice) noexcept {
  return call_on_pages("madvise", start, size, advice);
}

int mlock(const void* start, size_t size) noexcept { return call_on_pages("mlock", start, size); }

int munlock(const void* start, size_t size) noexcept {
  return call_on_pages("munlock", start, size);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
