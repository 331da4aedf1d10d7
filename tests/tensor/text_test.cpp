#include "quantmill/tensor/text.h"

#include "support/errors.h"

namespace quantmill {
namespace {

TEST(Text, PrintableEscapesWhatATerminalWouldActOn) {
  const std::string text = printable("é\x1b[2J\n\xff\xc2\x9b\xe2\x80\xae");
  EXPECT_EQ(text, R"(é\x1b[2J\n\xff\u009b\u202e)");
  EXPECT_EQ(printable(text), text);
}

TEST(Text, Utf8IsStrict) {
  EXPECT_TRUE(is_utf8("aé€😀"));
  for (const char* bad : {"\xc3", "\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80"}) {
    EXPECT_FALSE(is_utf8(bad)) << printable(bad);
  }
}

TEST(Error, KeepsItsCodeAndStaysPrintableWithinAPlace) {
  const Error error = Error(ErrorCode::kLimit, "a\tb").within("x\ny");
  EXPECT_EQ(error.code(), ErrorCode::kLimit);
  EXPECT_STREQ(error.what(), R"(x\ny: a\x09b)");
}

}  // namespace
}  // namespace quantmill
