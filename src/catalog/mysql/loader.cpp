// MySQL has no cheap fingerprint. A load lists the tables, and reads those that are new, were named, or border on one
// that was. A poll does the same for those that the change detector suspects.
#include "catalog/loader.hpp"

#include <algorithm>
#include <utility>

#include "catalog/activity.hpp"
#include "catalog/failure.hpp"
#include "catalog/mysql/change_detector.hpp"
#include "catalog/mysql/defaults.hpp"
#include "catalog/mysql/grants.hpp"
#include "catalog/mysql/objects.hpp"
#include "catalog/mysql/server_code.hpp"
#include "catalog/names.hpp"
#include "catalog/server_identity.hpp"

namespace cistern::catalog::mysql {
namespace {

using Names = std::set<std::string, std::less<>>;  // Bare and folded.

// A view's body has every name in backticks.
bool mentions(std::string_view body, const Names& names) {
  for (std::size_t at = body.find('`'); at != std::string_view::npos;) {
    const std::size_t next = body.find('`', at + 1);
    if (names.contains(folded(body.substr(at + 1, next - at - 1)))) return true;
    at = next;
  }
  return false;
}

constexpr std::size_t longest_shown_statement = 4096;

ServerSession session_of(const Row& row, std::chrono::seconds uptime) {
  // Inside a stored program the server shows the inner statements, so only a pause marks the end of the outer one.
  ServerSession session{.id = row.number(0), .age = uptime + std::chrono::seconds(1)};
  const std::string command = row.text(1);
  const bool runs = command == "Query" || command == "Execute" || command == "Bulk_execute" || command == "Killed";
  if (runs && row.text(2) != "system user" && !row.text(3).starts_with(monitor_mark)) {
    session.activity = activity_of(row.text(3));
    if (row.text(3).size() < longest_shown_statement) session.text = row.text(3);
  }
  return session;
}

// The tables that a cascade can change from one that the monitor cannot see.
std::set<Name> reached_from_unseen(const std::map<Name, std::vector<Cascade>>& cascades, const std::set<Name>& seen,
                                   const auto& key) {
  std::vector<Name> parents;
  for (const auto& [parent, keys] : cascades) {
    if (!seen.contains(parent)) parents.push_back(parent);
  }
  std::set<Name> reached;
  while (!parents.empty()) {
    const auto found = cascades.find(parents.back());
    parents.pop_back();
    if (found == cascades.end()) continue;
    for (const Cascade& cascade : found->second) {
      if (reached.insert(key(cascade.child)).second) parents.push_back(key(cascade.child));
    }
  }
  return reached;
}

class MysqlLoader final : public Loader {
 public:
  MysqlLoader(config::Backend backend, std::string database, std::stop_token stop)
      : backend_(std::move(backend)), database_(std::move(database)), stop_(std::move(stop)) {}

  Loaded load(const invalidation::SchemaChange& change) override { return read(change, Search::named); }

  Loaded poll() override {
    // A server-wide privilege reaches only new connections.
    if (!problems_.empty()) disconnect();
    return read({}, Search::all);
  }

  ProcessList list_processes() override {
    if (!connection_) connect();
    if (!rights_.has_globally("PROCESS")) {
      return {
          .problems = {"nothing is cached, since the monitor cannot see other sessions. " + cure("PROCESS", "*.*")}};
    }
    const Rows rows =
        connection_->query("SELECT ID, COMMAND, USER, LEFT(INFO, " + std::to_string(longest_shown_statement) +
                           ") FROM information_schema.PROCESSLIST WHERE ID <> CONNECTION_ID()");
    const std::chrono::seconds age(uptime());
    std::vector<ServerSession> sessions;
    for (const Row& row : rows) sessions.push_back(session_of(row, age));
    return {.sessions = std::move(sessions)};
  }

  void disconnect() override { connection_.reset(); }

 private:
  enum class Search : std::uint8_t { named, all };

  struct Known {
    Table table;
    std::shared_ptr<const Relation> published;
  };

  std::uint64_t uptime() { return connection_->query("SHOW GLOBAL STATUS LIKE 'Uptime'").at(0).number(1); }

