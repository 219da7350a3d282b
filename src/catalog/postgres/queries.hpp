// What the monitor asks PostgreSQL. Objects made after initdb have OIDs from 16384 up. Only the queries named
// `..._texts` print expressions, which takes locks on the relations that they mention.
#pragma once

namespace cistern::catalog::postgres::queries {

// The checkpointer also starts again after a crash, which the postmaster survives.
inline constexpr const char* server_run = R"(
SELECT pg_postmaster_start_time(), (SELECT min(backend_start) FROM pg_stat_activity WHERE backend_type = 'checkpointer'))";

// While the snapshot is the same, nothing has committed.
inline constexpr const char* begin = "BEGIN READ ONLY; SELECT pg_current_snapshot(), pg_conf_load_time()";

// For each relation (r) and routine (f), a number that moves with any catalog row that describes it.
inline constexpr const char* versions = R"(
SELECT 'r', id, sum(hashtextextended(version, id::int8)) FROM (
  SELECT c.oid, c.xmin::text || n.nspname, true FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.oid >= 16384 AND c.relkind IN ('r', 'p', 'v', 'm', 'S', 'f') AND c.relpersistence <> 't'
  UNION ALL SELECT attrelid, CASE WHEN atttypid < 16384 THEN xmin::text ELSE concat(xmin, format_type(atttypid, NULL),
      (SELECT sum(hashtext(f.xmin::text)) FROM pg_type t JOIN pg_attribute f ON f.attrelid = t.typrelid
        WHERE t.oid = a.atttypid)) END, false
    FROM pg_attribute a WHERE attrelid >= 16384 AND attnum > 0
  UNION ALL SELECT i.indrelid, i.xmin::text || c.relname, false FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
    WHERE i.indrelid >= 16384 AND c.oid >= 16384
  UNION ALL SELECT ev_class, xmin::text, false FROM pg_rewrite WHERE ev_class >= 16384
  UNION ALL SELECT tgrelid, xmin::text, false FROM pg_trigger
  UNION ALL SELECT polrelid, xmin::text, false FROM pg_policy
  UNION ALL SELECT adrelid, xmin::text, false FROM pg_attrdef
  UNION ALL SELECT CASE contype WHEN 'f' THEN confrelid ELSE conrelid END, xmin::text, false FROM pg_constraint
    WHERE contype IN ('c', 'f')
  UNION ALL SELECT conrelid, xmin::text, false FROM pg_constraint WHERE contype = 'f'
  UNION ALL SELECT unnest(ARRAY[inhrelid, inhparent]), i.xmin::text, false FROM pg_inherits i
    JOIN pg_class c ON c.oid = inhrelid WHERE c.relpersistence <> 't'
) AS part (id, version, wanted) GROUP BY id HAVING bool_or(wanted)
UNION ALL SELECT 'f', p.oid, hashtextextended(p.xmin::text || n.nspname, 0)
  FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace WHERE p.oid >= 16384 AND n.nspname !~ '^pg_temp_')";

// The two queries after it start with this. A table's row type, and an array type, are left out: creating a table makes
// both. A membership counts for the newer of its two roles.
inline constexpr const char* roles_and_types_head = R"(
WITH space AS (SELECT * FROM pg_namespace WHERE nspname !~ '^pg_(toast_)?temp_'),
own_type AS (
  SELECT oid, xmin, typrelid FROM pg_type WHERE oid >= 16384 AND typarray <> 0
    AND typnamespace IN (SELECT oid FROM space)
    AND (typrelid = 0 OR typrelid IN (SELECT oid FROM pg_class WHERE oid >= 16384 AND relkind = 'c'))),
owned (kind, id, fact) AS (
  SELECT 'r', oid, (rolname, rolsuper, rolinherit, rolbypassrls, rolcanlogin, rolvaliduntil < now())::text FROM pg_roles
  UNION ALL SELECT 'r', greatest(roleid, member), m::text FROM pg_auth_members m
  UNION ALL SELECT 'r', setrole, s::text FROM pg_db_role_setting s WHERE setrole <> 0
  UNION ALL SELECT 't', oid, xmin::text FROM own_type
  UNION ALL SELECT 't', t.oid, a.xmin::text FROM own_type t JOIN pg_attribute a ON attrelid = typrelid
  UNION ALL SELECT 't', contypid, xmin::text FROM pg_constraint
    WHERE contypid >= 16384 AND contypid IN (SELECT oid FROM own_type)
  UNION ALL SELECT 't', enumtypid, xmin::text FROM pg_enum WHERE enumtypid IN (SELECT oid FROM own_type)))";

