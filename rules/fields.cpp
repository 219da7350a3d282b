#include "rules/fields.hpp"

#include <algorithm>
#include <array>

#include "rules/mistake.hpp"
#include "rules/quantity.hpp"

namespace cistern::rules {
namespace {

using Names = std::vector<std::string>;

template <typename Plain>
Value encode(const Plain& plain) {
  return plain;
}
Value encode(const Names& names) { return names.empty() ? Value() : Value(names); }
template <typename Plain>
Value encode(const std::optional<Plain>& plain) {
  return plain ? Value(*plain) : Value();
}
Value encode(const std::optional<std::uint64_t>& digest) { return digest ? Value(format_digest(*digest)) : Value(); }
Value encode(std::chrono::milliseconds duration) {
  return duration.count() == 0 ? Value() : Value(format_duration(duration));
}

template <typename Plain>
void decode(const Value& value, Plain& plain) {
  plain = std::get<Plain>(value);
}
void decode(const Value& value, Names& names) {
  // Read as "no matcher", an emptied list would widen its rule to every read.
  if (std::get<Names>(value).empty()) throw Mistake("the list is empty; add a name, or leave it out to match any");
  names = std::get<Names>(value);
}
template <typename Plain>
void decode(const Value& value, std::optional<Plain>& plain) {
  plain = std::get<Plain>(value);
}
void decode(const Value& value, std::optional<std::uint64_t>& digest) {
  digest = parse_digest(std::get<std::string>(value));
}
void decode(const Value& value, std::chrono::milliseconds& duration) {
  duration = parse_duration(std::get<std::string>(value));
}

template <auto member>
constexpr Field describe(std::string_view key, Kind kind, std::string_view example) {
  return {key, kind, example, [](const Rule& rule) { return encode(rule.*member); },
          [](Rule& rule, const Value& value) {
            if (std::holds_alternative<std::monostate>(value)) {
              rule.*member = Rule().*member;
            } else {
              decode(value, rule.*member);
            }
          }};
}

constexpr std::array<std::string_view, 2> routes{"primary", "replica"};

Value get_route(const Rule& rule) { return std::string(routes.at(rule.to_replica ? 1 : 0)); }

void set_route(Rule& rule, const Value& value) {
  const auto* const text = std::get_if<std::string>(&value);
  const std::string route = text != nullptr ? lower_case(trim(*text)) : "primary";
  if (std::ranges::count(routes, route) == 0) throw Mistake(unknown("route", route, routes));
  rule.to_replica = route == "replica";
}

constexpr std::array table{
    describe<&Rule::name>("name", Kind::text, R"("products")"),
    describe<&Rule::enabled>("enabled", Kind::boolean, "false"),
    describe<&Rule::digest>("digest", Kind::text, R"("0x3f2a9c0e5b7d1a46")"),
    describe<&Rule::pattern>("pattern", Kind::text, R"('from products\b')"),
    describe<&Rule::text_pattern>("text_pattern", Kind::text, R"('/\* report \*/')"),
    describe<&Rule::negate>("negate", Kind::boolean, "true"),
    describe<&Rule::tables>("tables", Kind::list, R"(["orders", "shop.items"])"),
    describe<&Rule::user>("user", Kind::text, R"("web")"),
    describe<&Rule::database>("database", Kind::text, R"("shop")"),
    describe<&Rule::backend>("backend", Kind::text, R"("main")"),
    describe<&Rule::cache>("cache", Kind::boolean, "false"),
    describe<&Rule::ttl>("ttl", Kind::text, R"("30s")"),
    describe<&Rule::cache_empty>("cache_empty", Kind::boolean, "false"),
    describe<&Rule::invalidate>("invalidate", Kind::boolean, "false"),
    describe<&Rule::allow_volatile>("allow_volatile", Kind::boolean, "true"),
    describe<&Rule::allow_repeatable_read>("allow_repeatable_read", Kind::boolean, "true"),
    describe<&Rule::stale_while_revalidate>("stale_while_revalidate", Kind::text, R"("1m")"),
    describe<&Rule::stale_if_error>("stale_if_error", Kind::text, R"("1h")"),
    describe<&Rule::refresh>("refresh", Kind::boolean, "true"),
    describe<&Rule::pin>("pin", Kind::boolean, "true"),
    describe<&Rule::warm>("warm", Kind::list, R"(["SELECT name, price FROM products"])"),
    Field{"route", Kind::text, R"("replica")", get_route, set_route},
    describe<&Rule::verify>("verify", Kind::share, "0.01"),
    describe<&Rule::comment>("comment", Kind::text, R"("for the front page")"),
    describe<&Rule::rule_id>("rule_id", Kind::number, "10"),
    describe<&Rule::apply>("apply", Kind::boolean, "false"),
    describe<&Rule::inherit>("inherit", Kind::list, R"(["ttl"])"),
    describe<&Rule::destination_hostgroup>("destination_hostgroup", Kind::number, "1"),
    describe<&Rule::multiplex>("multiplex", Kind::number, "1"),
    describe<&Rule::log>("log", Kind::number, "1"),
};

}  // namespace

std::span<const Field> fields() { return table; }

const Field& field(std::string_view key) {
  std::vector<std::string_view> keys;
  for (const Field& candidate : table) {
    if (candidate.key == key) return candidate;
    keys.push_back(candidate.key);
  }
  throw Mistake(unknown("key", key, keys));
}

}  // namespace cistern::rules
