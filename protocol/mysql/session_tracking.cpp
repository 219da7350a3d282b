#include "protocol/mysql/session_tracking.hpp"

namespace cistern::protocol::mysql {
namespace {

// Where the text for people starts, behind the status and the count of warnings. The changes follow it.
std::size_t text_offset(const Ending& ending) { return ending.status_offset + 4; }

bool has_changes(std::string_view payload, const Ending& ending) {
  return (ending.status & status::state_changed) != 0 && payload.size() > text_offset(ending);
}

}  // namespace

std::optional<std::string_view> tracked_variable(std::string_view payload, const Ending& ending,
                                                 std::string_view name) {
  constexpr std::uint8_t system_variable = 0;
  if (!has_changes(payload, ending)) return std::nullopt;
  Reader rest(payload.substr(text_offset(ending)));
  read_string(rest);
  for (Reader changes(read_string(rest)); changes.ok() && !changes.rest().empty();) {
    const std::uint8_t kind = changes.byte();
    Reader change(read_string(changes));
    if (kind == system_variable && read_string(change) == name) return read_string(change);
  }
  return std::nullopt;
}

std::string without_tracking(std::string_view payload, const Ending& ending) {
  std::string plain(payload.substr(0, ending.status_offset));
  put_little_endian(plain, ending.status & ~unsigned{status::state_changed}, 2);
  // An EOF packet has only the flag.
  if (!has_changes(payload, ending)) return plain.append(payload.substr(plain.size()));
  put_little_endian(plain, ending.warnings, 2);
  Reader rest(payload.substr(text_offset(ending)));
  if (const std::string_view text = read_string(rest); !text.empty()) {
    put_length(plain, text.size());
    plain.append(text);
  }
  return plain;
}

}  // namespace cistern::protocol::mysql