inline constexpr const char* roles_and_types = R"(
SELECT kind || id::text, sum(hashtextextended(fact, id::int8)) FROM owned GROUP BY kind, id)";

// Calls of the event triggers and of the login triggers, `Schema::tells_transaction_ids`, a hash of roles, types and
// schemas, and a hash of all else that no one relation or routine owns.
inline constexpr const char* server_wide = R"(
SELECT (SELECT string_agg(evtfoid::regproc || '()', ', ' ORDER BY oid) FROM pg_event_trigger
   WHERE evtevent <> 'login' AND evtenabled <> 'D'),
  (SELECT 'SELECT ' || string_agg(evtfoid::regproc || '()', ', ' ORDER BY oid) FROM pg_event_trigger
   WHERE evtevent = 'login' AND evtenabled <> 'D'),
  has_function_privilege('public', 'txid_current_if_assigned()', 'EXECUTE') AND NOT EXISTS (
    SELECT FROM pg_trigger t JOIN pg_proc p ON p.oid = tgfoid
    WHERE tgdeferrable AND NOT tgisinternal AND prosrc ~* 'current_query|pg_stat_activity')
    AND NOT EXISTS (SELECT FROM pg_rewrite WHERE ev_class >= 16384 AND ev_type <> '1'),
  (SELECT sum(hashtextextended(fact, id::int8)) FROM owned) + (SELECT sum(hashtextextended(s::text, 0)) FROM space s),
  sum(hashtextextended(fact, 0)) FROM (
  SELECT s::text FROM pg_db_role_setting s WHERE setrole = 0
  UNION ALL SELECT (oid, datdba, datacl, datallowconn)::text FROM pg_database WHERE datname = current_database()
  UNION ALL SELECT xmin::text FROM pg_operator WHERE oid >= 16384 AND oprnamespace IN (SELECT oid FROM space)
  UNION ALL SELECT xmin::text FROM pg_cast WHERE oid >= 16384
  UNION ALL SELECT xmin::text FROM pg_opclass WHERE oid >= 16384
  UNION ALL SELECT xmin::text FROM pg_amop WHERE oid >= 16384
  UNION ALL SELECT xmin::text FROM pg_amproc WHERE oid >= 16384
  UNION ALL SELECT xmin::text FROM pg_collation WHERE oid >= 16384
  UNION ALL SELECT xmin::text FROM pg_conversion WHERE oid >= 16384
  UNION ALL SELECT xmin::text FROM pg_extension
  UNION ALL SELECT xmin::text FROM pg_ts_config
  UNION ALL SELECT xmin::text FROM pg_ts_config_map
  UNION ALL SELECT xmin::text FROM pg_ts_dict
  UNION ALL SELECT xmin::text FROM pg_proc WHERE oid < 16384 AND NOT xmin = '1'
) AS facts (fact))";

// Each row gives a type one thing of a kind. A cast belongs to the side that a statement must name or read: a user's
// type, or else its target. An array stands for its elements. One that converts by way of text is given as a reading of
// the clock if the server may add it unasked.
inline constexpr const char* types = R"(
WITH named AS (
  SELECT t.oid, e.oid AS element, e.typname, nspname, e.typtype, e.typcategory FROM pg_type t
    JOIN pg_type e ON e.oid = CASE WHEN t.typcategory = 'A' AND t.typelem <> 0 AND t.typtype = 'b' THEN t.typelem ELSE t.oid END
    JOIN pg_namespace n ON n.oid = e.typnamespace WHERE nspname !~ '^pg_temp_'),
