#pragma once

#include <string>
#include <string_view>

#include "analysis/reason.hpp"
#include "cache/entry.hpp"

namespace cistern::policy {

// Keeps a copy of a reply as it streams to the client.
class ReplyCopy {
 public:
  ReplyCopy() = default;
  ReplyCopy(const ReplyCopy&) = delete;
  ReplyCopy& operator=(const ReplyCopy&) = delete;
  virtual ~ReplyCopy() = default;

  [[nodiscard]] bool running() const { return refusal_ == analysis::Reason::none; }
  [[nodiscard]] std::size_t size() const { return reply_.size(); }
  cache::ReplyFacts& facts() { return facts_; }

  virtual void append(std::string_view bytes) = 0;
  // The reply is not to be sent again.
  virtual void refuse(analysis::Reason reason) = 0;

 protected:
  analysis::Reason refusal_ = analysis::Reason::none;
  cache::ReplyFacts facts_;
  std::string reply_;
};

}  // namespace cistern::policy
