// Each load compares a version of every object with the last, in one snapshot, and reads only those that moved.
#include "catalog/loader.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "catalog/activity.hpp"
#include "catalog/failure.hpp"
#include "catalog/names.hpp"
#include "catalog/postgres/connection_slots.hpp"
#include "catalog/postgres/objects.hpp"
#include "catalog/postgres/queries.hpp"
#include "catalog/postgres/shared_objects.hpp"
#include "catalog/postgres/survey.hpp"
#include "catalog/server_identity.hpp"

namespace cistern::catalog::postgres {
namespace {

class BuiltIns {
 public:
  std::shared_ptr<const Schema> get(Connection& connection) {
    std::unique_lock lock(mutex_);
    if (version_ == connection.server_version()) return schema_;
    lock.unlock();
    auto schema = std::make_shared<const Schema>(read_built_ins(connection));
    lock.lock();
    version_ = connection.server_version();
    return schema_ = std::move(schema);
  }

 private:
  std::mutex mutex_;
  int version_ = 0;
  std::shared_ptr<const Schema> schema_;
};

// What the loaders of one backend share.
struct Common {
  explicit Common(const config::Backend& backend) : slots(backend.catalog_connections), survey(backend) {}

  BuiltIns built_ins;
  ConnectionSlots slots;
  Survey survey;
  std::atomic<std::size_t> loaders{0};
};

bool mentions_others(const Relation& relation) {
  return !(relation.view_body.empty() && relation.policies.empty() && relation.write_expressions.empty() &&
           relation.rules.empty() && relation.triggers.empty() && relation.cascades.empty() &&
           relation.references.empty() && relation.parents.empty() && relation.children.empty());
}

// Its parameters may have a table's row type.
bool mentions_others(const Routine& routine) { return routine.language != Language::compiled; }

bool is_renamed(const Routine& before, const Routine& after) { return before.name != after.name; }

bool is_renamed(const Relation& before, const Relation& after) {
  return before.name != after.name ||
         (before.columns.size() == after.columns.size() &&
          !std::ranges::equal(before.columns, after.columns, {}, &Column::name, &Column::name));
}

// The relations, or the routines, as last read.
template <typename Object>
class Known {
 public:
  // Takes the versions now in the catalog. Returns whether anything appeared, vanished or moved.
  bool compare(const std::map<Oid, std::uint64_t>& versions) {
    const bool vanished =
        std::erase_if(entries_, [&](const auto& entry) { return !versions.contains(entry.first); }) > 0;
    for (const auto& [oid, version] : versions) {
      Entry& entry = entries_[oid];
      if (std::exchange(entry.version, version) != version) entry.stale = true;
    }
    return vanished || !stale().empty();
  }

  void mark_all() {
    for (auto& [oid, entry] : entries_) entry.stale = true;
  }

  // A rename changes how other objects are printed, and none of their rows.
  void mark_referrers() {
    for (auto& [oid, entry] : entries_) entry.stale = entry.stale || mentions_others(*entry.object);
  }

  [[nodiscard]] std::vector<Oid> stale() const {
    std::vector<Oid> oids;
    for (const auto& [oid, entry] : entries_) {
      if (entry.stale) oids.push_back(oid);
    }
    return oids;
  }

  // Returns whether anything was renamed.
  bool store(Batch<Object> batch) {
    bool renamed = false;
    for (auto& [oid, object] : batch.objects) {
      Entry& entry = entries_.at(oid);
      renamed = renamed || (entry.object && is_renamed(*entry.object, object));
      update(entry.object, std::move(object));
      entry.stale = batch.blocked.contains(oid);
    }
    return renamed;
  }

  void add_to(ByName<Object>& objects) const {
    for (const auto& [oid, entry] : entries_) add(objects, entry.object);
  }

