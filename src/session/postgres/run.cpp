#include "session/postgres/run.hpp"

namespace cistern::session::postgres {
namespace {

// Walks over whole messages.
class Lookahead {
 public:
  explicit Lookahead(std::string_view input) : rest_(input) {}

  // Takes the next message if it has this type.
  template <typename Target>
  bool take(char type, Target& target) {
    if (!rest_.empty() && rest_.front() != type) return false;
    const std::optional<wire::Message> message = wire::peek(rest_);
    if (message && (message->size < wire::header_size || message->size > policy::max_statement_size)) return false;
    if (!message || !message->complete()) {
      ran_out_ = true;
      return false;
    }
    rest_.remove_prefix(message->size);
    target = *message;
    return true;
  }

  // A client that has sent no Flush or Sync yet is waiting for no reply.
  [[nodiscard]] Run::Found failure() const { return ran_out_ ? Run::Found::incomplete : Run::Found::other_messages; }
  [[nodiscard]] std::size_t left() const { return rest_.size(); }

 private:
  std::string_view rest_;
  bool ran_out_ = false;
};

// Whether the body holds just this name, with so many bytes before it and after its end.
bool names(const wire::Message& message, std::size_t before, std::string_view name, std::size_t after) {
  const std::size_t start = wire::header_size + before;
  return message.bytes.size() == start + name.size() + 1 + after && message.bytes[start + name.size()] == '\0' &&
         (name.empty() || message.bytes.substr(start).starts_with(name));
}

}  // namespace

[[gnu::flatten]] Run::Found Run::read(std::string_view input) {
  Lookahead ahead(input);
  if (ahead.take('P', parse) && !parse->body().starts_with('\0')) return Found::other_messages;
  if (!ahead.take('B', bind)) return ahead.failure();
  const std::optional<wire::Bind> decoded = wire::decode_bind(bind.body());
  if (!decoded || (parse && !decoded->statement.empty())) return Found::other_messages;
  binding = *decoded;
  if (ahead.take('D', describe) && !(names(*describe, 1, binding.portal, 0) && describe->body().starts_with('P')))
    return Found::other_messages;
  if (!ahead.take('E', execute)) return ahead.failure();
  if (!names(execute, 0, binding.portal, row_limit_size)) return Found::other_messages;
  size = input.size() - ahead.left();
  wire::Message passed;
  ends_batch = ahead.take('S', sync) || (ahead.take('H', passed) && ahead.take('S', passed));
  return Found::run;
}

}  // namespace cistern::session::postgres
