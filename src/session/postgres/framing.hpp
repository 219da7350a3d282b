// Checks on a client's message that need only its header.
#pragma once

#include <optional>

#include "protocol/postgres/messages.hpp"
#include "session/context.hpp"

namespace cistern::session::postgres {

namespace wire = protocol::postgres;

// The most that is buffered of a server's message that has to be read whole.
inline constexpr std::size_t max_read_reply = std::size_t{1} << 20U;

// The largest that the server takes of each type, or zero for a type that no client sends after its login.
inline std::size_t size_limit(char type) {
  if (std::string_view("QPBFd").find(type) != std::string_view::npos) return wire::max_message_size;
  return std::string_view("DECSHXcf").find(type) != std::string_view::npos ? wire::max_startup_size : 0;
}

// Ends the session and returns false if the type or the length is invalid.
inline bool is_well_framed(SessionContext& context, const wire::Message& message, std::size_t limit) {
  if (message.size >= wire::header_size && message.size <= limit) return true;
  context.reject(limit == 0 ? "the client sent a message of an unknown type" : "a message has an invalid length");
  return false;
}

}  // namespace cistern::session::postgres
