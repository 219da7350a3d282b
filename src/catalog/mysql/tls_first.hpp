// The client library cannot be told to insist on TLS without also checking the server's name, nor to prefer it. If the
// greeting does not offer it, the library goes on in plain text and still sends the password as if it were protected.
//
// So a login starts with an authentication plugin of Cistern's own, which knows no password. It reads the greeting and
// starts TLS. Only then does it allow the plugin that the server asks for.
#pragma once

#include "config/settings.hpp"

struct st_mysql;  // NOLINT(readability-identifier-naming): the client library names it.

namespace cistern::catalog::mysql {

// Call before connecting. `tls` must outlive the login. Throws `Failure`.
void start_login_with_tls(st_mysql* handle, const config::Tls& tls);

// After a login that failed: whether it was stopped because TLS is required and the greeting did not offer it.
bool lacked_tls(const st_mysql* handle, const config::Tls& tls);

}  // namespace cistern::catalog::mysql