  void connect() {
    connection_ = std::make_unique<Connection>(backend_, database_, stop_);
    detector_.forget_counts();
    const Row server =
        connection_->query("SELECT @@lower_case_table_names, CURRENT_USER(), " + std::string(mysql_identity)).at(0);
    names_ignore_case_ = server.number(0) != 0;
    const std::string account = server.text(1);
    const std::size_t at = account.rfind('@');
    account_ = enclosed(account.substr(0, at), '`') + "@" + enclosed(account.substr(at + 1), '`');
    server_identity_ = protocol::hash(server.text(2));
    server_run_ = server_identity_ + start_time();

    std::vector<std::string> lines;
    for (const Row& row : connection_->query("SHOW GRANTS")) lines.push_back(row.text(0));
    rights_ = Rights(lines);

    std::set<std::string, std::less<>> variables;
    for (const Row& row : connection_->query("SHOW SESSION VARIABLES")) variables.insert(folded(row.text(0)));
    variables_ = std::make_shared<const decltype(variables)>(std::move(variables));
    defaults_ = SessionDefaults(*connection_);
  }

  // Exact when the clock shows the same second before and after the uptime is read.
  std::uint64_t start_time() {
    const auto now = [&] { return connection_->query("SELECT UNIX_TIMESTAMP()").at(0).number(0); };
    for (int tries = 1;; ++tries) {
      const std::uint64_t before = now();
      const std::uint64_t started = before - uptime();
      if (now() == before || tries == 5) return started;
    }
  }

  Loaded read(const invalidation::SchemaChange& change, Search search) {
    const bool trusted = std::exchange(trusted_, false);
    if (!connection_) connect();
    // Only ASCII is folded here, so another name may not be recognised.
    const bool has_foreign_name = names_ignore_case_ && std::ranges::any_of(change.names, [](const std::string& name) {
                                    return std::ranges::any_of(name, [](unsigned char c) { return c > 127; });
                                  });
    const bool everything = !trusted || loaded_run_ != server_run_ || change.anything || has_foreign_name;
    if (everything) search = Search::all;

    const bool saw_ddl = search == Search::all && detector_.saw_ddl(*connection_);
    // No counter shows a direct write to a grant table, or an event that drops itself.
    const bool has_new_grants = refresh_grants(saw_ddl || change.privileges || everything);
    ServerCode code = read_server_code(*connection_, rights_);
    const bool has_new_code = std::exchange(server_code_, code) != code;
    const std::uint64_t defaults = defaults_.read_hash(*connection_);
    const bool has_new_defaults = std::exchange(defaults_hash_, defaults) != defaults;

    Loaded loaded{.server_run = server_run_, .partial = search == Search::named};
    if (search == Search::named || everything || saw_ddl || has_new_grants || has_new_code || has_new_defaults ||
        is_incomplete()) {
      const std::set<Name> suspects = saw_ddl ? detector_.suspects(*connection_) : std::set<Name>();
      const StorageIds before = std::exchange(storage_, StorageIds(*connection_));
      read_stale(compare_listing(change, suspects, before, everything));
      routines_ = read_routines(*connection_, routines_);
      loaded.schema = assemble();
      problems_ = problems();
    }
    if (grants_) loaded.privileges = wide_grants() + defaults;
    loaded.incomplete = is_incomplete();
    loaded.problems = problems_;
    loaded_run_ = server_run_;
    trusted_ = true;
    return loaded;
  }

  // Returns whether the grant tables have changed.
  bool refresh_grants(bool may_be_flushed) {
    std::optional<Grants> fresh = read_grants(*connection_);
    const bool changed = fresh != grants_;
    grants_ = std::move(fresh);
    if (grants_ && (changed || may_be_flushed)) grants_in_force_ = read_grants_in_force(*connection_);
    return changed;
  }

  [[nodiscard]] std::uint64_t wide_grants() const { return grants_ ? grants_->wide + grants_in_force_.wide : 0; }
  [[nodiscard]] std::uint64_t grants_on(const Name& object) const {
    return grants_ ? grants_->on(object) + grants_in_force_.on(object) : 0;
  }
  [[nodiscard]] Named<std::uint64_t> accounts() const {
    Named<std::uint64_t> all = grants_in_force_.accounts;
    if (grants_) all.insert(grants_->accounts.begin(), grants_->accounts.end());
    return all;
  }
  [[nodiscard]] bool is_incomplete() const {
    return std::ranges::any_of(tables_, [](const auto& entry) { return entry.second.table.blocked; });
  }

