// The names of shards. One that parses must be written back letter for letter.
#include "fuzz.h"
#include "quantmill/gguf/shards.h"

namespace quantmill::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text = text_of(data, size);
  std::optional<ShardName> name = ShardName::parse(text);
  if (!name) return 0;
  expect(name->index < name->count && name->path().native() == text, "a name is written back");
  name->index = name->count - 1;
  const std::optional<ShardName> last = ShardName::parse(name->path());
  expect(last && last->prefix == name->prefix && last->index == name->index,
         "the last shard's name parses too");
  return 0;
}

}  // namespace quantmill::fuzz
