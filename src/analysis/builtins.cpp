#include "analysis/builtins.hpp"

#include "sql/words.hpp"

namespace cistern::analysis {
namespace {

using sql::one_of;
using sql::WordSet;

bool is_common_pure(std::string_view name) {
  static const WordSet names(
      "acos ascii asin atan atan2 avg bit_and bit_count bit_length bit_or bit_xor character_length chr convert cos cot "
      "count cume_dist degrees dense_rank exp first_value format json_array json_arrayagg json_exists json_object "
      "json_objectagg json_query json_table json_value lag last_value lead ln log log10 lpad max min nth_value ntile "
      "octet_length percent_rank percentile_cont percentile_disc pi position pow power radians rank regexp_instr "
      "regexp_like regexp_replace regexp_substr repeat reverse row_number rpad sign sin sqrt stddev stddev_pop "
      "stddev_samp sum tan var_pop var_samp variance any_value");
  return is_scalar_function(name) || names.contains(name);
}

// PostgreSQL's other immutable functions are known from its catalog.
Builtin classify_postgres(std::string_view name) {
  static const WordSet pure(
      "age array_agg array_length array_to_json array_to_string bool_and bool_or bpchar btrim concat_ws convert_from "
      "convert_to current_database current_schema current_schemas date_add date_bin date_part date_subtract date_trunc "
      "generate_series json json_agg json_agg_strict json_build_array json_build_object json_object_agg "
      "json_object_agg_strict json_object_agg_unique json_object_agg_unique_strict json_populate_record "
      "json_populate_recordset json_scalar json_serialize json_to_record json_to_recordset json_to_tsvector jsonb_agg "
      "jsonb_agg_strict jsonb_build_array jsonb_build_object jsonb_object_agg jsonb_object_agg_strict "
      "jsonb_object_agg_unique jsonb_object_agg_unique_strict jsonb_path_exists_tz jsonb_path_match_tz "
      "jsonb_path_query_array_tz jsonb_path_query_first_tz jsonb_path_query_tz jsonb_populate_record "
      "jsonb_populate_recordset jsonb_to_record jsonb_to_recordset jsonb_to_tsvector make_timestamptz money name "
      "normalize numeric overlaps overlay phraseto_tsquery plainto_tsquery quote_literal quote_nullable row_to_json "
      "string_agg text time timestamp timestamptz timetz timezone to_date to_json to_jsonb to_number to_timestamp "
      "to_tsquery to_tsvector treat ts_headline unaccent unnest varchar websearch_to_tsquery xml xml_is_well_formed "
      "xmlattributes xmlconcat xmlelement xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot xmlserialize "
      "xmltable int2 int4 int8 float4 float8 interval merge_action grouping pg_has_role pg_size_bytes pg_size_pretty "
      "pg_typeof pg_collation_for json_object json_array xmlagg");
  static const WordSet changing(
      "array_sample array_shuffle clock_timestamp gen_random_bytes gen_random_uuid gen_salt now pgp_pub_encrypt "
      "pgp_pub_encrypt_bytea pgp_sym_encrypt pgp_sym_encrypt_bytea random random_normal statement_timestamp timeofday "
      "transaction_timestamp uuid_generate_v1 uuid_generate_v1mc uuid_generate_v4 uuidv4 uuidv7");
  static const WordSet connection("current_query currtid2 currval lastval version amvalidate");
  static const WordSet side_effect("loread lowrite nextval setseed setval");
  static const WordSet runs_sql(
      "cursor_to_xml database_to_xml database_to_xml_and_xmlschema query_to_xml query_to_xml_and_xmlschema "
      "schema_to_xml schema_to_xml_and_xmlschema table_to_xml table_to_xml_and_xmlschema ts_rewrite ts_stat");
  if (pure.contains(name)) return Builtin::pure;
  if (changing.contains(name)) return Builtin::changing;
  if (connection.contains(name)) return Builtin::connection;
  if (side_effect.contains(name) || name.starts_with("pg_advisory_") || name.starts_with("pg_try_advisory_")) {
    return Builtin::side_effect;
  }
  return runs_sql.contains(name) ? Builtin::runs_sql : Builtin::unlisted;
}

Builtin classify_mysql(std::string_view name) {
  static const WordSet pure(
      "add_months adddate addtime asbinary astext aswkb aswkt bin bin_to_uuid char charset coercibility collation "
      "column_add column_check column_create column_delete column_exists column_get column_json column_list compress "
      "concat_ws conv convert_tz crc32 crc32c current_user database date_add date_format date_sub datediff day dayname "
      "dayofmonth dayofweek dayofyear decode elt encode export_set extractvalue field find_in_set format_bytes "
      "format_pico_time from_base64 from_days from_unixtime geomcollection geometrycollection geomfromtext geomfromwkb "
      "get_format group_concat hex hour if inet6_aton inet6_ntoa inet_aton inet_ntoa insert instr interval is_ipv4 "
      "is_ipv4_compat is_ipv4_mapped is_ipv6 is_uuid isnull json_array_append json_array_insert json_array_intersect "
      "json_compact json_contains json_contains_path json_depth json_detailed json_equals json_extract json_insert "
      "json_keys json_length json_loose json_merge json_merge_patch json_merge_preserve json_normalize json_overlaps "
      "json_pretty json_quote json_remove json_replace json_schema_valid json_schema_validation_report json_search "
      "json_set json_storage_free json_storage_size json_type json_unquote json_valid last_day lcase lengthb "
      "linestring "
      "locate log2 make_set makedate maketime median microsecond mid minute month monthname multilinestring multipoint "
      "multipolygon name_const natural_sort_key nvl nvl2 oct ord period_add period_diff point polygon quarter quote "
      "schema sec_to_time second sformat sha sha1 sha2 soundex space std str_to_date strcmp subdate substring_index "
      "subtime time time_format time_to_sec timediff timestamp timestampadd timestampdiff to_base64 to_days to_seconds "
      "truncate ucase uncompress uncompressed_length unhex unix_timestamp updatexml uuid_to_bin week weekday "
      "weekofyear weight_string year yearweek area contains glength intersects within x y "
      "boundary buffer centroid convexhull crosses decode_histogram decode_oracle dimension disjoint endpoint envelope "
      "equals exteriorring geometrycollectionfromtext geometryfromtext geometryfromwkb geometryn geometrytype grouping "
      "interiorringn isclosed isempty isring issimple json_key_value json_object_filter_keys json_object_to_array "
      "linefromtext linestringfromtext numgeometries numinteriorrings numpoints overlaps pointfromtext pointfromwkb "
      "pointn pointonsurface polyfromtext polygonfromtext srid startpoint to_number touches value values vec_distance "
      "vec_distance_cosine vec_distance_euclidean vec_fromtext vec_totext vector_dim vector_to_string string_to_vector "
      "concat_operator_oracle length_oracle lpad_oracle ltrim_oracle replace_oracle rpad_oracle rtrim_oracle "
      "substr_oracle trim_oracle");
  static const WordSet changing(
      "curdate current_date current_time current_timestamp curtime encrypt localtime localtimestamp now rand "
      "random_bytes sys_guid sysdate utc_date utc_time utc_timestamp uuid uuid_short uuid_v4 uuid_v7");
  static const WordSet connection(
      "aes_decrypt aes_encrypt binlog_gtid_pos connection_id current_role default des_decrypt des_encrypt found_rows "
      "gtid_subset gtid_subtract icu_version is_free_lock is_used_lock last_insert_id lastval load_file old_password "
      "password ps_current_thread_id ps_thread_id roles_graphml row_count rownum session_user statement_digest "
      "statement_digest_text system_user user validate_password_strength version");
  static const WordSet side_effect(
      "analyse benchmark get_lock master_gtid_wait master_pos_wait nextval release_all_locks release_lock setval sleep "
      "source_pos_wait wait_for_executed_gtid_set");
  if (pure.contains(name) || name.starts_with("st_") || name.starts_with("mbr")) return Builtin::pure;
  if (changing.contains(name)) return Builtin::changing;
  if (connection.contains(name)) return Builtin::connection;
  return side_effect.contains(name) ? Builtin::side_effect : Builtin::unlisted;
}

}  // namespace

Builtin classify_function(Engine engine, std::string_view name) {
  if (is_common_pure(name)) return Builtin::pure;
  if (classify_keyword(engine, name) == Builtin::changing) return Builtin::changing;
  return engine == Engine::mysql ? classify_mysql(name) : classify_postgres(name);
}

Builtin classify_keyword(Engine engine, std::string_view word) {
  if (one_of(word, {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}) ||
      (engine == Engine::mysql && word.starts_with("utc_"))) {
    return Builtin::changing;
  }
  if (word == (engine == Engine::mysql ? "current_role" : "system_user")) return Builtin::connection;
  return Builtin::pure;
}

bool is_system_column(std::string_view name) {
  return one_of(name, {"cmax", "cmin", "ctid", "tableoid", "xmax", "xmin"});
}

bool looks_up_names(std::string_view type) {
  static const WordSet types(
      "aclitem regclass regcollation regnamespace regoper regoperator regproc regprocedure regrole regtype");
  return types.contains(type);
}

bool is_scalar_function(std::string_view name) {
  static const WordSet names(
      "abs cast ceil ceiling char_length coalesce concat date extract floor greatest ifnull least left length lower "
      "ltrim md5 mod nullif replace right round rtrim substr substring to_char trim trunc upper");
  return names.contains(name);
}

}  // namespace cistern::analysis
