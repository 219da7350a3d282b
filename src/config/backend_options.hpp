// The options of a backend's URL, as libpq, MySQL's clients and the hosting providers write them.
#pragma once

#include "config/settings.hpp"
#include "config/url.hpp"

namespace cistern::config {

std::span<const std::string_view> backend_url_options();
// Takes all but those that name the server. Throws `rules::Mistake`.
void apply_backend_options(const Url& url, Backend& backend);

}  // namespace cistern::config