  // Makes `tables_` hold the relations that exist now, and returns those to read.
  std::set<Name> compare_listing(const invalidation::SchemaChange& change, const std::set<Name>& suspects,
                                 const StorageIds& before, bool everything) {
    const std::set<Name> listed = list_tables(*connection_);
    Names moved;
    for (const std::string& name : change.names) moved.insert(folded(name));
    std::erase_if(tables_, [&](const auto& entry) {
      if (!listed.contains(entry.first)) moved.insert(folded(entry.first.name));
      return !listed.contains(entry.first);
    });
    std::set<Name> stale;
    for (const Name& name : listed) {
      const auto [entry, is_new] = tables_.try_emplace(name);
      Table& table = entry->second.table;
      if (!is_system_database(name.schema)) {
        if (is_new || suspects.contains(name) || before.of(name) != storage_.of(name)) moved.insert(folded(name.name));
        if (everything || table.blocked) stale.insert(name);
      } else if (is_new) {
        table.relation = {
            .name = name, .id = invalidation::table_id("", name.schema, name.name), .kind = RelationKind::system};
      }
    }
    if (!everything) add_neighbours(std::move(moved), stale);
    return stale;
  }

  // A table's foreign keys follow their parent's renames, and a view's columns follow its tables', at any depth.
  void add_neighbours(Names moved, std::set<Name>& stale) const {
    const auto has_moved = [&](const std::string& name) { return moved.contains(folded(name)); };
    for (std::size_t seen = 0; std::exchange(seen, moved.size()) != moved.size();) {
      for (const auto& [name, known] : tables_) {
        const Table& table = known.table;
        if (is_system_database(name.schema)) continue;
        if (mentions(table.relation.view_body, moved)) moved.insert(folded(name.name));
        if (has_moved(name.name) || std::ranges::any_of(table.trigger_names, has_moved) ||
            std::ranges::any_of(table.foreign_keys, [&](const auto& key) { return has_moved(key.parent.name); })) {
          stale.insert(name);
        }
      }
    }
  }

  void read_stale(const std::set<Name>& stale) {
    std::map<std::string, std::vector<std::string>> wanted;
    std::map<std::string, std::size_t> sizes;
    for (const Name& name : stale) wanted[name.schema].push_back(name.name);
    for (const auto& [name, known] : tables_) ++sizes[name.schema];
    for (const auto& [database, names] : wanted) {
      for (auto& [name, table] : read_tables(*connection_, database, names, names.size() == sizes[database])) {
        Table& known = tables_.at({database, name}).table;
        // Its parents' writes must go on reaching it, and through it its own children.
        if (table.blocked && table.foreign_keys.empty()) table.foreign_keys = std::move(known.foreign_keys);
        known = std::move(table);
      }
    }
  }

  Schema assemble() {
    Schema schema{.variables = variables_,
                  .server_code = server_code_.statements,
                  .logins_run_code = server_code_.has_init_connect,
                  .names_ignore_case = names_ignore_case_,
                  .server_wide = wide_grants(),
                  .roles_and_types = accounts(),
                  .server_identity = server_identity_};
    const auto key = [&](const Name& name) {
      return names_ignore_case_ ? Name{folded(name.schema), folded(name.name)} : name;
    };
    std::map<Name, std::vector<Cascade>> cascades;
    std::set<Name> seen;
    for (const auto& [name, known] : tables_) {
      seen.insert(key(name));
      for (const ForeignKey& foreign : known.table.foreign_keys)
        cascades[key(foreign.parent)].push_back(foreign.cascade);
    }
    const std::set<Name> exposed = reached_from_unseen(cascades, seen, key);
    std::map<std::string, bool> visible;
    for (auto& [name, known] : tables_) {
      Relation relation = known.table.relation;
      if (relation.kind != RelationKind::system) {
        if (!visible.contains(name.schema)) visible[name.schema] = missing_on(name.schema).empty();
        if (exposed.contains(key(name))) relation.kind = RelationKind::untransacted;
        if (!grants_ || !visible[name.schema]) relation.kind = RelationKind::unreadable;
        relation.access += grants_on(name) + storage_.of(name);
        if (const auto found = cascades.find(key(name)); found != cascades.end()) relation.cascades = found->second;
        // The binary log shows a delete from such a table as an update.
        for (Cascade& cascade : relation.cascades) cascade.updates_on_update |= relation.keeps_history;
      }
      update(known.published, std::move(relation));
      add(schema.relations, known.published);
    }
    for (auto [shown, routine] : routines_) {
      routine.access += grants_on(routine.name);
      if (!grants_) routine.language = Language::unreadable;
      add(schema.routines, std::make_shared<const Routine>(std::move(routine)));
    }
    for (const Routine& event : server_code_.events) add(schema.routines, std::make_shared<const Routine>(event));
    return schema;
  }