 private:
  struct Entry {
    std::uint64_t version = 0;
    bool stale = true;
    std::shared_ptr<const Object> object;
  };
  std::map<Oid, Entry> entries_;
};

ServerSession session_of(const Row& row) {
  ServerSession session{.id = row.number(0), .transaction = row.hash(5)};
  if (!row.is_null(1)) session.age = std::chrono::milliseconds(row.number(1));
  const std::string state = row.text(2);
  if (state.starts_with("idle")) return session;
  session.database = row.text(6);
  // Its transaction's earlier statements may have written other tables.
  if (state == "active" && row.flag(7) && (row.flag(8) || !row.flag(4))) session.text = row.text(3);
  if (row.flag(4)) {
    session.activity = Activity::writing;
  } else if (state == "active") {
    session.activity = activity_of(row.text(3));
  }
  return session;
}

class PostgresLoader final : public Loader {
 public:
  PostgresLoader(config::Backend backend, std::string database, std::stop_token stop, std::shared_ptr<Common> common)
      : backend_(std::move(backend)),
        database_(std::move(database)),
        stop_(std::move(stop)),
        common_(std::move(common)) {
    ++common_->loaders;
  }
  ~PostgresLoader() override {
    common_->slots.close(this);
    --common_->loaders;
  }

  Loaded load(const invalidation::SchemaChange& change) override {
    if (!change.names.empty()) sighting_.reset();
    return read_if_changed(Clock::now());
  }

  // Many databases share each round of the survey.
  Loaded poll() override {
    constexpr std::chrono::milliseconds oldest_round{500};
    return read_if_changed(Clock::now() - (is_one_of_many() ? oldest_round : Clock::duration()));
  }

  ProcessList list_processes() override {
    if (!connection_) connect_anywhere();
    ProcessList processes{.sessions = std::vector<ServerSession>(), .has_clients_ids = connection_->has_real_id()};
    for (const Row& row : connection_->query(queries::sessions)) processes.sessions->push_back(session_of(row));
    if (!connection_->query(queries::sees_sessions).at(0).flag(0)) {
      processes.problems.push_back("the monitor cannot see what other sessions are running. Run: GRANT pg_monitor TO " +
                                   enclosed(backend_.user.get(), '"'));
    }
    return processes;
  }

  void disconnect() override {
    connection_.reset();
    common_->slots.close(this);
  }

 private:
  [[nodiscard]] bool is_one_of_many() const { return common_->loaders > common_->slots.at_once(); }

  // Among many databases, only one that is often changed keeps its connection.
  Loaded read_if_changed(Clock::time_point since) {
    constexpr std::chrono::seconds short_while{5};
    constexpr unsigned visits_of_a_busy_one = 3;
    if (Clock::now() - last_visit_ > short_while) visits_ = 0;
    if (is_one_of_many() || (loaded_run_ != 0 && !common_->slots.has(this))) {
      const std::optional<Sighting> now = common_->survey.sight(database_, since, is_one_of_many(), stop_);
      if (trusted_ && !incomplete_ && now && sighting_ && sighting_->still_holds_at(*now)) {
        if (visits_ == 0) common_->slots.close(this);
        return {.server_run = server_run_};
      }
      sighting_ = now;
    }
    last_visit_ = Clock::now();
    visits_ = is_one_of_many() ? visits_ + 1 : 0;
    // Until this load has ended well, the next must take nothing for granted.
    const bool trusted = std::exchange(trusted_, false);
    connection_ = common_->slots.take(this, stop_);
    try {
      Loaded loaded = read(trusted);
      if (is_one_of_many() && visits_ < visits_of_a_busy_one) connection_.reset();
      common_->slots.put_back(this, std::move(connection_));
      trusted_ = true;
      return loaded;
    } catch (...) {
      connection_.reset();
      common_->slots.put_back(this, nullptr);
      throw;
    }
  }

  Loaded read(bool trusted) {
    if (!connection_) connect();
    const Row mark = connection_->query(queries::begin).at(0);
    Loaded loaded{.server_run = server_run_};
    const bool start_over = !trusted || loaded_run_ != server_run_;
    if (start_over || incomplete_ || mark.hash() != mark_) {
      const bool reconfigured = std::exchange(shared_.settings, mark.hash(1)) != mark.hash(1);
      if (refresh(start_over) || reconfigured) loaded.schema = assemble();
    }
    connection_->query("COMMIT");
    mark_ = mark.hash();
    loaded_run_ = server_run_;
    loaded.incomplete = incomplete_;
    return loaded;
  }

  void connect() {
    Connection connection(backend_, database_, stop_);
    server_run_ = hash_rows(connection.query(queries::server_run));
    shared_.server_identity =
        protocol::hash(connection.query("SELECT " + std::string(postgres_identity)).at(0).text(0));
    connection_ = std::make_unique<Connection>(std::move(connection));
  }