fact (id, kind, text) AS (
  SELECT oid, '', '' COLLATE "C" FROM pg_type WHERE oid >= 16384 AND typarray <> 0
    AND (typrelid = 0 OR typrelid IN (SELECT oid FROM pg_class WHERE oid >= 16384 AND relkind = 'c'))
  UNION SELECT whole, 'part', typname::text FROM (
      SELECT oid, typbasetype FROM pg_type WHERE oid >= 16384 AND typtype = 'd'
      UNION ALL SELECT reltype, atttypid FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
        WHERE c.oid >= 16384 AND relkind = 'c'
      UNION ALL SELECT rngtypid, rngsubtype FROM pg_range WHERE rngtypid >= 16384
      UNION ALL SELECT m.objid, m.refobjid FROM pg_depend m JOIN pg_type t ON t.oid = objid AND typtype = 'm'
        WHERE classid = 'pg_type'::regclass AND refclassid = classid
    ) AS built (whole, part) JOIN named ON named.oid = part
  UNION SELECT contypid, 'check', pg_get_expr(conbin, 0) FROM pg_constraint WHERE contypid >= 16384 AND conbin IS NOT NULL
  UNION SELECT oid, 'default', pg_get_expr(typdefaultbin, 0) FROM pg_type WHERE oid >= 16384 AND typdefaultbin IS NOT NULL
  UNION SELECT side, CASE WHEN side < 16384 AND castcontext = 'i' THEN 'implicit' ELSE 'call' END, castfunc::regproc || '()'
    FROM pg_cast, unnest(ARRAY[castsource, casttarget]) AS side
    WHERE oid >= 16384 AND castfunc <> 0 AND (side >= 16384 OR side = casttarget AND castsource < 16384)
  UNION SELECT casttarget, 'call', 'now()' FROM pg_cast JOIN named ON named.oid = casttarget
    WHERE pg_cast.oid >= 16384 AND castmethod = 'i' AND castcontext = 'i' AND typcategory = 'D'
  UNION SELECT amproclefttype, 'call', amproc || '()' FROM pg_amproc a JOIN pg_proc p ON p.oid = amproc
    JOIN pg_language l ON l.oid = prolang WHERE a.oid >= 16384 AND lanname NOT IN ('c', 'internal'))
SELECT nspname, typname, typtype = 'd', kind, text FROM fact JOIN named ON named.oid = id ORDER BY 1, 2, 4, 5)";

inline constexpr const char* operators = R"(
SELECT oprname, n.nspname, f.nspname, proname,
    (SELECT typname FROM pg_type WHERE oid = oprleft AND oid >= 16384 AND typelem = 0),
    (SELECT typname FROM pg_type WHERE oid = oprright AND oid >= 16384 AND typelem = 0)
  FROM pg_operator o JOIN pg_namespace n ON n.oid = oprnamespace JOIN pg_proc p ON p.oid = oprcode
    JOIN pg_namespace f ON f.oid = pronamespace
  WHERE o.oid >= 16384 AND n.nspname !~ '^pg_temp_' ORDER BY o.oid)";

// A row for each role that has USAGE, which is NULL for all.
inline constexpr const char* namespaces = R"(
SELECT nspname, CASE WHEN grantee <> 0 THEN pg_get_userbyid(grantee) END, EXISTS (
    SELECT FROM pg_depend WHERE refclassid = 'pg_namespace'::regclass AND refobjid = n.oid
      AND classid NOT IN ('pg_class'::regclass, 'pg_proc'::regclass, 'pg_default_acl'::regclass)),
    n.oid, nspowner, nspacl
  FROM pg_namespace n LEFT JOIN LATERAL (
    SELECT grantee FROM aclexplode(coalesce(nspacl, acldefault('n', nspowner))) WHERE privilege_type = 'USAGE'
    UNION SELECT nspowner) AS users ON true
  WHERE nspname !~ '^pg_(toast_)?temp_' ORDER BY 1, 2)";

