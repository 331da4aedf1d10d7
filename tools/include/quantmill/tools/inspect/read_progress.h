// How far a check of a model has come.
#pragma once

#include <functional>

namespace quantmill {

/// Told the part that is done, from 0 to 1, on the calling thread. An exception from it ends the
/// work and passes through.
using ReadProgress = std::function<void(double done)>;

}  // namespace quantmill
