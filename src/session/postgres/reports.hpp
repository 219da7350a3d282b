#pragma once

#include <boost/container/flat_map.hpp>
#include <string>
#include <string_view>

#include "protocol/postgres/answers.hpp"

namespace cistern::session::postgres {

// The settings that the client has been told of by ParameterStatus.
class Reports {
 public:
  [[nodiscard]] std::string_view value(std::string_view name) const {
    const auto found = values_.find(name);
    return found == values_.end() ? std::string_view() : found->second;
  }
  // What a statement that sets or resets application_name reports depends on this.
  [[nodiscard]] std::string applications() const {
    return login_application_ + '\0' + std::string(value("application_name"));
  }

  void note(std::string_view name, std::string_view now, bool in_transaction) {
    constexpr std::size_t max_names = 64;
    if (values_.size() >= max_names && !values_.contains(name)) return;
    std::string& value = values_[std::string(name)];
    if (in_transaction) before_transaction_.try_emplace(std::string(name), value);
    value = now;
  }
  void note_login() { login_application_ = value("application_name"); }
  void end_transaction() { before_transaction_.clear(); }
  // The messages that take back what the open transaction has reported.
  [[nodiscard]] std::string undoing() const {
    std::string messages;
    for (const auto& [name, old] : before_transaction_) {
      if (value(name) != old) messages += protocol::postgres::encode_parameter_status(name, old);
    }
    return messages;
  }

 private:
  using Values = boost::container::flat_map<std::string, std::string, std::less<>>;

  Values values_;
  Values before_transaction_;
  std::string login_application_;
};

}  // namespace cistern::session::postgres
