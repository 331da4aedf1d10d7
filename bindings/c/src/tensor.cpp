#include <fmt/core.h>

#include "boundary.h"
#include "quantmill/tensor/pages.h"

namespace quantmill::c_interface {
namespace {

const NamedTensor& named_of(const qm_tensor* tensor) { return given(tensor, "the tensor")->named; }

void apply_hint(const Bytes& bytes, std::int32_t hint) {
  switch (hint) {
    case QM_PREFETCH:
      return prefetch_pages(bytes);
    case QM_POPULATE:
      return populate_pages(bytes);
    case QM_LOCK:
      return lock_pages(bytes);
    case QM_UNLOCK:
      return unlock_pages(bytes);
    case QM_RELEASE:
      return release_pages(bytes);
    default:
      throw Error(ErrorCode::kInvalidArgument, fmt::format("there is no hint {}", hint));
  }
}

}  // namespace
}  // namespace quantmill::c_interface

using namespace quantmill;
using namespace quantmill::c_interface;

size_t qm_model_tensor_count(const qm_model* model) {
  return model != nullptr ? model->model.tensors().size() : 0;
}

int qm_model_tensor(const qm_model* model, const char* name, qm_tensor** tensor) {
  return create(tensor,
                [&] { return given(model, "the model")->model.at(given(name, "the name")); });
}

int qm_model_tensor_at(const qm_model* model, size_t index, qm_tensor** tensor) {
  return create(tensor, [&] {
    const std::span tensors = given(model, "the model")->model.tensors();
    check_index(index, tensors.size(), "tensors");
    return tensors[index];
  });
}

int qm_model_layer(const qm_model* model, size_t layer, size_t* indices, size_t capacity,
                   size_t* count) {
  return guarded([&] {
    const Model& source = given(model, "the model")->model;
    const std::vector<NamedTensor> members = source.layer(layer);
    output(count) = members.size();
    for (std::size_t i = 0; i < std::min(capacity, members.size()); ++i) {
      given(indices, "the list of indices")[i] =
          static_cast<size_t>(source.find(members[i].name()) - source.tensors().data());
    }
  });
}

void qm_tensor_free(qm_tensor* tensor) { delete tensor; }

qm_string qm_tensor_name(const qm_tensor* tensor) {
  return tensor != nullptr ? string_of(tensor->named.name()) : qm_string{};
}

int32_t qm_tensor_type(const qm_tensor* tensor) {
  return tensor != nullptr ? static_cast<int32_t>(tensor->named.type()) : 0;
}

size_t qm_tensor_rank(const qm_tensor* tensor) {
  return tensor != nullptr ? tensor->named.shape().rank() : 0;
}

const uint64_t* qm_tensor_dims(const qm_tensor* tensor) {
  return tensor != nullptr ? tensor->named.shape().dims().data() : nullptr;
}

uint64_t qm_tensor_row_length(const qm_tensor* tensor) {
  return tensor != nullptr ? tensor->named.shape().row_length() : 0;
}

uint64_t qm_tensor_row_count(const qm_tensor* tensor) {
  return tensor != nullptr ? tensor->named.shape().rows() : 0;
}

uint64_t qm_tensor_byte_size(const qm_tensor* tensor) {
  return tensor != nullptr ? tensor->named.byte_size() : 0;
}

size_t qm_tensor_shard(const qm_tensor* tensor) {
  return tensor != nullptr ? tensor->named.shard() : 0;
}

uint64_t qm_tensor_offset(const qm_tensor* tensor) {
  return tensor != nullptr ? tensor->named.offset() : 0;
}

int qm_tensor_data(const qm_tensor* tensor, const void** data) {
  return guarded([&] {
    const NamedTensor& named = named_of(tensor);
    std::call_once(tensor->data_made, [&] { tensor->data = named.tensor().bytes(); });
    output(data) = tensor->data.data();
  });
}

int qm_tensor_rows(const qm_tensor* tensor, uint64_t first, uint64_t count, qm_tensor** view) {
  return create(view, [&] {
    const NamedTensor& named = named_of(tensor);
    return NamedTensor(named.name(), named.rows(first, count));
  });
}

int qm_tensor_item(const qm_tensor* tensor, uint64_t index, qm_tensor** view) {
  return create(view, [&] {
    const NamedTensor& named = named_of(tensor);
    return NamedTensor(named.name(), named[index]);
  });
}

int qm_tensor_hint(const qm_tensor* tensor, int32_t hint) {
  return guarded([&] { apply_hint(named_of(tensor).stored(), hint); });
}
