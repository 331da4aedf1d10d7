// The tables hold what the two runners' own quantizers spare, under the names of the original
// checkpoints and those of Diffusers.
#include "model/diffusion.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "text/ascii.h"

namespace quantmill {
namespace {

/// Modules, with spaces between them.
using ModuleList = std::string_view;

struct DiffusionFamily {
  /// The first is what ComfyUI-GGUF calls the family.
  ModuleList architectures;
  // These are modules at the model's root, since blocks have layers of the same names.
  ModuleList inputs;
  ModuleList conditioning;
  ModuleList outputs;
  /// A root module of the Diffusers form, where ComfyUI would have to join quantized matrices.
  std::string_view diffusers_blocks = {};
};

constexpr ModuleList kUnetInputs = "conv_in input_blocks.0.0";
constexpr ModuleList kUnetOutputs = "conv_out out.2";

constexpr DiffusionFamily kDiffusionFamilies[] = {
    {"flux flux2 chroma", "img_in img_in_patch txt_in",
     "time_in vector_in guidance_in distilled_guidance_layer", "nerf_final_layer",
     "transformer_blocks"},
    {"sd1 sd2", kUnetInputs, "", kUnetOutputs},
    {"sdxl", kUnetInputs, "", kUnetOutputs},
    {"sd3", "", "", "", "transformer_blocks"},
    {"aura", "init_x_linear cond_seq_linear", "time_step_proj", "modF final_linear",
     "joint_transformer_blocks"},
    {"hidream", "caption_projection", "", "final_layer2"},
    {"cosmos", "", "t_embedding_norm", ""},
    {"ltxv", "patchify_proj audio_patchify_proj proj_in",
     "adaln_single audio_adaln_single caption_projection audio_caption_projection",
     "audio_proj_out"},
    {"hyvid", "img_in txt_in byt5_in vision_in", "time_in time_r_in vector_in guidance_in", ""},
    {"wan", "", "time_projection", "head"},
    {"lumina2 z_image", "context_refiner noise_refiner", "", "all_final_layer"},
    {"qwen_image", "img_in txt_in", "", ""},
};

constexpr ModuleList kCommonOutputs = "final_layer norm_out proj_out";

/// What checkpoints put before the root of the denoiser.
constexpr ModuleList kRootPrefixes = "model diffusion_model net transformer unet";

/// Modules at any depth, of any family and of the text encoders and VAE that come with it.
struct CommonModules {
  std::string_view what;
  ModuleList modules;
};

constexpr CommonModules kCommonModules[] = {
    {"part of a VAE", "first_stage_model vae encoder.mid_block decoder.mid_block"},
    {"a router", "ff_i.gate mlp.gate moe.gate gate.wg router"},
    {"a look-up table", "relative_attention_bias token_embedding position_embedding"},
    {"an output projection", "text_projection visual_projection"},
};

/// How the names of embedders end, but for a number: x_embedder, t_embedder1, label_emb.
constexpr ModuleList kEmbedderEndings = "embedder embed embedding embeddings _emb";

template <class Test>
bool any_piece(std::string_view text, char separator, const Test& test) {
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(separator), text.size());
    if (test(text.substr(0, end))) return true;
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return false;
}

bool lists(ModuleList list, std::string_view word) {
  return any_piece(list, ' ', [&](std::string_view each) { return each == word; });
}

bool starts_in_module(std::string_view name, ModuleList modules) {
  return any_piece(modules, ' ', [&](std::string_view each) {
    return name.starts_with(each) && name.substr(each.size()).starts_with('.');
  });
}

bool lies_in_module(std::string_view name, ModuleList modules) {
  for (; contains(name, "."); name.remove_prefix(name.find('.') + 1)) {
    if (starts_in_module(name, modules)) return true;
  }
  return false;
}

std::string_view from_root(std::string_view name) {
  while (starts_in_module(name, kRootPrefixes)) name.remove_prefix(name.find('.') + 1);
  return name;
}

bool lies_in_embedder(std::string_view name) {
  return any_piece(name, '.', [](std::string_view part) {
    part = part.substr(0, part.find_last_not_of("0123456789") + 1);
    return any_piece(kEmbedderEndings, ' ',
                     [&](std::string_view ending) { return part.ends_with(ending); });
  });
}

/// The one family of this name, or none.
std::span<const DiffusionFamily> diffusion_family(std::string_view architecture) {
  for (const DiffusionFamily& family : kDiffusionFamilies) {
    if (lists(family.architectures, architecture)) return {&family, 1};
  }
  return {};
}

}  // namespace

