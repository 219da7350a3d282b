#pragma once

namespace cistern::policy {

// All but the text that the bytes of a reply depend on.
template <typename Bytes>
struct WireForm {
  Bytes form;       // `Q` for a text query. For an execution `E`, or `D` with a Describe, and PostgreSQL's row limit.
  Bytes types;      // Of the parameters.
  Bytes arguments;  // PostgreSQL: the Bind's formats and values. MySQL: the bitmap of NULLs.
  Bytes values;     // MySQL.
};

}  // namespace cistern::policy
