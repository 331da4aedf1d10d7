// Hints on which pages of a mapped file should be in memory.
//
// Each covers every page that the bytes touch, and does nothing unless they lie in a mapped file.
// None changes what a reader sees, so they may be called while other threads read.
#pragma once

#include "quantmill/tensor/bytes.h"

namespace quantmill {

/// Starts reading the pages from the disk, and returns without waiting for them.
void prefetch_pages(const Bytes& bytes) noexcept;

/// Reads and maps the pages now, in one call. Throws kIo, naming the file, where reading them would
/// raise SIGBUS: the file has shrunk, or its disk has failed. Linux before 5.14 ignores this hint.
void populate_pages(const Bytes& bytes);

/// Keeps the pages in memory until they are unlocked or the file is unmapped. Throws kIo if the
/// system refuses, which it does beyond `ulimit -l`.
void lock_pages(const Bytes& bytes);
void unlock_pages(const Bytes& bytes) noexcept;

/// Takes the pages out of this process's resident memory, unless they are locked. They come back
/// when they are next read.
void release_pages(const Bytes& bytes) noexcept;

/// The same, along with the neighbours that the system may have mapped in with them. A reader that
/// passes through a large file piece by piece needs this for its memory to stay flat.
void release_pages_around(const Bytes& bytes) noexcept;

}  // namespace quantmill
