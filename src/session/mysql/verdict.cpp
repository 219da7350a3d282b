#include "session/mysql/verdict.hpp"

#include <algorithm>
#include <array>

#include "protocol/mysql/packets.hpp"

namespace cistern::session::mysql {
namespace {

// The errors are listed, since others, such as a lost replica or a failed commit, leave the outcome open.
constexpr std::uint16_t syntax_error = 1064;
// A missing privilege, or a read-only transaction or server.
constexpr std::array<std::uint16_t, 8> denials{1044, 1142, 1143, 1227, 1290, 1370, 1410, 1792};
// A name that is missing or taken, or a row that breaks a constraint.
constexpr std::array<std::uint16_t, 36> mistakes{
    1007, 1008, 1046, 1048, 1049, 1050, 1051, 1052, 1054, 1060, 1061, 1062, 1066, 1091, 1109, 1136, 1146, 1193,
    1241, 1242, 1264, 1292, 1304, 1305, 1318, 1359, 1360, 1364, 1366, 1406, 1451, 1452, 1630, 1644, 3819, 4025};

}  // namespace

std::optional<policy::Refusal> read_interruption(std::string_view payload) {
  static constexpr std::array<std::uint16_t, 6> interruptions{1205, 1213, 1317, 1927, 1969, 3024};
  const protocol::mysql::Error error = protocol::mysql::decode_error(payload);
  if (std::ranges::count(interruptions, error.code) == 0) return std::nullopt;
  return policy::Refusal{std::string(error.sql_state), error.code, std::string(error.message)};
}

policy::Verdict judge_error(std::string_view payload, const analysis::Plan& plan) {
  using policy::Verdict;
  const auto [code, sql_state, message] = protocol::mysql::decode_error(payload);
  const bool is_denial = std::ranges::count(denials, code) > 0;
  if (plan.atomicity == analysis::Atomicity::scripted) {
    const std::string& name = plan.missing_procedure;
    const bool names_it =
        message.find('.' + name + ' ') != std::string_view::npos || message.ends_with('.' + name + '\'');
    return !name.empty() && (code == 1305 || code == 1370) && names_it ? Verdict::not_run : Verdict::failed;
  }
  // A function or a trigger may be denied something after it has begun, but DDL is denied before it begins.
  if (code == syntax_error || (is_denial && plan.change)) return Verdict::not_run;
  return is_denial || std::ranges::count(mistakes, code) > 0 ? Verdict::undone : Verdict::failed;
}

}  // namespace cistern::session::mysql
