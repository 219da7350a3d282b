// The routes under /api. Each is a few statements on the console, with the rights of the request's account.
#pragma once

#include <boost/json/value.hpp>

#include "admin/console.hpp"
#include "web/server.hpp"

namespace cistern::web {

Response json_response(const boost::json::value& value);
// The tables that the whole page shows.
boost::json::object read_state(admin::Console& console);
// For the routes that take a JSON object. Throws `rules::Mistake`.
Response call(admin::Console& console, const Request& request);

}  // namespace cistern::web
