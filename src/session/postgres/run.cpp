#include "session/postgres/run.hpp"

namespace cistern::session::postgres {
namespace {

// Walks over whole messages.
class Lookahead {
 public:
  explicit Lookahead(std::string_view input) : input_(input) {}

  // Takes the next message if it has this type, and its body starts in this way.
  [[gnu::always_inline]] std::optional<wire::Message> take(char type, std::string_view start) {
    const std::optional<wire::Message> message = wire::peek(input_.substr(taken_));
    if (message &&
        (message->type != type || message->size < wire::header_size || message->size > policy::max_statement_size))
      return std::nullopt;
    if (!message || !message->complete()) {
      ran_out_ = true;
      return std::nullopt;
    }
    if (!message->body().starts_with(start)) return std::nullopt;
    taken_ += message->size;
    return message;
  }

  [[nodiscard]] bool ran_out() const { return ran_out_; }
  [[nodiscard]] std::size_t taken() const { return taken_; }

 private:
  std::string_view input_;
  std::size_t taken_ = 0;
  bool ran_out_ = false;
};

constexpr std::string_view unnamed{"\0", 1};

}  // namespace

std::variant<Run, NoRun> read_run(std::string_view input) {
  Lookahead ahead(input);
  const auto parse = ahead.take('P', unnamed);
  const auto bind = ahead.take('B', {});
  const std::string_view portal = bind ? bind->body().substr(0, bind->body().find('\0') + 1) : std::string_view();
  const auto describe = bind ? ahead.take('D', "P") : std::nullopt;
  if (describe && describe->body().substr(1) != portal) return NoRun::other_messages;
  const auto execute = bind ? ahead.take('E', portal) : std::nullopt;
  // A client that has sent no Flush or Sync yet is waiting for no reply.
  if (!execute) return ahead.ran_out() ? NoRun::incomplete : NoRun::other_messages;

  const std::optional<wire::Bind> binding = wire::decode_bind(bind->body());
  if (!binding || (parse && !binding->statement.empty()) || !wire::decode_execute(execute->body()))
    return NoRun::other_messages;
  const std::size_t size = ahead.taken();
  ahead.take('H', {});
  return Run{parse, *bind, describe, *execute, *binding, size, ahead.take('S', {}).has_value()};
}

}  // namespace cistern::session::postgres
