// One name for a tensor that Transformers spells in several ways.
#pragma once

#include <string>

namespace quantmill {

/// Adapters name the modules of a loaded model. Checkpoints may have the names of another class, or
/// those of an earlier release of Transformers. This gives both the same name, such as
/// "layers.0.mlp.experts.1.up_proj.weight".
std::string common_module_name(std::string name);

}  // namespace quantmill