inline constexpr const char* roles = R"(
SELECT rolname, rolsuper OR rolname IN ('pg_read_all_data', 'pg_write_all_data'), pg_get_userbyid(roleid)
  FROM pg_roles r LEFT JOIN (
    SELECT member, roleid FROM pg_auth_members WHERE pg_has_role(member, roleid, 'USAGE')
    UNION SELECT datdba, o.oid FROM pg_database, pg_roles o
      WHERE datname = current_database() AND o.rolname = 'pg_database_owner') AS edge ON member = r.oid
  ORDER BY 1, 3)";

inline constexpr const char* extensions = "SELECT extname FROM pg_extension";

inline constexpr const char* built_in_types = R"(
SELECT nspname, typname FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace
  WHERE t.oid < 16384 AND typrelid = 0 ORDER BY t.oid)";

inline constexpr const char* built_in_relations = R"(
SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE c.oid < 16384 AND relkind IN ('r', 'v') ORDER BY c.oid)";

// Overloads that differ only in their arguments are one routine here.
inline constexpr const char* built_in_routines = R"(
SELECT DISTINCT nspname, proname, provolatile, ltrim(typname, '_') FROM pg_proc p
    JOIN pg_namespace n ON n.oid = pronamespace JOIN pg_type t ON t.oid = prorettype
  WHERE p.oid < 16384 ORDER BY 1, 2, 3, 4)";

// In the queries below, $1 is an array of OIDs, and a row's first field is one of them.

// From the sixth field on is `access`. A pg_class row is written by every REFRESH, and by DDL that undoes itself but
// hides rows from the change feed meanwhile.
inline constexpr const char* relations = R"(
SELECT c.oid, nspname, relname, relkind, relpersistence, c.oid, relowner, relacl, relrowsecurity, relforcerowsecurity,
    CASE relkind WHEN 'v' THEN reloptions::text WHEN 'S' THEN NULL ELSE c.xmin::text END,
    ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = c.oid AND indisreplident),
    ARRAY(SELECT (polname, polcmd, polpermissive, polroles)::text FROM pg_policy WHERE polrelid = c.oid ORDER BY 1),
    ARRAY(SELECT xmin::text FROM pg_inherits WHERE inhrelid = c.oid ORDER BY inhseqno)
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = ANY ($1::oid[]))";

// From the ninth field on is part of `access`: a grant, or a rewrite by ALTER COLUMN, writes the pg_attribute row.
inline constexpr const char* columns = R"(
SELECT attrelid, attname,
    format_type(atttypid, atttypmod)
      || CASE WHEN attcollation <> typcollation THEN ' COLLATE ' || attcollation::regcollation ELSE '' END,
    CASE WHEN atttypid IN ('int2'::regtype, 'int4'::regtype, 'int8'::regtype) THEN 'integer'
      WHEN atttypid = 'uuid'::regtype THEN 'uuid'
      WHEN atttypid IN ('text'::regtype, 'varchar'::regtype, 'bpchar'::regtype)
        AND (SELECT collisdeterministic FROM pg_collation WHERE oid = attcollation)
        THEN CASE atttypid WHEN 'bpchar'::regtype THEN 'padded' ELSE 'text' END END,
    attidentity <> '' OR atthasdef AND (SELECT strpos(adbin::text, ':funcid ' || 'nextval'::regproc::oid || ' ') > 0
      FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum),
    attgenerated <> '',
    CASE WHEN attidentity <> '' THEN (SELECT min(objid) FROM pg_depend WHERE refclassid = 'pg_class'::regclass
        AND refobjid = attrelid AND refobjsubid = attnum AND classid = 'pg_class'::regclass AND deptype = 'i')
      WHEN atthasdef THEN (SELECT min(refobjid) FROM pg_attrdef d JOIN pg_depend ON objid = d.oid
        WHERE adrelid = attrelid AND adnum = attnum AND classid = 'pg_attrdef'::regclass
          AND refclassid = 'pg_class'::regclass AND refobjid <> attrelid HAVING count(*) = 1) END,
    coalesce((SELECT e.typname FROM pg_type e WHERE e.typarray = t.oid AND e.oid = t.typelem), typname), a.xmin,
    CASE WHEN typrelid <> 0 THEN ARRAY(SELECT f.xmin::text FROM pg_attribute f WHERE f.attrelid = typrelid
      ORDER BY f.attnum) END,
    attacl IS NOT NULL
  FROM pg_attribute a JOIN pg_type t ON t.oid = atttypid
  WHERE attrelid = ANY ($1::oid[]) AND attnum > 0 AND NOT attisdropped ORDER BY attrelid, attnum)";

