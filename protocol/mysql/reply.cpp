#include "protocol/mysql/reply.hpp"

#include <utility>

namespace cistern::protocol::mysql {
namespace {

// A row can start with the EOF marker too, but only when its first value fills the packet.
bool ends_rows(const Packet& packet) { return packet.marker() == eof_marker && !packet.continues(); }

}  // namespace

Reply::Reply(Shape shape, std::uint64_t capabilities)
    : deprecate_eof_((capabilities & capability::deprecate_eof) != 0), asked_for_cursor_(shape == Shape::cursor) {
  switch (shape) {
    case Shape::cursor:
    case Shape::results: state_ = State::result; break;
    case Shape::prepared: state_ = State::prepared; break;
    case Shape::rows: state_ = State::rows; break;
    case Shape::single: state_ = State::single; break;
  }
}

bool Reply::needs_whole(const Packet& packet) const {
  return !continued_ && (state_ != State::rows || ends_rows(packet) || packet.marker() == error_marker);
}

Reply::Part Reply::next(const Packet& packet) {
  if (std::exchange(continued_, packet.continues())) return Part::other;
  if (packet.marker() == error_marker) {
    state_ = State::done;
    return Part::error;
  }
  switch (state_) {
    case State::result: return start_result(packet);
    case State::columns:
      if (--left_ == 0) state_ = deprecate_eof_ ? State::rows : State::after_columns;
      return Part::column;
    case State::after_columns: {
      const Part part = end(decode_eof(packet.payload()));
      // MariaDB also sets the flag while a routine has a cursor of its own open.
      const bool held_back = asked_for_cursor_ &&
                             (ending_.status & (status::cursor_exists | status::more_results)) == status::cursor_exists;
      if (!held_back) state_ = State::rows;
      return part;
    }
    case State::rows:
      if (ends_rows(packet)) return end(decode_end_of_rows(packet));
      ++rows_;
      return Part::row;
    case State::prepared: return start_prepared(packet);
    case State::definitions:
      if (--left_ == 0) state_ = State::done;
      return Part::other;
    case State::single: state_ = State::done; return Part::other;
    case State::done: break;
  }
  return Part::malformed;
}

RowRun Reply::next_rows(std::string_view input) {
  std::size_t size = 0;
  for (std::uint64_t rows = 0;; ++rows) {
    const std::optional<Packet> packet = peek(input.substr(size));
    if (!packet || continued_ || needs_whole(*packet) || packet->continues() || !packet->complete()) {
      rows_ += rows;
      return {input.substr(0, size), rows};
    }
    size += packet->size;
  }
}

Reply::Part Reply::start_result(const Packet& packet) {
  ended_in_ok_ = packet.marker() == ok_marker;
  if (ended_in_ok_) return end(decode_ok(packet.payload()));
  if (packet.marker() == eof_marker) return end(decode_end_of_rows(packet));
  if (packet.marker() == local_file_marker) return Part::file_request;
  Reader reader(packet.payload());
  left_ = read_length(reader);
  had_result_set_ = true;
  state_ = State::columns;
  return left_ > 0 ? Part::other : Part::malformed;
}

Reply::Part Reply::start_prepared(const Packet& packet) {
  Reader reader(packet.payload());
  reader.byte();
  statement_id_ = static_cast<std::uint32_t>(reader.little_endian(4));
  const std::uint64_t columns = reader.little_endian(2);
  parameter_count_ = static_cast<std::uint16_t>(reader.little_endian(2));
  const auto packets = [&](std::uint64_t count) { return count > 0 && !deprecate_eof_ ? count + 1 : count; };
  left_ = packets(columns) + packets(parameter_count_);
  state_ = left_ > 0 ? State::definitions : State::done;
  return reader.ok() ? Part::other : Part::malformed;
}

Reply::Part Reply::end(std::optional<Ending> ending) {
  if (!ending) return Part::malformed;
  ending_ = *ending;
  state_ = (ending_.status & status::more_results) != 0 ? State::result : State::done;
  return Part::ending;
}

std::optional<Ending> Reply::decode_end_of_rows(const Packet& packet) const {
  constexpr std::size_t eof_size = 5;
  const bool is_ok = deprecate_eof_ && packet.payload().size() > eof_size;
  return is_ok ? decode_ok(packet.payload()) : decode_eof(packet.payload());
}

}  // namespace cistern::protocol::mysql
