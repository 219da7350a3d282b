#include "pool/pin.hpp"

namespace cistern::pool {

void Pin::release_by(const analysis::Effects& effects) {
  if (effects.pin != analysis::PinReason::none) return;
  // Drivers' pools send DISCARD ALL to get their connection back, so it ends every pin. One that it does not really
  // undo has made the connection unfit for others already.
  if (effects.releases == analysis::Release::discard_all || effects.releases >= analysis::release_of(reason_))
    reason_ = analysis::PinReason::none;
}

std::string_view Pin::name() const {
  using enum analysis::PinReason;
  switch (reason_) {
    case none: return {};
    case temporary_object: return "temporary_table";
    case listen: return "listen";
    case named_lock: return "named_lock";
    case user_variable: return "user_variable";
    case held_cursor: return "held_cursor";
    case prepared_statement: return "prepared_statement";
    case table_lock:
    case read_lock:
    case server_lock: return "table_lock";
    case connection_id: return "connection_id";
    case unknown_code: return "unknown_code";
    case settings: return "settings";
    case other: break;
  }
  return "other";
}

}  // namespace cistern::pool
