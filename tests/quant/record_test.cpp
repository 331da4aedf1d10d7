// data/encoders.tsv records each encoder's error and a checksum of its bytes on fixed input. It
// shows any change in quality, and that ARM writes the bytes that x86 does.
#include <fstream>
#include <iomanip>
#include <sstream>

#include "quant/correlated.h"

namespace quantmill::test {
namespace {

constexpr std::size_t kRecordRow = 512;

std::string record_line(DType type, Effort effort) {
  Random random(51);
  const Floats x = random.weights(16 * kRecordRow);
  const Floats importance = random.importance(kRecordRow);
  const ChainedInputs inputs(kRecordRow, kRecordRow);
  const Feedback feedback = inputs.feedback();

  std::uint32_t checksum = 0;
  const auto round_trip = [&](const EncodeOptions& options) {
    const Blocks blocks = encoded(type, x, kRecordRow, options);
    for (const std::byte byte : blocks)
      checksum = checksum * 16777619 + static_cast<unsigned>(byte);
    return decoded(type, blocks);
  };
  std::ostringstream line;
  line << type_name(type) << '\t' << effort_name(effort) << std::fixed << std::setprecision(5);
  line << '\t' << error_of(x, round_trip({{}, effort}));
  line << '\t' << error_of(x, round_trip({importance, effort}), importance);
  line << '\t'
       << std::sqrt(inputs.output_error(x, round_trip({{}, effort, &feedback})) /
                    inputs.output_error(x, Floats(x.size())));
  line << '\t' << std::hex << checksum << '\n';
  return line.str();
}

TEST(Record, EncodersGiveTheRecordedErrorsAndBytes) {
  std::string now = "type\teffort\tplain\timportance\tfeedback\tchecksum\n";
  for (const DType type : block_types()) {
    for (const Effort effort : {Effort::kFast, Effort::kNormal, Effort::kBest}) {
      now += record_line(type, effort);
    }
  }
  std::ostringstream recorded;
  recorded << std::ifstream(QUANTMILL_DATA_DIR "/encoders.tsv").rdbuf();
  const std::string fresh = testing::TempDir() + "encoders.tsv";
  if (now != recorded.str()) std::ofstream(fresh) << now;
  EXPECT_EQ(now, recorded.str()) << "If the change is meant, copy " << fresh << " to data/.";
}

TEST(Record, MoreEffortLowersTheError) {
  Random random(52);
  const Floats x = random.weights(8 * kRecordRow);
  const Floats importance = random.importance(kRecordRow);
  for (const DType type : weight_types()) {
    if (type == DType::Q1_0) continue;  // Its one fit is the best there is.
    const auto error = [&](Effort effort) {
      return error_of(x, decoded(type, encoded(type, x, kRecordRow, {importance, effort})),
                      importance);
    };
    EXPECT_LT(error(Effort::kNormal), error(Effort::kFast)) << type_name(type);
    EXPECT_LE(error(Effort::kBest), error(Effort::kNormal)) << type_name(type);
  }
}

}  // namespace
}  // namespace quantmill::test