inline constexpr const char* indexes = R"(
SELECT indrelid, (SELECT relname FROM pg_class WHERE oid = indexrelid),
    (SELECT attname FROM pg_attribute WHERE attrelid = indrelid AND attnum = key),
    indisunique AND indisvalid AND indimmediate AND indpred IS NULL AND indexprs IS NULL AND place <= indnkeyatts,
    indisprimary, place - 1, indnkeyatts
  FROM pg_index, unnest(indkey) WITH ORDINALITY AS part (key, place)
  WHERE indrelid = ANY ($1::oid[]) ORDER BY indexrelid, place)";

inline constexpr const char* cascades = R"(
SELECT confrelid, k.oid, nspname, relname, confdeltype, confupdtype,
    (SELECT attname FROM pg_attribute WHERE attrelid = confrelid AND attnum = key),
    (SELECT attname FROM pg_attribute WHERE attrelid = conrelid AND attnum = child_key)
  FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace,
    unnest(confkey, conkey) AS pair (key, child_key)
  WHERE contype = 'f' AND confrelid = ANY ($1::oid[])
    AND (confdeltype IN ('c', 'n', 'd') OR confupdtype IN ('c', 'n', 'd')) ORDER BY k.oid, key)";

inline constexpr const char* references = R"(
SELECT DISTINCT conrelid, nspname, relname
  FROM pg_constraint JOIN pg_class c ON c.oid = confrelid JOIN pg_namespace n ON n.oid = relnamespace
  WHERE contype = 'f' AND conrelid = ANY ($1::oid[]) ORDER BY 1, 2, 3)";

inline constexpr const char* kin = R"(
SELECT id, is_parent, nspname, relname FROM (
    SELECT inhrelid, true, inhparent FROM pg_inherits WHERE inhrelid = ANY ($1::oid[])
    UNION ALL SELECT inhparent, false, inhrelid FROM pg_inherits WHERE inhparent = ANY ($1::oid[])
  ) AS kin (id, is_parent, other) JOIN pg_class c ON c.oid = other JOIN pg_namespace n ON n.oid = relnamespace
  WHERE relpersistence <> 't' ORDER BY other)";

// Of what a write runs, it leaves out expressions that cannot do anything: those with no function, operator or type of
// a user's, whose OID has five digits or more, and no volatile function but the usual defaults.
inline constexpr const char* relation_texts = R"(
SELECT ev_class, CASE ev_type WHEN '1' THEN 'view' ELSE 'rule' END, oid,
    CASE ev_type WHEN '1' THEN pg_get_viewdef(ev_class) ELSE pg_get_ruledef(oid) END,
    0, NULL::name, NULL::name
  FROM pg_rewrite WHERE ev_class = ANY ($1::oid[])
UNION ALL SELECT tgrelid, 'trigger', t.oid, CASE WHEN tgqual IS NULL THEN '' ELSE pg_get_triggerdef(t.oid) END,
    tgtype, nspname, proname
  FROM pg_trigger t JOIN pg_proc p ON p.oid = tgfoid JOIN pg_namespace n ON n.oid = pronamespace
  WHERE tgrelid = ANY ($1::oid[]) AND NOT tgisinternal
UNION ALL SELECT polrelid, kind, oid, pg_get_expr(tree, polrelid), 0, NULL, NULL FROM pg_policy, LATERAL (
    VALUES (polqual, CASE WHEN polcmd IN ('r', '*') THEN 'policy' ELSE 'write' END), (polwithcheck, 'write')
  ) AS clause (tree, kind)
  WHERE polrelid = ANY ($1::oid[]) AND tree IS NOT NULL