  // Any database shows all the sessions.
  void connect_anywhere() {
    try {
      connect();
    } catch (const Failure& failure) {
      if (failure.kind() != Failure::Kind::missing_database && failure.kind() != Failure::Kind::closed_database) throw;
      connection_ = std::make_unique<Connection>(backend_, "postgres", stop_);
    }
  }

  // Returns whether the schema may have changed.
  bool refresh(bool start_over) {
    const bool objects_moved = compare_versions();
    static const std::string wide_query = std::string(queries::roles_and_types_head) + queries::server_wide;
    const Row wide = connection_->query_prepared("server_wide", wide_query.c_str()).at(0);
    const bool wide_moved = std::exchange(wide_, wide.hash()) != wide.hash();
    if (!start_over && !objects_moved && !wide_moved) return false;

    shared_.server_wide = wide.hash(4) + (wide.flag(2) ? 1 : 0);
    shared_.event_triggers = wide.text(0);
    shared_.tells_transaction_ids = wide.flag(2);
    shared_.server_code.assign(wide.is_null(1) ? 0 : 1, wide.text(1));
    shared_.logins_run_code = !wide.is_null(1);
    if (start_over) {
      read_shared_objects(*connection_, shared_);
      relations_.mark_all();
      routines_.mark_all();
    }
    if ((read_stale() || wide_moved) && !start_over) {
      const Named<std::uint64_t> before = shared_.roles_and_types;
      read_shared_objects(*connection_, shared_);
      // A type's new name is in no row of the columns and parameters that have it.
      if (!std::ranges::includes(shared_.roles_and_types, before)) {
        relations_.mark_all();
        routines_.mark_all();
      }
      relations_.mark_referrers();
      routines_.mark_referrers();
      read_stale();
    }
    incomplete_ = !relations_.stale().empty() || !routines_.stale().empty();
    return true;
  }

  bool compare_versions() {
    std::map<Oid, std::uint64_t> relations;
    std::map<Oid, std::uint64_t> routines;
    for (const Row& row : connection_->query_prepared("versions", queries::versions)) {
      (row.text(0) == "r" ? relations : routines)[row.number(1)] = row.hash(2);
    }
    const bool relations_moved = relations_.compare(relations);
    return routines_.compare(routines) || relations_moved;
  }

  // Returns whether anything was renamed.
  bool read_stale() {
    const bool renamed = relations_.store(read_relations(*connection_, relations_.stale(), database_));
    return routines_.store(read_routines(*connection_, routines_.stale())) || renamed;
  }

  Schema assemble() {
    const auto built_ins = common_->built_ins.get(*connection_);
    Schema schema = shared_;
    schema.relations = built_ins->relations;
    schema.routines = built_ins->routines;
    for (const auto& [name, namesakes] : built_ins->types) {
      for (const auto& type : namesakes) add(schema.types, type);
    }
    relations_.add_to(schema.relations);
    routines_.add_to(schema.routines);
    return schema;
  }

  const config::Backend backend_;
  const std::string database_;
  const std::stop_token stop_;
  const std::shared_ptr<Common> common_;

  std::unique_ptr<Connection> connection_;  // During a load, and for lists of processes.
  std::optional<Sighting> sighting_;        // From before the last load.
  Clock::time_point last_visit_;
  unsigned visits_ = 0;  // With no long pause between them.
  std::uint64_t server_run_ = 0;
  std::uint64_t loaded_run_ = 0;
  std::uint64_t mark_ = 0;
  std::uint64_t wide_ = 0;
  bool trusted_ = false;
  bool incomplete_ = false;
  Schema shared_;  // All but the objects.
  Known<Relation> relations_;
  Known<Routine> routines_;
};

}  // namespace
}  // namespace cistern::catalog::postgres

namespace cistern::catalog {

MakeLoader postgres_loaders(const config::Backend& backend) {
  return [backend, common = std::make_shared<postgres::Common>(backend)](const std::string& database,
                                                                         std::stop_token stop) {
    return std::make_unique<postgres::PostgresLoader>(backend, database, std::move(stop), common);
  };
}

}  // namespace cistern::catalog
