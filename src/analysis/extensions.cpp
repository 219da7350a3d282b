#include "analysis/extensions.hpp"

#include "sql/words.hpp"

namespace cistern::analysis {
namespace {

LibraryFunction classify_postgis(const catalog::Routine& routine) {
  static const sql::WordSet inspecting(
      "postgis_full_version postgis_lib_version postgis_version st_estimatedextent _postgis_index_extent "
      "_postgis_join_selectivity _postgis_selectivity _postgis_stats");
  const std::string& name = routine.name.name;
  if (inspecting.contains(name)) return {Builtin::connection};
  if (routine.volatility == catalog::Volatility::changing)
    return {name == "st_generatepoints" ? Builtin::changing : Builtin::unlisted};
  // Most that take a geography, or name a system of coordinates, look it up.
  const bool looks_up = name.starts_with("st_") || name.starts_with("_st_") || name.starts_with("geography") ||
                        name.starts_with("postgis_");
  return {Builtin::pure, looks_up ? "spatial_ref_sys" : ""};
}

}  // namespace

LibraryFunction classify_library_function(const catalog::Routine& routine) {
  static const sql::WordSet inspecting(
      "amcheck pageinspect pg_buffercache pg_freespacemap pg_prewarm pg_stat_kcache pg_stat_monitor pg_stat_statements "
      "pg_visibility pg_wait_sampling pg_walinspect pgrowlocks pgstattuple sslinfo");
  static const sql::WordSet computing(
      "btree_gin btree_gist citext cube earthdistance fuzzystrmatch hstore intarray ltree pg_trgm pgcrypto seg "
      "unaccent "
      "uuid-ossp vector");
  const std::string& extension = routine.extension;
  const std::string& name = routine.name.name;
  if (inspecting.contains(extension)) return {Builtin::connection};
  // Triggers that change only their own row.
  if (sql::one_of(extension, {"autoinc", "insert_username", "moddatetime"})) return {Builtin::side_effect};
  if (extension == "postgis") return classify_postgis(routine);
  if (!computing.contains(extension)) return {};
  if (name == "set_limit") return {Builtin::side_effect, {}, "pg_trgm.similarity_threshold"};
  // It may read stored text as a time.
  if (name == "populate_record") return {Builtin::changing};
  return {routine.volatility == catalog::Volatility::changing ? Builtin::changing : Builtin::pure};
}

}  // namespace cistern::analysis