UNION ALL SELECT id, 'write', oid, pg_get_expr(tree, id), 0, NULL, NULL FROM (
    SELECT adrelid, oid, adbin FROM pg_attrdef
    UNION ALL SELECT conrelid, oid, conbin FROM pg_constraint
    UNION ALL SELECT indrelid, indexrelid, indexprs FROM pg_index
    UNION ALL SELECT indrelid, indexrelid, indpred FROM pg_index
    UNION ALL SELECT partrelid, partrelid, partexprs FROM pg_partitioned_table
  ) AS expression (id, oid, tree) WHERE id = ANY ($1::oid[]) AND (
    tree::text ~ ':(funcid|opno|resulttype|consttype) \d{5}' OR EXISTS (
      SELECT FROM regexp_matches(tree::text, ':funcid (\d+)', 'g') AS found JOIN pg_proc p ON p.oid = found[1]::oid
      WHERE provolatile = 'v' AND proname NOT IN ('nextval', 'gen_random_uuid', 'random', 'clock_timestamp')))
ORDER BY 3, 4)";

// From the ninth field on is `access`.
inline constexpr const char* routines = R"(
SELECT p.oid, nspname, proname,
    CASE WHEN prokind = 'a' THEN 'aggregate' WHEN lanname IN ('sql', 'plpgsql') THEN lanname::text
      WHEN lanname IN ('c', 'internal') AND (nspname = 'pg_catalog' OR EXISTS (SELECT FROM pg_depend
        WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype IN ('e', 'i'))) THEN 'compiled' END,
    provolatile, prokind = 'p',
    CASE WHEN lanname IN ('sql', 'plpgsql') THEN prosrc ELSE (
      SELECT string_agg(support || '()', ', ') FROM pg_aggregate, unnest(ARRAY[aggtransfn, aggfinalfn,
        aggcombinefn, aggserialfn, aggdeserialfn, aggmtransfn, aggminvtransfn, aggmfinalfn]) AS support
      WHERE aggfnoid = p.oid AND support <> 0) END,
    setting, p.oid, p.xmin, prosecdef, (
      SELECT extname FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
      WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e')
  FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace JOIN pg_language l ON l.oid = prolang
    LEFT JOIN LATERAL unnest(proconfig) WITH ORDINALITY AS clause (setting, place) ON true
  WHERE p.oid = ANY ($1::oid[]) ORDER BY p.oid, place)";

// The result comes first.
inline constexpr const char* routine_parameters = R"(
SELECT p.oid, place = 1, proargnames[place - 1], coalesce(e.typname, t.typname)
  FROM pg_proc p, unnest(prorettype || coalesce(proallargtypes, string_to_array(proargtypes::text, ' ')::oid[]))
    WITH ORDINALITY AS parameter (type, place)
    JOIN pg_type t ON t.oid = type LEFT JOIN pg_type e ON e.oid = t.typelem AND e.typarray = t.oid
  WHERE p.oid = ANY ($1::oid[]) ORDER BY p.oid, place)";

inline constexpr const char* routine_texts = R"(
SELECT oid, 'body', oid, pg_get_function_sqlbody(oid) FROM pg_proc WHERE oid = ANY ($1::oid[]) AND prosqlbody IS NOT NULL
UNION ALL SELECT oid, 'defaults', oid, pg_get_expr(proargdefaults, 0) FROM pg_proc
  WHERE oid = ANY ($1::oid[]) AND proargdefaults IS NOT NULL)";

inline constexpr const char* sees_sessions = "SELECT pg_has_role('pg_read_all_stats', 'USAGE')";

// Without pg_read_all_stats, another role's session shows little more than its transaction id and its locks.
inline constexpr const char* sessions = R"(
SELECT pid, ceil(extract(epoch FROM clock_timestamp() - backend_start) * 1000), state, query,
    backend_xid IS NOT NULL OR pid IN (SELECT pid FROM pg_locks WHERE mode = 'RowExclusiveLock'), xact_start,
    datname, octet_length(query) + 8 < pg_size_bytes(current_setting('track_activity_query_size')),
    xact_start = query_start
  FROM pg_stat_activity WHERE usesysid IS NOT NULL AND datid IS NOT NULL AND application_name <> 'cistern monitor'
    AND coalesce(backend_type, 'client backend') = 'client backend')";

}  // namespace cistern::catalog::postgres::queries
