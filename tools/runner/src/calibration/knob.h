#pragma once
#include <cstdio>
#include <cstdlib>
namespace quantmill {
inline double knob(const char* n, double d) {
  const char* v = getenv(n);
  return v ? atof(v) : d;
}
}  // namespace quantmill
