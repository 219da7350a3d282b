#include "changes/postgres/messages.hpp"

#include <charconv>
#include <utility>

#include "sql/lexer.hpp"
#include "sql/words.hpp"

namespace cistern::changes::postgres {
namespace {

using Kind = RowChange::Kind;

// No key is this long: an index could not hold it.
constexpr std::size_t longest_value = 8192;

// How a float is printed depends on a setting, and a user's type may hold one.
bool is_printed_exactly(const catalog::Column& column) {
  return column.kind != catalog::ValueKind::other ||
         sql::one_of(column.type_name,
                     {"bool", "bytea", "date", "json", "jsonb", "numeric", "text", "time", "timestamp", "timestamptz"});
}

class Text {
 public:
  explicit Text(std::string_view text) : rest_(text) {}

  [[nodiscard]] bool done() const { return rest_.empty(); }
  [[nodiscard]] bool broken() const { return broken_; }

  bool skip(std::string_view word) {
    const bool found = rest_.starts_with(word);
    if (found) rest_.remove_prefix(word.size());
    return found;
  }

  void expect(std::string_view word) {
    if (skip(word)) return;
    broken_ = true;
    rest_ = {};
  }

  // Up to the closing quote, if it starts with one, and else up to the first of `ends`.
  std::string token(char quote, std::string_view ends) {
    const std::string_view mark(&quote, 1);
    if (!skip(mark)) return std::string(take(rest_.find_first_of(ends)));
    std::string value;
    do {
      value += take(rest_.find(quote));
      expect(mark);
    } while (skip(mark) && (value += quote, true));
    return value;
  }

  // A type may have brackets and quotes of its own.
  void skip_type() {
    expect("[");
    while (!done() && !skip("]:")) rest_.front() == '"' ? void(token('"', {})) : rest_.remove_prefix(1);
  }

  Value value() {
    if (skip("null")) return {Value::Kind::null};
    if (skip("unchanged-toast-datum")) return {};
    skip("B");
    std::string text = token('\'', " ");
    return text.size() > longest_value ? Value() : Value{Value::Kind::known, std::move(text)};
  }

