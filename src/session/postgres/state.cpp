#include "session/postgres/state.hpp"

#include <array>

namespace cistern::session::postgres {

bool SessionState::note_parameter(std::string_view body) {
  protocol::Reader reader(body);
  const std::string_view name = reader.c_string();
  const std::string_view value = reader.c_string();
  if (name == "client_encoding") syntax.encoding = policy::encoding_named(value);
  if (name == "standard_conforming_strings") syntax.backslash_escapes = value == "off";
  reports.note(name, value, pipeline.status != 'I');
  return name != "application_name";
}

void SessionState::set_status(char status) {
  pipeline.status = status;
  if (status == 'I') reports.end_transaction();
}

void SessionState::write_ready() {
  const std::array ready{'Z', '\0', '\0', '\0', '\5', pipeline.status};
  context.to_client.append({ready.data(), ready.size()});
  pipeline.batch.has_executed = false;
  ++pipeline.batch.number;
  if (pipeline.status == 'I') portals.forget_unsent();
}

}  // namespace cistern::session::postgres
