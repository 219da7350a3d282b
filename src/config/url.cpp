#include "config/url.hpp"

#include <algorithm>
#include <boost/url/parse.hpp>
#include <boost/url/url_view.hpp>

#include "rules/mistake.hpp"
#include "rules/quantity.hpp"

namespace cistern::config {
namespace {

using rules::Mistake;

std::string decode(boost::urls::pct_string_view encoded) {
  std::string text = encoded.decode();
  if (text.find('\0') != std::string::npos) throw Mistake("the URL holds %00, which no server accepts; remove it");
  return text;
}

boost::urls::url_view parse_with_one_host(std::string_view text) {
  const auto url = boost::urls::parse_uri(text);
  // Boost.URL 1.81 ends a port at its first letter, and takes the rest for a path.
  const bool sound = url && (url->encoded_path().empty() || url->encoded_path().starts_with('/'));
  // A raw / ? or # in a password ends the host early, and the rest would be taken for a database or an option.
  if (!sound || url->has_fragment() || std::ranges::count(text, '@') != (url->has_userinfo() ? 1 : 0)) {
    throw Mistake(
        "the URL is not of the form SCHEME://USER:PASSWORD@HOST:PORT/DATABASE; percent-encode special characters, "
        "such as @ (%40), / (%2F), ? (%3F), # (%23), % (%25) and space (%20)");
  }
  return *url;
}

}  // namespace

std::string scheme_of(std::string_view text) { return rules::lower_case(text.substr(0, text.find("://"))); }

std::uint16_t parse_port(std::string_view text) {
  try {
    return static_cast<std::uint16_t>(rules::parse_count(text, 1, 65535));
  } catch (const Mistake&) {
    // Not quoted: in a URL that lacks its host, this is the password.
    throw Mistake("the port must be a number from 1 to 65535");
  }
}

Url parse_url(std::string_view text, std::uint16_t default_port, std::span<const std::string_view> known_options) {
  const std::size_t authority = std::min(text.find("://"), text.size() - 3) + 3;
  const std::size_t end = std::min(text.find_first_of("/?#", authority), text.size());
  const std::size_t start = std::max(authority, text.substr(0, end).rfind('@') + 1);
  Url result;
  // The library takes one host, so it gets the URL with each in turn.
  for (std::size_t host = start, stop = 0; stop < end; host = stop + 1) {
    stop = std::min(text.find(',', host), end);
    const std::string single =
        std::string(text.substr(0, start)).append(text.substr(host, stop - host)).append(text.substr(end));
    const boost::urls::url_view url = parse_with_one_host(single);
    result.hosts.push_back(
        {decode(url.encoded_host_address()), url.port().empty() ? default_port : parse_port(url.port())});
    if (host != start) continue;
    result.user = decode(url.encoded_user());
    result.password = decode(url.encoded_password());
    result.path = decode(url.encoded_path()).erase(0, 1);
    for (const auto& option : url.encoded_params()) {
      const std::string key = decode(option.key);
      if (key.empty()) continue;
      if (std::ranges::count(known_options, key) == 0) throw Mistake(rules::unknown("URL option", key, known_options));
      result.options.emplace_back(key, decode(option.value));
    }
  }
  return result;
}

}  // namespace cistern::config
