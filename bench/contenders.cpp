#include "contenders.h"

#include <dlfcn.h>
#include <ggml.h>

#include <cstdint>

#include "quantmill/quant/isa.h"

namespace quantmill::bench {
namespace {

class KernelSet : public Contender {
 public:
  explicit KernelSet(std::string_view isa) : Contender(std::string(isa), false) {}

  bool can_encode(DType, bool) const override { return true; }
  bool can_decode(DType) const override { return true; }

  void select(DType type) override {
    select_isa(name);
    type_ = type;
  }
  void encode(std::span<const float> values, std::size_t row_length, std::span<std::byte> blocks,
              const EncodeOptions& options) const override {
    quantmill::encode(type_, values, row_length, blocks, options);
  }
  void decode(std::span<const std::byte> blocks, std::span<float> values) const override {
    quantmill::decode(type_, blocks, values);
  }

 private:
  DType type_ = DType::F32;
};

class Ggml : public Contender {
 public:
  Ggml() : Contender("ggml", true) {}

  bool can_encode(DType type, bool with_importance) const override {
    return is_known(type) && type_info(type).kind != TypeKind::kActivations &&
           (with_importance || !ggml_quantize_requires_imatrix(id(type)));
  }
  bool can_decode(DType type) const override { return is_known(type) && decoder(type) != nullptr; }

  void select(DType type) override {
    type_ = id(type);
    decode_ = decoder(type);
  }
  void encode(std::span<const float> values, std::size_t row_length, std::span<std::byte> blocks,
              const EncodeOptions& options) const override {
    ggml_quantize_chunk(type_, values.data(), blocks.data(), 0,
                        static_cast<std::int64_t>(values.size() / row_length),
                        static_cast<std::int64_t>(row_length),
                        options.importance.empty() ? nullptr : options.importance.data());
  }
  void decode(std::span<const std::byte> blocks, std::span<float> values) const override {
    decode_(blocks.data(), values.data(), static_cast<std::int64_t>(values.size()));
  }

 private:
  static ggml_type id(DType type) { return static_cast<ggml_type>(type); }
  static bool is_known(DType type) { return static_cast<int>(type) < GGML_TYPE_COUNT; }

  static ggml_to_float_t decoder(DType type) {
    const ggml_type_traits* traits = ggml_get_type_traits(id(type));
    if (traits->to_float != nullptr) return traits->to_float;
    // Q8_K has a decoder that the table of traits leaves out.
    const std::string symbol = std::string("dequantize_row_") + traits->type_name;
    return reinterpret_cast<ggml_to_float_t>(dlsym(RTLD_DEFAULT, symbol.c_str()));
  }

  ggml_type type_ = GGML_TYPE_F32;
  ggml_to_float_t decode_ = nullptr;
};

}  // namespace

const std::vector<std::unique_ptr<Contender>>& contenders() {
  static const auto kAll = [] {
    std::vector<std::unique_ptr<Contender>> all;
    all.push_back(std::make_unique<Ggml>());
    for (std::string_view isa : available_isas()) all.push_back(std::make_unique<KernelSet>(isa));
    return all;
  }();
  return kAll;
}

}  // namespace quantmill::bench