bool is_diffusion_architecture(std::string_view architecture) noexcept {
  return !diffusion_family(architecture).empty();
}

bool is_diffusion_tensor(std::string_view tensor_name) noexcept {
  return lies_in_module(tensor_name, "diffusion_model");
}

std::string_view why_diffusion_keeps(std::string_view architecture, std::string_view tensor_name,
                                     const Shape& shape) noexcept {
  if (shape.elements() == 0) return "empty";
  if (shape.rows() == 1) return "a vector";
  if (!tensor_name.ends_with(".weight") && tensor_name != "weight") return "not a weight";
  std::span<const DiffusionFamily> families = diffusion_family(architecture);
  if (shape.rank() > 2 && !families.empty()) return "a convolution kernel";
  for (const auto& [what, modules] : kCommonModules) {
    if (lies_in_module(tensor_name, modules)) return what;
  }
  if (lies_in_embedder(tensor_name)) return "an embedder";

  const std::string_view name = from_root(tensor_name);
  if (starts_in_module(name, kCommonOutputs)) return "an output projection";
  if (families.empty()) families = kDiffusionFamilies;
  for (const DiffusionFamily& family : families) {
    if (starts_in_module(name, family.inputs)) return "an input projection";
    if (starts_in_module(name, family.conditioning)) return "an embedder";
    if (starts_in_module(name, family.outputs)) return "an output projection";
  }
  return {};
}

DType diffusion_kept_type(DType type, const Shape& shape) noexcept {
  if (type == DType::F16 || type_info(type).kind != TypeKind::kFloat) return type;
  // Some families spare half a billion weights. F16 holds a BF16 from 2^-17 up exactly.
  constexpr std::uint64_t kMostWidenedToF32 = 1 << 22;
  return type == DType::BF16 && shape.elements() > kMostWidenedToF32 ? DType::F16 : DType::F32;
}

bool diffusion_decodes_quickly(DType type) noexcept {
  constexpr std::array kQuick{DType::F32,  DType::F16,  DType::BF16,   DType::Q8_0,   DType::Q5_1,
                              DType::Q5_0, DType::Q4_1, DType::Q4_0,   DType::Q6_K,   DType::Q5_K,
                              DType::Q4_K, DType::Q3_K, DType::IQ4_NL, DType::IQ4_XS, DType::Q2_K};
  return std::ranges::count(kQuick, type) != 0;
}

std::string diffusion_warning(std::string_view architecture,
                              std::span<const std::string_view> tensor_names) {
  for (const DiffusionFamily& family : diffusion_family(architecture)) {
    const auto in_diffusers_form = [&](std::string_view name) {
      return starts_in_module(from_root(name), family.diffusers_blocks);
    };
    if (std::ranges::any_of(tensor_names, in_diffusers_form)) {
      return fmt::format(
          "ComfyUI-GGUF does not load {} under the tensor names of Diffusers; for it, start from "
          "the original single file",
          architecture);
    }
    const std::string_view known = family.architectures.substr(0, family.architectures.find(' '));
    if (known != architecture) {
      return fmt::format("ComfyUI-GGUF refuses the architecture {}; it knows this family as {}",
                         architecture, known);
    }
  }
  return {};
}

}  // namespace quantmill
