#include "session/postgres/verdict.hpp"

#include "session/postgres/framing.hpp"

namespace cistern::session::postgres {

policy::Verdict judge_error(std::string_view body) {
  if (wire::error_field(body, 'V') != "ERROR") return policy::Verdict::failed;
  // An error inside a routine has a context, and only the parser gives a position in the client's text. The classes are
  // for names, privileges, and statements that the transaction's state does not allow.
  const std::string_view sql_class = wire::error_field(body, 'C').substr(0, 2);
  const bool is_refusal = !wire::error_field(body, 'P').empty() || sql_class == "42" || sql_class == "25" ||
                          sql_class == "26" || sql_class == "3D" || sql_class == "3F";
  return is_refusal && wire::error_field(body, 'W').empty() ? policy::Verdict::not_run : policy::Verdict::undone;
}

}  // namespace cistern::session::postgres