  // As a list for GRANT.
  [[nodiscard]] std::string missing_on(const std::string& database) const {
    std::string missing;
    for (const char* privilege : {"SELECT", "TRIGGER"}) {
      if (!rights_.has(privilege, database)) missing += (missing.empty() ? "" : ", ") + std::string(privilege);
    }
    return missing;
  }

  [[nodiscard]] std::string cure(const std::string& privileges, const std::string& target) const {
    return "Run: GRANT " + privileges + " ON " + target + " TO " + account_;
  }

  [[nodiscard]] std::vector<std::string> problems() const {
    std::set<std::string> found;
    if (!grants_) found.insert("nothing is cached, since the monitor cannot read grants. " + cure("SELECT", "mysql.*"));
    std::map<std::string, bool> hides_views;
    for (const auto& [name, known] : tables_) {
      if (is_system_database(name.schema)) continue;
      bool& hides = hides_views[name.schema];
      hides = hides || (known.table.relation.kind == RelationKind::unreadable && !known.table.blocked);
    }
    if (hides_views.empty() && !rights_.has_globally("SELECT")) {
      found.insert("the monitor sees no tables. " + cure("SELECT, SHOW VIEW, TRIGGER", "*.*"));
    }
    for (const auto& [database, hides] : hides_views) {
      const std::string quoted = enclosed(database, '`');
      if (const std::string missing = missing_on(database); !missing.empty()) {
        found.insert("the tables of " + quoted + " are not cached. " + cure(missing, quoted + ".*"));
      }
      if (hides && !rights_.has("SHOW VIEW", database)) {
        found.insert("the views of " + quoted + " are not cached. " + cure("SHOW VIEW", quoted + ".*"));
      }
    }
    if (std::ranges::any_of(routines_, [](const auto& entry) { return entry.second.body.empty(); })) {
      found.insert("a call to a routine that the monitor cannot read empties the cache. " +
                   (connection_->is_mariadb() ? cure("SELECT", "mysql.*") : cure("SHOW_ROUTINE", "*.*")));
    }
    if (server_code_.has_hidden_events) {
      found.insert(
          "the server has events that the monitor cannot read, so nothing is cached without the change feed. " +
          cure("EVENT", "*.*"));
    }
    return {found.begin(), found.end()};
  }

  const config::Backend backend_;
  const std::string database_;
  const std::stop_token stop_;

  // Read when connecting.
  std::unique_ptr<Connection> connection_;
  std::string account_;
  Rights rights_;
  decltype(Schema::variables) variables_;
  SessionDefaults defaults_;
  bool names_ignore_case_ = false;
  std::uint64_t server_identity_ = 0;
  std::uint64_t server_run_ = 0;

  bool trusted_ = false;  // The last load ended well.
  std::vector<std::string> problems_;
  std::uint64_t loaded_run_ = 0;
  std::uint64_t defaults_hash_ = 0;
  ChangeDetector detector_;
  std::optional<Grants> grants_;
  Grants grants_in_force_;
  StorageIds storage_;
  ServerCode server_code_;
  std::map<Name, Known> tables_;
  Routines routines_;
};

}  // namespace
}  // namespace cistern::catalog::mysql

namespace cistern::catalog {

MakeLoader mysql_loaders(const config::Backend& backend) {
  return [backend](const std::string& database, std::stop_token stop) {
    return std::make_unique<mysql::MysqlLoader>(backend, database, std::move(stop));
  };
}

}  // namespace cistern::catalog