 private:
  std::string_view take(std::size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view rest_;
  bool broken_ = false;
};

std::map<std::string, Value, std::less<>> read_columns(Text& text, bool& new_tuple_follows) {
  std::map<std::string, Value, std::less<>> image;
  while (!text.done() && !text.skip(" (no-tuple-data)")) {
    if (text.skip(" new-tuple:")) {
      new_tuple_follows = true;
      break;
    }
    text.expect(" ");
    const std::string name = text.token('"', "[");
    text.skip_type();
    image[name] = text.value();
  }
  return image;
}

}  // namespace

std::optional<Commit> Decoder::read_text(std::string_view message) {
  if (message.starts_with("BEGIN ")) {
    std::uint64_t transaction = 0;
    std::from_chars(message.begin() + message.find(' ') + 1, message.end(), transaction);
    begin(transaction);
  } else if (message.starts_with("COMMIT ")) {
    // DDL and REFRESH show as nothing more than this.
    if (!has_changes_) {
      marks().materialised_views();
      named_.clear();
    }
    return std::exchange(open_, {});
  } else if (!message.starts_with("message:")) {
    has_changes_ = true;
    read_text_change(message);
  }
  return std::nullopt;
}

void Decoder::read_text_change(std::string_view message) {
  Text text(message);
  text.expect("table ");
  std::vector<catalog::Name> names;
  do {
    catalog::Name& name = names.emplace_back(catalog::Name{text.token('"', ".")});
    text.expect(".");
    name.name = text.token('"', ":,");
  } while (text.skip(", "));
  if (text.broken() || (!is_utf8_ && !sql::is_ascii(message.substr(0, message.find(": ")))))
    return marks().everything();
  if (text.skip(": TRUNCATE:")) {
    for (const catalog::Name& name : names) {
      if (const catalog::Relation* const relation = marks().find(name)) marks().table(*relation);
    }
    return;
  }

  Kind kind = Kind::remove;
  if (text.skip(": INSERT:")) kind = Kind::insert;
  if (text.skip(": UPDATE:")) kind = Kind::update;
  if (kind == Kind::remove) text.expect(": DELETE:");
  std::optional<Image> before;
  Image after;
  if (bool more = kind == Kind::insert; !marks().is_coarse()) {
    if (kind == Kind::remove || text.skip(" old-key:")) before = read_columns(text, more);
    after = read_columns(text, more);
  }
  if (text.broken()) return marks().everything();
  const auto [table, fresh] = named_.try_emplace(names.front(), Table{names.front()});
  if (fresh) table->second.identity = find_identity_(names.front());
  mark(table->second, kind, before, after);
}

std::optional<Commit> Decoder::read_binary(std::string_view message) {
  protocol::Reader reader(message);
  const auto type = static_cast<char>(reader.byte());
  if (type == 'C') return std::exchange(open_, {});
  if (type == 'B') {
    reader.bytes(16);
    begin(reader.big_endian(4));
  } else if (type == 'R') {
    Table& table = numbered_[reader.big_endian(4)] = {};
    table.name = {std::string(reader.c_string()), std::string(reader.c_string())};
    const bool whole_row = reader.byte() == 'f';
    for (std::uint64_t left = reader.big_endian(2); left > 0 && reader.ok(); --left) {
      const bool is_key = (reader.byte() & 1U) != 0;
      table.columns.emplace_back(reader.c_string());
      if (is_key || whole_row) table.identity.insert(table.columns.back());
      reader.bytes(8);
    }
  } else if (type == 'T') {
    const std::uint64_t count = reader.big_endian(4);
    reader.byte();
    for (std::uint64_t index = 0; index < count && reader.ok(); ++index) {
      const auto table = numbered_.find(reader.big_endian(4));
      if (table == numbered_.end()) reader.fail();
      if (const catalog::Relation* const relation = reader.ok() ? marks().find(table->second.name) : nullptr)
        marks().table(*relation);
    }
  } else if (type != 'O' && type != 'Y') {
    read_binary_change(type, reader);
  }
  if (!reader.ok()) marks().everything();
  return std::nullopt;
}

void Decoder::read_binary_change(char type, protocol::Reader& reader) {
  const auto found = numbered_.find(reader.big_endian(4));
  if (found == numbered_.end() || std::string_view("IUD").find(type) == std::string_view::npos)
    return void(reader.fail());
  const Table& table = found->second;
  std::optional<Image> before;
  Image after;
  while (!reader.rest().empty()) {
    const std::uint8_t which = reader.byte();
    Image& image = which == 'N' ? after : before.emplace();
    if (reader.big_endian(2) != table.columns.size()) return void(reader.fail());
    for (const std::string& column : table.columns) {
      const std::uint8_t form = reader.byte();
      const std::string_view text = form == 't' ? reader.bytes(reader.big_endian(4)) : std::string_view();
      // A key has NULL for the columns outside it.
      if (form == 'n' && (which != 'K' || table.identity.contains(column))) image[column] = {Value::Kind::null};
      if (form == 't' && text.size() <= longest_value) image[column] = {Value::Kind::known, std::string(text)};
    }
  }
  const Kind other = type == 'U' ? Kind::update : Kind::remove;
  mark(table, type == 'I' ? Kind::insert : other, before, after);
  // A publication may name a partitioned table for its partitions' rows.
  if (const catalog::Relation* const relation = marks().find(table.name);
      relation != nullptr && !relation->children.empty())
    marks().table(*relation);
}

void Decoder::begin(std::uint64_t transaction) {
  const std::shared_ptr<const catalog::Schema> schema = schema_();
  if (named_in_.lock() != schema) named_.clear();
  named_in_ = schema;
  open_.emplace(Commit{transaction, 0, Marks(schema), {{policy::CommitKey::transaction, transaction}}});
  has_changes_ = false;
}

void Decoder::mark(const Table& table, Kind kind, const std::optional<Image>& before, const Image& after) {
  const catalog::Relation* const relation = marks().find(table.name);
  if (relation == nullptr) return;
  const auto value_in = [this](const Image& image, const catalog::Column& column) {
    const auto found = image.find(column.name);
    return found == image.end() || (!is_utf8_ && !sql::is_ascii(found->second.text)) ? Value() : found->second;
  };
  const auto keeps = [&](const catalog::Column& column) {
    if (!before) return false;
    const Value old = value_in(*before, column);
    const Value fresh = value_in(after, column);
    return is_printed_exactly(column) && old.kind != Value::Kind::unknown && old.kind == fresh.kind &&
           old.text == fresh.text;
  };
  marks().row(*relation, {kind,
                          [&](const catalog::Column& column) {
                            if (before) return value_in(*before, column);
                            return table.identity.contains(column.name) ? value_in(after, column) : Value();
                          },
                          [&](const catalog::Column& column) { return value_in(after, column); }, keeps});
}

Marks& Decoder::marks() {
  if (!open_) begin(0);
  return open_->marks;
}

}  // namespace cistern::changes::postgres
