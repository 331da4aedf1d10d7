// Warnings about one model, in parts, so that a ladder can give like ones as one.
#pragma once

#include <string>
#include <vector>

namespace quantmill {

/// It reads as `text`, `figure`, the first few `tensors`, and `advice`. Two are alike if their
/// texts are.
struct Remark {
  std::string text;
  std::vector<std::string> tensors = {};
  std::string figure = {};  ///< What differs from model to model, as in "28 MB (12%) larger".
  std::string advice = {};
};

/// The remarks on all models of a plan.
class LadderRemarks {
 public:
  void add_model(const std::string& label, const std::vector<Remark>& remarks);

  /// One warning for each text, after the models that it holds for unless that is all of them.
  std::vector<std::string> warnings() const;

 private:
  struct Labelled {
    std::string label;
    Remark remark;
  };
  std::vector<Labelled> remarks_;
  std::size_t models_ = 0;
};

}  // namespace quantmill
